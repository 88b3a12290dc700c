"""Every metric of every task, against scikit-learn or SciPy, and against a bootstrap."""

from functools import partial

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

from gaic_lab.tasks.binary import BINARY
from gaic_lab.tasks.metrics import LOG_LOSS, METRICS, PEARSON
from gaic_lab.tasks.regression import Regression
from tests.analysis.simulation import BY_METRIC

REFERENCES = {
    "auc": metrics.roc_auc_score,
    "log_loss": metrics.log_loss,
    "accuracy": metrics.accuracy_score,
    "f1": metrics.f1_score,
    "macro_f1": partial(metrics.f1_score, average="macro"),
    "pearson": lambda labels, answers: stats.pearsonr(labels, answers).statistic,
    "spearman": lambda labels, answers: stats.spearmanr(labels, answers).statistic,
    "rmse": metrics.root_mean_squared_error,
}


@pytest.mark.parametrize("scenario", BY_METRIC.values(), ids=BY_METRIC)
def test_scores_equal_the_references_and_variances_a_bootstraps(scenario):
    task, metric, labels, rng = scenario.task, scenario.metric, scenario.labels(1000), np.random.default_rng(0)
    noise = rng.normal(size=(1000, *task.shape)).round(1)  # With ties.
    predictions = scenario.predictions(labels, 0.8, noise)
    answers = task.answers(metric, predictions, task.threshold(metric, labels, predictions))
    value, influence = task.measure(metric, labels, answers)
    assert value == pytest.approx(task.score(metric, labels, answers), 1e-12)
    assert value == pytest.approx(REFERENCES[metric.name](labels, answers), 1e-12)
    resampled = [task.score(metric, labels[rows], answers[rows]) for rows in rng.integers(1000, size=(3000, 1000))]
    assert np.square(influence).sum() == pytest.approx(np.var(resampled), rel=0.08)


def test_every_metric_has_a_task():
    assert {scenario.metric.name for scenario in BY_METRIC.values()} == set(METRICS) == set(REFERENCES)


def test_soft_labels_count_by_their_chances_in_the_log_loss():
    labels, answers = np.array([0.2, 1.0, 0.5]), np.array([0.3, 0.6, 0.9])
    twice = metrics.log_loss([1] * 3 + [0] * 3, np.tile(answers, 2), sample_weight=[*labels, *(1 - labels)])
    assert BINARY.score(LOG_LOSS, labels, answers) == pytest.approx(twice)


def test_a_constant_answer_has_no_correlation():
    assert Regression().score(PEARSON, np.arange(5.0), np.ones(5)) == 0
