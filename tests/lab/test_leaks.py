"""No validation pair trains with a true or derived label, through a whole study."""

import random
from pathlib import Path

import numpy as np
import pytest

from gaic_lab.api import Lab
from gaic_lab.jobs.fold import FoldJob
from gaic_lab.store.tables import Trial

STEALS = """
from gaic_lab.training.rows import Rows
from gaic_lab.training.trick import Trick

class Steals(Trick):
    def edit_rows(self, rows, run, rng):
        pairs = run.corpus.pairs[: run.corpus.train_rows, ::-1]
        return Rows.labelled(pairs, rng.random(len(pairs)))
"""


def linked_clusters(count=40):
    """Clusters of four matching sentences with no signal in their text, joined by non-matches into one component."""
    rng = random.Random(0)
    clusters = [[" ".join(str(rng.randrange(300)) for _ in range(5)) for _ in range(4)] for _ in range(count)]
    rows = [(cluster[i], cluster[j], 1) for cluster in clusters for i in range(4) for j in range(i)]
    others = [(n, (n + step) % count) for n in range(count) for step in range(1, 7)]
    return clusters, rows + [(rng.choice(clusters[a]), rng.choice(clusters[b]), 0) for a, b in others]


def test_a_component_too_big_for_a_fold_is_split_between_its_clusters_of_matches(lab):
    clusters, rows = linked_clusters()
    lab.write("train.tsv", rows)
    lab.run("data.folds = 5\npretrain.epochs = 0")
    folds = Lab().out_of_fold("tiny").fold.to_numpy()
    assert (np.ptp(folds[: 6 * len(clusters)].reshape(-1, 6), axis=1) == 0).all()
    assert np.ptp(np.bincount(folds)) <= 12
    assert lab.json("leaderboard")[-1]["auc"] == pytest.approx(0.5, abs=0.15)  # Neither above chance nor below.


@pytest.mark.parametrize("spell", [lambda a, b: (a, b), lambda a, b: (b, a), lambda a, b: (a.upper(), f" {b}")])
def test_copies_of_validation_pairs_never_train(lab, spell):
    lab.as_words()
    rows, header = [(*row, n % 2) for n, row in enumerate(lab.demo.train)], ("q1", "q2", "label", "fold")
    study = lab.study("data = { folds = '-', fold_column = 'fold', only_folds = [0] }\npretrain.epochs = 0")
    lab.write("train.tsv", rows, header)
    honest = lab.json("study", "run", study)[-1]["auc"]
    lab.write("train.tsv", rows + [(*spell(a, b), label, -1) for a, b, label, fold in rows if fold == 0], header)
    assert "80 row(s) repeat a validation pair" in lab.call("study", "run", study).stdout
    assert lab.json("leaderboard")[-1]["auc"] == pytest.approx(honest, abs=0.002)


@pytest.mark.parametrize(("one", "other"), [("今天 好", "今天好"), ("Hi, you", "hi ,you"), ("café ＡＢ", "cafe ab")])
def test_sentences_with_the_same_tokens_share_a_fold(lab, one, other):
    rows = [(f"{text} {n}", f"other {n} {k}", n % 2) for n in range(30) for k, text in enumerate((one, other))]
    lab.write("train.tsv", rows)
    lab.run("data = { test = '-', folds = 5 }\npretrain.epochs = 0")
    folds = Lab().out_of_fold("tiny").fold.to_numpy()
    assert np.array_equal(folds[::2], folds[1::2])


def test_what_a_trick_adds_is_removed_and_reported(lab):
    Path("steals.py").write_text(STEALS)
    said = lab.call("study", "run", lab.study("[tricks.steals]\nfile = 'steals.py'")).stdout
    assert "added validation pairs 160 time(s); none of them trained" in said
    assert sum(fold["report"]["leak_guard.rows_removed"] for fold in lab.json("study", "show", "tiny")["folds"]) == 160


def test_of_the_trials_of_release_0_1_0_only_those_that_could_leak_are_set_aside(lab, monkeypatch):
    lab.write("train.tsv", list({frozenset(row[:2]): row for row in linked_clusters()[1]}.values()))
    study = "data.split = 'stratified'\npretrain.epochs = 0\ntricks.transitive.enabled = [false, true]"
    with monkeypatch.context() as as_then:
        as_then.setattr(FoldJob, "is_guarded", False)
        lab.run(study)
    with lab.workspace.session() as session:
        for trial in session.query(Trial).where(Trial.number >= 0):
            trial.version = trial.version | {"leak guard": "off"}
    lab.trained()
    assert {n: trial["state"] for n, trial in lab.run(study).items()} == {0: "complete", 1: "failed", 2: "complete"}
    assert lab.trained() == ["fold", "fold"]
    assert "version" not in lab.json("compare", "tiny", 0, 2)["verdict"]
    assert "versions of the leak guard" in lab.json("compare", "tiny", 1, 2)["verdict"]
