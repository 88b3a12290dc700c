from tests.analysis.simulation import coverage


def test_intervals_hold_the_truth_about_as_often_as_they_claim():
    found = coverage(studies=40)
    assert 0.90 <= found["compare"] <= 0.98
    assert 0.90 <= found["effects"] <= 0.98
    assert found["pruned"] > 0.1
