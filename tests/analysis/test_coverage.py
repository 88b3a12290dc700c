from dataclasses import replace

from gaic_lab.analysis.compare import difference
from gaic_lab.tasks.metrics import AUC
from tests.analysis.simulation import SimulatedStudy, coverage


def test_intervals_hold_the_truth_about_as_often_as_they_claim():
    found = coverage(studies=40)
    assert 0.90 <= found["compare"] <= 0.98
    assert 0.90 <= found["effects"] <= 0.98
    assert found["pruned"] > 0.1


def test_the_interval_allows_for_the_luck_of_another_pretraining():
    a, b = SimulatedStudy(0, trials=2).predictions
    shared, apart = difference(a, b, AUC), difference(a, replace(b, pretrainings=frozenset("b")), AUC)
    assert apart.low < shared.low < shared.high < apart.high
