"""That each trick does what its paper says."""

import numpy as np
import pytest
import torch

from gaic_lab.hashing import stream
from gaic_lab.jobs.job import JobContext
from gaic_lab.model.losses import divergence, supervised_loss
from gaic_lab.training.rows import Rows
from gaic_lab.training.trick import Step
from gaic_lab.tricks import TRICKS
from gaic_lab.tricks.mixing import forward_mixed, plan_mix
from gaic_lab.tricks.perturbation import direction, size_of
from tests.lab import TinyLab, compute, first_job, start_run

STUDY = """
model.hidden = 32
pretrain.epochs = 0
data.folds = 5
finetune = { epochs = 5, batch_size = 64, lr = 5e-3, pooling = "difference" }
"""


@pytest.fixture(scope="module")
def big(tmp_path_factory):
    lab = TinyLab(tmp_path_factory.mktemp("methods"), rows=3000, test_rows=200)
    return lab.demo, lab.planner(STUDY)


@pytest.fixture(scope="module")
def trained(big):
    """A trained model without dropout, and its training rows."""
    _, planner = big
    job = first_job(planner)
    compute(planner, job)
    run = job.begin(JobContext(planner.artifacts), planner.corpus(job.corpus), job, 0)
    run.model.eval()
    return run, Rows.labelled(run.corpus.pairs[job.part.train], job.part.labels)


def main_pass(run, batch):
    vectors = run.model.embed(batch)
    logits = run.forward(batch, vectors)
    return Step(run, batch, logits, torch.autograd.grad(supervised_loss(logits, batch), vectors)[0])


def random_like(delta, batch):
    """Of the same size for every pair."""
    return direction(torch.randn_like(delta), batch, "pair", 0) * size_of(delta, batch, "pair", 0)


@pytest.mark.parametrize("settings", [{"norm": "batch"}, {"norm": "pair"}, {"norm": "table"}, {"steps": 3}])
def test_fgm_raises_the_loss_more_than_noise_of_its_size(trained, settings):
    run, rows = trained
    batch, trick = run.batch(rows[:64]), TRICKS["fgm"](epsilon=0.05, **settings)
    run.model.zero_grad()
    delta = trick.perturbation(main_pass(run, batch))

    def loss(change):
        return supervised_loss(run.forward(batch, run.model.embed(batch) + change), batch).item()

    assert size_of(delta, batch, trick.norm, run.corpus.vocabulary.size).max() == pytest.approx(0.05, rel=0.01)
    assert loss(delta) - loss(0) > 5 * max(abs(loss(random_like(delta, batch)) - loss(0)) for _ in range(10))
    assert all(parameter.grad is None for parameter in run.model.parameters())


@pytest.mark.parametrize("stage", ["finetune", "pretrain"])
def test_vat_moves_the_prediction_more_than_noise_of_its_size(big, trained, stage):
    run, rows = trained
    if stage == "pretrain":
        run, rows = start_run(big[1], first_job(big[1], {"pretrain.epochs": 1}).pretraining)
        run.model.eval()
    batch = run.batch(rows[:64], stream("masks"))
    clean, delta = TRICKS["vat"](epsilon=0.02).perturbation(run, batch)

    def moved(change):
        return divergence(clean, run.forward(batch, run.model.embed(batch) + change), batch).item()

    assert moved(delta) > 3 * max(moved(random_like(delta, batch)) for _ in range(10))


def test_a_zero_gradient_gives_no_perturbation(trained):
    run, rows = trained
    batch = run.batch(rows[:4])
    assert not direction(torch.zeros(len(batch.tokens), 32), batch, "pair", 0).any()


@pytest.mark.parametrize(("share", "least_precision", "least_recall"), [(0.1, 0.6, 0.2), (0.5, 0.15, 0.3)])
def test_confident_learning_finds_the_planted_wrong_labels(big, trained, share, least_precision, least_recall):
    (demo, planner), (run, rows) = big, trained
    job = first_job(planner, {"tricks.confident_learning.enabled": True, "tricks.confident_learning.share": share})
    run.upstream = {name: compute(planner, inner) for name, inner in job.upstream.items()}
    numbered = Rows(np.stack([job.part.train] * 2, axis=1), rows.targets, rows.weights)
    kept = job.tricks["confident_learning"].edit_rows(numbered, run, stream("rows")).pairs[:, 0]

    dropped, wrong = set(job.part.train) - set(kept), set(demo.wrong) & set(job.part.train)
    precision, recall = len(dropped & wrong) / len(dropped), len(dropped & wrong) / len(wrong)
    print(f"precision {precision:.2f}, recall {recall:.2f}")
    assert precision > least_precision
    assert recall > least_recall
    assert run.report["confident_learning.rows_dropped"] == len(dropped)


def derive(run, labelled, **settings):
    rows = Rows.labelled(np.array([pair for *pair, _ in labelled]), np.array([label for *_, label in labelled]))
    added = TRICKS["transitive"](ratio=10.0, **settings).edit_rows(rows, run, stream("rows"))[len(rows) :]
    return {(*sorted(pair), target) for pair, target in zip(added.pairs.tolist(), added.targets, strict=True)}


def test_transitive_derives_only_what_follows(trained):
    run, _ = trained
    assert derive(run, [(0, 1, 1), (1, 2, 1), (2, 3, 0)], negatives=False) == {(0, 2, 1)}
    both = derive(run, [(0, 1, 1), (1, 2, 1), (2, 3, 0), (4, 5, 0), (6, 7, 0), (8, 9, 0)])
    assert both == {(0, 2, 1), (0, 3, 0), (1, 3, 0)}
    assert derive(run, [(0, 1, 1), (1, 2, 1), (2, 3, 1), (0, 3, 0)]) == set()
    assert len(derive(run, [(0, n, 1) for n in range(1, 500)], negatives=False, per_cluster=7)) == 7


def test_pseudo_labels_keep_the_class_ratio_and_follow_the_teacher(big, trained):
    (_, planner), (run, rows) = big, trained
    run.upstream = {"teacher": planner.artifacts.result(first_job(planner).key)}
    added = TRICKS["pseudo_labels"](share=0.5, soft=False).edit_rows(rows, run, stream("rows"))[len(rows) :]
    scores = dict(zip(map(tuple, run.corpus.test), run.upstream["teacher"].test, strict=True))
    taught = np.array([scores[tuple(pair)] for pair in added.pairs])
    assert added.targets.mean() == pytest.approx(rows.targets.mean(), abs=0.02)
    assert taught[added.targets == 1].min() > taught[added.targets == 0].max()


@pytest.mark.parametrize("depth", [0.0, 0.75])
def test_mixing_in_nothing_of_a_longer_partner_changes_nothing(trained, depth):
    run, rows = trained
    batch, lengths = run.batch(rows[:16]), run.corpus.pair_lengths(rows[:16].pairs)
    plain, partner = run.forward(batch).pairs, np.arange(16)[::-1].copy()
    for share, expected in ((1.0, plain), (0.0, plain[partner])):
        mixed = forward_mixed(run, batch, plan_mix(run, lengths, partner, np.full(16, share)), depth).pairs
        torch.testing.assert_close(mixed, expected, atol=1e-3, rtol=0)


def test_layer_decay_slows_lower_layers_but_not_a_new_table(trained):
    run, _ = trained
    names = ["pair_head.out.weight", "encoder.layers.1.up.weight", "encoder.layers.0.up.weight"]
    scales = [TRICKS["layer_decay"](decay=0.5).lr_scale(n, run) for n in [*names, "encoder.word_embeddings.weight"]]
    assert scales == [1, 0.5, 0.25, 1]
