"""That each trick does what its paper says."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.distributions import Bernoulli

from gaic_lab.hashing import stream
from gaic_lab.inference.stored_model import load_weights
from gaic_lab.jobs.job import JobContext
from gaic_lab.model.losses import divergence, supervised_loss
from gaic_lab.model.matcher import Logits
from gaic_lab.training.predict import predict
from gaic_lab.training.rows import Rows
from gaic_lab.training.trick import Step
from gaic_lab.tricks.loading import BUILT_IN
from gaic_lab.tricks.mixing import forward_mixed, plan_mix
from gaic_lab.tricks.perturbation import direction, size_of
from tests.tiny import TinyLab, compute, first_job, start_run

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
    run = job.begin(JobContext(planner.artifacts), planner.corpora[job.corpus], 0)
    load_weights(run.model, planner.artifacts.weights_path(job.key))
    run.model.eval()
    return run, Rows.labelled(run.corpus.pairs[job.part.train], job.part.labels)


@pytest.fixture(autouse=True)
def seeded():
    """The random directions, and VAT's probe, come from torch's global generator."""
    torch.manual_seed(0)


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
    batch, trick = run.batch(rows[:64]), BUILT_IN["fgm"](epsilon=0.05, **settings)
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
    clean, delta = BUILT_IN["vat"](epsilon=0.02).perturbation(run, batch)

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
    run.fold = job.part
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
    added = BUILT_IN["transitive"](ratio=10.0, **settings).edit_rows(rows, run, stream("rows"))[len(rows) :]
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
    added = BUILT_IN["pseudo_labels"](share=0.5, soft=False).edit_rows(rows, run, stream("rows"))[len(rows) :]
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
    scales = [BUILT_IN["layer_decay"](decay=0.5).lr_scale(n, run) for n in [*names, "encoder.word_embeddings.weight"]]
    assert scales == [1, 0.5, 0.25, 1]


def bernoulli_kl(p, q):
    return torch.distributions.kl_divergence(Bernoulli(probs=p), Bernoulli(probs=q)).mean()


def test_rdrop_adds_a_second_pass_and_the_symmetric_kl_between_the_two(trained):
    run, rows = trained
    batch = run.batch(rows[:64])
    second = run.forward(batch).pairs
    first = second.detach() + torch.randn(64)  # As another draw of dropout would have left it.
    (loss,) = BUILT_IN["rdrop"](weight=3.0).losses(Step(run, batch, Logits(first, None), None), ())
    kl = bernoulli_kl(first.sigmoid(), second.sigmoid()) + bernoulli_kl(second.sigmoid(), first.sigmoid())
    expected = F.binary_cross_entropy_with_logits(second, batch.targets) + 3 * kl
    bias = run.model.pair_head.out.bias
    torch.testing.assert_close(loss, expected)
    torch.testing.assert_close(torch.autograd.grad(loss, bias), torch.autograd.grad(expected, bias))


@pytest.mark.parametrize("share", [1.0, 0.0], ids=["own", "partner"])
def test_mixtext_pulls_towards_labels_and_sharpened_guesses_more_as_it_goes(trained, share):
    """Each pair is mixed wholly with itself or wholly with its partner, so the loss can be worked out by hand."""
    run, rows = trained
    run.unlabelled, rows = run.corpus.test, rows[:16]
    trick = BUILT_IN["mixtext"](temperature=0.5, token_dropout=0.0, weight=2.0)
    views, both, _, ramp = trick.feed(rows, run, stream("mixtext"), step=2, steps=12)
    extra = run.sample_unlabelled(16, stream("mixtext")).pairs
    pairs = np.concatenate([rows.pairs, extra])
    mix = plan_mix(run, run.corpus.pair_lengths(pairs), np.roll(np.arange(32), 16), np.full(32, share))
    (loss,) = trick.losses(main_pass(run, run.batch(rows)), (views, both, mix, ramp))

    def predicted(pairs):
        return run.forward(run.batch(Rows.unlabelled(pairs))).pairs.sigmoid()

    guess = (predicted(extra) + predicted(extra[:, ::-1])) / 2
    targets = torch.cat([torch.from_numpy(rows.targets), guess**2 / (guess**2 + (1 - guess) ** 2)])
    assert loss.item() == pytest.approx(2 * 3 / 12 * bernoulli_kl(targets, predicted(pairs)).item(), rel=0.01)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"kind": "swa", "span": 0.4}, (7 + 8 + 9 + 10) / 4),
        ({"kind": "ema", "span": 1.0}, 5.5),
        # With this span, step n weighs in proportion to n − 1.
        ({"kind": "ema", "span": 0.5}, sum(n * (n - 1) for n in range(11)) / 45),
    ],
)
def test_weight_averaging_predicts_with_the_average_and_trains_on_with_the_latest(big, settings, expected):
    run, rows = start_run(big[1], first_job(big[1]))
    trick, weights = BUILT_IN["weight_averaging"](**settings), [weight.detach() for weight in run.model.parameters()]
    trick.start(run)
    for step in range(10):
        for weight in weights:
            weight.fill_(step + 1)
        trick.after_update(Step(run, None, None, None), trick.feed(rows, run, None, step, 10))
    with trick.predicting(run):
        assert all(torch.allclose(weight, torch.tensor(expected)) for weight in weights)
    assert all((weight == 10).all() for weight in weights)


def test_label_smoothing_moves_both_labels_towards_one_half(trained):
    run, rows = trained
    smoothed = BUILT_IN["label_smoothing"](amount=0.2).edit_rows(rows, run, stream("rows"))
    np.testing.assert_allclose(smoothed.targets, np.where(rows.targets, 0.9, 0.1), rtol=1e-6)
    assert np.array_equal(smoothed.pairs, rows.pairs)


def test_both_orders_predicts_the_mean_of_a_pair_and_its_mirror_image(trained):
    run, rows = trained
    plain, mirrored = (predict(run, {}, pairs) for pairs in (rows.pairs[:50], rows.pairs[:50, ::-1]))
    assert np.abs(plain - mirrored).max() > 0.05
    both = predict(run, {"both_orders": BUILT_IN["both_orders"]()}, rows.pairs[:50])
    np.testing.assert_allclose(both, (plain + mirrored) / 2, atol=1e-5)


def started(lab, task, changes=None):
    lab.label_for(task)
    planner = lab.planner("pretrain.epochs = 0")
    run, rows = start_run(planner, first_job(planner, changes))
    run.model.eval()
    return run, rows


def test_vat_moves_a_grade_up_as_often_as_down(lab):
    """Were it always moved one way, training would push every grade the other way without end."""
    run, rows = started(lab, "regression")
    batch = run.batch(rows[:64])
    clean, delta = BUILT_IN["vat"]().perturbation(run, batch)
    shifts = run.forward(batch, run.model.embed(batch) + delta).pairs - clean.pairs
    assert 20 < (shifts > 0).sum() < 44


def test_mixtext_guesses_no_class_from_a_swapped_pair(lab):
    run, rows = started(lab, "multiclass")
    views = BUILT_IN["mixtext"](token_dropout=0.0).feed(rows[:8], run, stream("mixtext"), 0, 1)[0]
    first, second = run.forward(views).pairs.chunk(2)
    torch.testing.assert_close(first, second, atol=1e-7, rtol=0)
