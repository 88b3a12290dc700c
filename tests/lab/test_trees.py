"""The trees reference: its features, its sentence encoder, and its place in a study."""

import random

import numpy as np
import pytest
import torch
from transformers import AutoModel, AutoTokenizer

from gaic_lab.api import Lab
from gaic_lab.features.table import FeatureTable
from gaic_lab.spec.settings import Tokenising
from gaic_lab.tasks.choice import TASKS
from tests import checkpoints
from tests.search.test_bases import as_text
from tests.tiny import compute
from tests.tricks.test_contract import planner_with_own_folds

TREES = "pretrain.epochs = 0\n[trees]\n"


def trees_job(planner, **settings):
    params = {f"trees.{name}": value for name, value in ({"graph": True} | settings).items()}
    return planner.reference("trees", Tokenising(), params).jobs[0]


@pytest.mark.parametrize("task", TASKS)
def test_trees_learn_every_task_and_never_see_validation_labels(tmp_path_factory, task):
    honest, inverted = (planner_with_own_folds(tmp_path_factory.mktemp(task), task, bad) for bad in (False, True))
    job, blind = trees_job(honest), trees_job(inverted)
    result, again = compute(honest, job), compute(inverted, blind)
    assert job.key == blind.key
    assert np.array_equal(result.valid, again.valid)
    assert np.array_equal(result.test, again.test)
    own, metric = honest.split.task, honest.split.task.metrics[0]
    assert own.score(metric, honest.split.labels[job.part.valid], own.answers(metric, own.link(result.valid))) > 0.7


def test_a_training_rows_linear_outputs_do_not_come_from_its_own_label(lab, monkeypatch):
    rng, seen = random.Random(0), []
    sentences = iter(" ".join(map(str, rng.sample(range(3000), 8))) for _ in range(800))
    lab.write("train.tsv", [(next(sentences), next(sentences), rng.randrange(2)) for _ in range(400)])
    monkeypatch.setattr("gaic_lab.jobs.learners.fit_trees", lambda *given: seen.append(given) or (lambda x: x[:, 0]))
    planner = lab.planner()
    compute(planner, trees_job(planner))
    ((features, part, _),) = seen
    assert abs(np.corrcoef(features[:, -2:].T, part.labels)[-1, :2]).max() < 0.25


def test_trees_rank_blend_score_a_late_file_and_follow_their_settings(lab):
    lab.run(TREES)
    board = Lab().leaderboard("tiny").set_index("trial")
    assert board.score[-3] > board.score[0]
    assert "tiny:trees" in lab.json("submit", "tiny", "--blend")["members"]
    own = lab.submitted("--trial", "trees")
    assert np.array_equal(lab.submitted("--trial", "trees", "--test", "test.tsv"), own)
    late = lab.submitted("--trial", "trees", "--test", lab.write("late.tsv", lab.demo.test[::-1][:30]))
    assert np.corrcoef(late, own[::-1][:30])[0, 1] > 0.9
    lab.trained()
    lab.run(TREES)
    assert lab.trained() == []
    lab.run(TREES + "rows = 50")
    assert lab.trained() == ["lexical fold"] * 2 + ["trees fold"] * 2
    assert [fold["report"]["trees.rows"] for fold in lab.json("study", "show", "tiny", "trees")["folds"]] == [50, 50]
    lab.call("study", "drop", "tiny", "trees", "--yes")
    lab.run("pretrain.epochs = 0")
    assert -3 not in set(Lab().leaderboard("tiny").trial)


def test_the_graph_is_left_out_where_the_test_rows_lie_in_it_otherwise(lab):
    def has_graph(test):
        lab.write("test.tsv", test)
        planner = lab.planner()
        return FeatureTable(planner.corpora[planner.corpus_key(Tokenising(), None)], graph=True).has_graph

    lab.write("train.tsv", [(f"1 {n}", f"2 {n}", n % 2) for n in range(60)])
    assert has_graph([(f"3 {n}", f"4 {n}") for n in range(60)])
    assert not has_graph([(f"3 {n // 6}", f"4 {n % 6}") for n in range(60)])


@pytest.mark.parametrize("rows", [[("a", "a"), ("b", "b")], [("", "é 7"), ("x", "")], [("好", "天"), ("天", "好")]])
def test_trees_take_the_poorest_pairs(lab, rows):
    lab.write("train.tsv", [(*rows[n % 2], n % 4 // 2) for n in range(8)] + [("p", "q", 0), ("r", "s", 1)] * 2)
    lab.write("test.tsv", rows)
    planner = lab.planner("data = { header = false, test_header = false, tokens = 'text' }")
    assert np.isfinite(compute(planner, trees_job(planner)).test).all()


def test_the_encoders_cosine_is_that_of_transformers_mean_vectors(lab):
    as_text(lab)
    folder = checkpoints.write_bert(lab.folder / "encoder")
    planner = lab.planner()
    job = trees_job(planner, encoder="encoder")
    compute(planner, job)
    model, tokenizer = AutoModel.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)
    for row, ours in enumerate(planner.artifacts.result(job.similarity.key).valid[:5, 0]):
        texts = [side[0] for side in planner.texts.sides(slice(row, row + 1))]
        a, b = (model(**tokenizer(text, return_tensors="pt")).last_hidden_state.mean(1) for text in texts)
        assert ours == pytest.approx(torch.cosine_similarity(a, b).item(), abs=1e-5)


def test_an_encoder_on_ids_is_refused_before_any_work(lab):
    checkpoints.write_bert(lab.folder / "encoder")
    assert "trees.encoder" in lab.refusal("study", "run", lab.study(TREES + "encoder = 'encoder'"))
    assert lab.trained() == []
