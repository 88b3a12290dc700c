"""Graphs are used only on a card that has shown them to be right and faster."""

from functools import partial

import pytest

from gaic_lab.execution import graph_check
from gaic_lab.jobs.job import JobContext
from gaic_lab.model.hardware import Card
from gaic_lab.training.graph_trial import GraphVerdict
from tests import checkpoints
from tests.execution.pretend_cards import answer_on, pretend
from tests.tiny import SWITCHES, InlinePool, first_job


@pytest.mark.parametrize(
    ("card", "fault"),
    [
        ("differs", "did not train as eager steps do"),
        ("repeats dropout", "repeated their dropout"),
        ("keeps its rate", "kept the learning rate"),
        ("is slow", "ran at 0.50 times the speed"),
    ],
)
def test_each_fault_of_a_card_is_found(lab, monkeypatch, card, fault):
    planner = lab.planner("finetune.batch_size = 8")
    job = first_job(planner)
    planner.corpora.provide(job.corpus)
    pretend(monkeypatch, card)
    assert fault in graph_check.trial_of(job, JobContext(planner.artifacts)).fault


@pytest.fixture
def on_card(lab, monkeypatch):
    """A function that has the pool seem to have a card of this kind, and returns what a study says about graphs."""
    monkeypatch.setattr(InlinePool, "has_cards", True)
    monkeypatch.setattr(InlinePool, "on_each_card", lambda _, work: [work("cpu")], raising=False)

    def run(card, *options, model="first", seed=0):
        monkeypatch.setattr(graph_check, "card_of", lambda device: Card(device, model))
        monkeypatch.setattr(graph_check, "answer", partial(answer_on, card))
        lab.trained()
        study = lab.study(
            f"seed = {seed}\npretrain = {{ epochs = 0, batch_size = '-' }}\nsearch.trials = 2\n{SWITCHES}"
        )
        lines = [line for line in lab.call("study", "run", study, *options).stdout.splitlines() if "graphs" in line]
        return lines, {one.graphs for one in InlinePool.assignments if one.job.title == "fold"}

    return run


def test_a_card_that_agrees_uses_graphs_and_is_not_asked_again(on_card):
    agreed = ["Steps are replayed as CUDA graphs, which agree with eager steps and are 2.0 times as fast."], {True}
    assert on_card("agrees") == agreed
    assert on_card("crashes", seed=1) == agreed
    assert on_card("crashes", "--no-cuda-graphs", seed=2) == ([], {False})
    (line,), used = on_card("crashes", model="second", seed=3)
    assert (line, used) == (
        "Steps run eagerly, and not as CUDA graphs: their check crashed with exit status 139.",
        {False},
    )


@pytest.mark.parametrize(("card", "why"), [("differs", "did not train as"), ("raises", "RuntimeError: CUDA error")])
def test_any_other_outcome_means_eager_steps_and_one_line(on_card, card, why):
    (line,), used = on_card(card)
    assert why in line
    assert used == {False}


@pytest.mark.parametrize(("options", "checked"), [((), 2), (("--cuda-graphs",), 1)])
def test_a_base_that_cannot_be_captured_runs_eagerly_beside_one_that_can(lab, monkeypatch, options, checked):
    lab.as_words()
    checkpoints.write_bert(lab.folder / "bert")
    checkpoints.write_other(lab.folder / "mpnet", "mpnet")
    monkeypatch.setattr(InlinePool, "has_cards", True)
    monkeypatch.setattr(InlinePool, "on_each_card", lambda _, work: [work("cpu")], raising=False)
    monkeypatch.setattr(
        "gaic_lab.execution.graph_policy.check_graphs",
        lambda jobs, *_: GraphVerdict(None if jobs[0].base.is_packed else "no capture", 2),
    )
    study = lab.study(
        "model = { base = ['bert', 'mpnet'], hidden = '-' }\npretrain = { epochs = 0, batch_size = '-' }\n"
        "search = { trials = 2, pruning = false }"
    )
    assert lab.call("study", "run", study, *options).stdout.count("CUDA graphs") == checked
    used = {(one.job.base.architecture, one.graphs) for one in InlinePool.assignments if one.job.title == "fold"}
    assert used == {("bert", True), ("mpnet", False)}


def test_one_check_covers_the_recipes_with_fewer_tricks(lab):
    planner = lab.planner(f"model.layers = [1, 2]\nfinetune.lr = {{ low = 1e-4, high = 1e-3 }}\n{SWITCHES}")
    jobs = graph_check.distinct_steps([job for recipe in planner.file.probes() for job in planner.examples(recipe)])
    expected = [(layers, tricks) for layers in (1, 2) for tricks in ([], ["swap", "fgm"])]
    assert sorted((job.model.layers, list(job.tricks)) for job in jobs) == expected
