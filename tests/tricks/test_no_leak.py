"""Over random graphs of pairs, kinds of folds and tricks: no row that trains with a label is a validation pair."""

from contextlib import suppress
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from gaic_lab.errors import InputError
from gaic_lab.training import loop
from gaic_lab.training.trick import Trick
from gaic_lab.tricks.loading import BUILT_IN
from tests.tiny import TinyLab, compute

STEALS = """
from dataclasses import replace
from gaic_lab.training.rows import Rows
from gaic_lab.training.trick import Trick

class Steals(Trick):
    def edit_rows(self, rows, run, rng):
        return rows + Rows.labelled(run.unlabelled[:, ::-1], rng.random((len(run.unlabelled), *run.task.shape)))

    def view(self, rows, rng):
        return replace(rows, pairs=rng.permuted(rows.pairs, axis=0))
"""
TRICKS = ["transitive", "pseudo_labels", "confident_learning", "label_smoothing", "swap", "steals"]
SPLITS = ["folds = 3", "split = 'stratified'", "folds = '-', holdout = 0.3", "folds = '-', fold_column = 'fold'"]
SPLITS += ["folds = '-', valid = 'dev.tsv'", "extra = 'dev.tsv'", "columns = { group = 'q1' }"]
LABELS = {"binary": (0, 0, 1), "multiclass": ("far", "near", "same"), "regression": (0.5, 2.5, 4.5)}


@st.composite
def graphs(draw):
    """Rows among few sentences, each spelt in several ways, whose matches form clusters."""
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    sentences, clusters = draw(st.integers(8, 60)), draw(st.integers(2, 6))
    spellings = ["今天 s{}", "今天S{}", "今 天  s{}"]
    return [
        (
            *(rng.choice(spellings).format(n) for n in (a, b)),
            2 if (a - b) % clusters == 0 else a % 2,
            rng.integers(-1, 2),
        )
        for a, b in rng.integers(sentences, size=(70, 2))
    ]


@pytest.mark.parametrize("task", LABELS)
@settings(max_examples=20)
@given(graphs(), st.sampled_from(SPLITS), st.sets(st.sampled_from(TRICKS)), st.sampled_from(["classify", "joint"]))
def test_no_labelled_row_is_a_validation_pair(tmp_path_factory, task, rows, split, tricks, objective):
    rows = [(a, b, LABELS[task][nearness], fold) for a, b, nearness, fold in rows]
    tricks = {name for name in tricks if task in BUILT_IN.get(name, Trick).tasks}
    objective = objective if task == "binary" else "classify"
    lab = TinyLab(tmp_path_factory.mktemp("graph"), 2, 2)
    (lab.folder / "steals.py").write_text(STEALS)
    lab.write("train.tsv", rows[:30], header := ("q1", "q2", "label", "fold"))
    lab.write("more.tsv", rows[30:60], header)
    lab.write("dev.tsv", rows[45:], header)
    lab.write("test.tsv", [row[:2] for row in rows[40:]], header[:2])
    tables = "".join(f"[tricks.{name}]\n" + "file = 'steals.py'\n" * (name == "steals") for name in tricks)
    planner = None
    with suppress(InputError):  # A fold may lack one of the classes.
        planner = lab.planner(
            f"data = {{ train = ['train.tsv', 'more.tsv'], {split} }}\n"
            f"pretrain.epochs = 0\nfinetune.objective = '{objective}'\nmodel.layers = 1\n{tables}"
        )
    assume(planner)

    def as_sets(pairs):
        return {frozenset(planner.texts.sentences[n].lower().replace(" ", "") for n in pair) for pair in pairs.tolist()}

    trained, make_feed = set(), loop.make_feed

    def watched(run, tricks, rows, *rest):
        trained.update(as_sets(rows.pairs[rows.weights != 0]))
        return make_feed(run, tricks, rows, *rest)

    params = planner.file.space.near_start({})
    teacher = {key: value for key, value in params.items() if "pseudo" not in key and "confident" not in key}
    for fold, jobs in planner.plan(params, teacher, [0], "fp32").folds.items():
        trained.clear()
        with patch.object(loop, "make_feed", watched):
            compute(planner, jobs[0])  # With its teachers and inner folds.
        assert trained
        assert not trained & as_sets(planner.texts.pairs[planner.split.rows[fold]])


@pytest.mark.parametrize("count", [2, 3])
def test_confident_learnings_inner_folds_share_no_sentence(lab, count):
    planner = lab.planner()
    part = planner.parts[0]
    inner = part.inner_splits(count)
    assert np.array_equal(np.sort(np.concatenate([split.valid for split in inner])), part.train)
    for split in inner:
        assert not np.isin(planner.texts.pairs[split.valid], planner.texts.pairs[split.train]).any()
