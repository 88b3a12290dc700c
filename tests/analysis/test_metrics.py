from functools import partial

import numpy as np
import pytest
from sklearn import metrics as reference

from gaic_lab.analysis.blend import fit_blend
from gaic_lab.analysis.intervals import row_noise
from gaic_lab.analysis.scoring import answers, fold_scores
from gaic_lab.data.split import Split
from gaic_lab.tasks.binary import BINARY
from gaic_lab.tasks.metrics import ACCURACY, AUC, F1, MACRO_F1

REFERENCES = {
    ACCURACY: reference.accuracy_score,
    F1: reference.f1_score,
    MACRO_F1: partial(reference.f1_score, average="macro"),
}


def sample(rows, seed=0):
    rng = np.random.default_rng(seed)
    labels = (rng.random(rows) < 0.3).astype(np.int8)
    predictions = BINARY.link(1.4 * labels - 1 + rng.normal(size=rows)).round(2).clip(0.01, 0.99)  # With ties.
    return Split(labels, np.arange(rows) % 5, np.arange(rows)), predictions, rng


def test_repeated_rows_in_one_group_add_no_certainty():
    split, predictions, _ = sample(500)
    twice = Split(*(np.tile(values, 2) for values in (split.labels, split.folds, split.groups)))
    once = row_noise(BINARY.measure(AUC, split.labels, predictions)[1], split.groups).variance
    again = row_noise(BINARY.measure(AUC, twice.labels, np.tile(predictions, 2))[1], twice.groups).variance
    assert again == pytest.approx(once, rel=0.01)


@pytest.mark.parametrize("metric", REFERENCES, ids=lambda metric: metric.name)
def test_the_threshold_is_the_best_and_owes_nothing_to_the_fold_that_it_scores(metric):
    split, predictions, _ = sample(500)
    found = REFERENCES[metric](split.labels, predictions > BINARY.threshold(metric, split.labels, predictions))
    assert found == max(REFERENCES[metric](split.labels, predictions > cut) for cut in np.unique(predictions))
    flipped = Split(np.where(split.folds == 0, 1 - split.labels, split.labels), split.folds, split.groups)
    honest, blind = (answers(metric, s, predictions, list(range(5)))[split.rows[0]] for s in (split, flipped))
    assert np.array_equal(honest, blind)


@pytest.mark.parametrize("method", ["hill", "mean", "rank"])
def test_a_blend_gains_from_independent_errors_and_is_cross_fitted(method):
    split, _, rng = sample(2000)
    good = [BINARY.link(split.labels + rng.normal(size=2000)) for _ in range(5)]
    candidates = good + [rng.random(2000) for _ in range(20)]
    blend = fit_blend(candidates, split, AUC, method, use_all=False)
    assert blend.score > max(BINARY.score(AUC, split.labels, member) for member in good) + 0.1
    assert blend.fitted.weights[:5].sum() > 0.8
    assert blend.fitted.weights.sum() == pytest.approx(1)

    flipped = Split(np.where(split.folds == 0, 1 - split.labels, split.labels), split.folds, split.groups)
    blind = fit_blend(candidates, flipped, AUC, method, use_all=False)
    assert np.array_equal(blind.held_out[0].weights, blend.held_out[0].weights)


def test_climbing_among_noise_reports_no_gain():
    split, _, rng = sample(1000)
    noise = list(rng.random((60, 1000)))
    blend = fit_blend(noise, split, AUC, "hill", use_all=False)
    flattered = np.mean(fold_scores(AUC, split, blend.fitted.weights @ np.stack(noise), list(range(5))))
    assert blend.score < 0.55 < flattered
