"""Verdicts are right about as often as they claim, and are withheld where the evidence is missing."""

from dataclasses import replace

import pytest

from gaic_lab.analysis.difference import difference
from gaic_lab.analysis.regression import estimate
from gaic_lab.tasks.metrics import AUC
from tests.analysis.simulation import BY_METRIC, SCENARIOS, Scenario, SimulatedStudy, coverage


def test_intervals_hold_the_truth_about_as_often_as_they_claim():
    found = coverage(studies=40)
    assert 0.90 <= found["compare"] <= 0.98
    assert 0.90 <= found["effects"] <= 0.98
    assert found["compare withheld"] == found["effects withheld"] == 0
    assert found["pruned"] > 0.1


@pytest.mark.parametrize("name", list(BY_METRIC)[1:])
def test_they_hold_under_every_metric(name):
    found = coverage(12, BY_METRIC[name])
    assert min(found["compare"], found["effects"]) >= 0.88  # Of so few answers; the benchmark has more.
    assert found["compare withheld"] == found["effects withheld"] == 0


@pytest.mark.parametrize("name", list(SCENARIOS)[2:])
def test_they_hold_with_pretraining_noise_hold_outs_and_few_rows(name):
    found = coverage(20, SCENARIOS[name])
    assert min(found["compare"], found["effects"]) >= 0.90
    if name != "1 % positives, hold-out":
        assert found["effects withheld"] < 0.5


def test_the_interval_allows_for_the_luck_of_a_pretraining_against_a_reference():
    a, b = SimulatedStudy(0, trials=2).predictions
    shared, apart = difference(a, b, AUC), difference(a, replace(b, pretrainings=frozenset(), has_recipe=False), AUC)
    assert apart.low < shared.low < shared.high < apart.high


def effects_of(study, observations=None):
    recipes = [trial.params for trial in study.trials]
    return {one.trick: one for one in estimate(observations or study.observations, study.split, recipes, AUC)}


@pytest.mark.parametrize("seeds", [1, 3])
def test_a_pretraining_trick_is_judged_by_pretrainings_and_not_by_their_folds(seeds):
    """The trick does nothing, and a pretraining's luck is far larger than the folds' noise."""
    scenario, wrong, withheld = Scenario(pretraining_noise=0.02, seeds=seeds), 0, 0
    for seed in range(20):
        study = SimulatedStudy(seed, scenario, trials=8)
        two_pretrainings = [one for one in study.observations if not one.params["pretrain.tricks.fgm.enabled"]]
        few, all_four = effects_of(study, two_pretrainings)["pretrain.swap"], effects_of(study)["pretrain.swap"]
        withheld += few.low is None
        wrong += sum(effect.verdict(AUC) in ("helps", "harms") for effect in (few, all_four))
    assert wrong <= 4
    assert withheld == 20 or seeds > 1


@pytest.mark.parametrize("positives", [1, 2, 3, 5, 10])
def test_a_few_positives_name_no_winner(positives):
    study = SimulatedStudy(0, Scenario(rows=500, folds=1, positives=positives / 500, seeds=2), trials=8)
    assert f"label 1: {positives} unrelated" in difference(*study.predictions[:2], AUC).missing
    assert {effect.verdict(AUC) for effect in effects_of(study).values()} == {"too few rows"}


@pytest.mark.parametrize("folds", [1, 2])
@pytest.mark.parametrize("trials", [2, 3, 7, 8, 9])
def test_no_interval_is_wider_than_scores_can_be(folds, trials):
    for seed in range(10):
        study = SimulatedStudy(seed, Scenario(rows=120, folds=folds), trials)
        for found in (*effects_of(study).values(), difference(*study.predictions[:2], AUC)):
            assert found.low is None or -0.75 < found.low <= found.delta <= found.high < 0.75


def test_a_busy_machine_does_not_make_a_trick_save_time():
    study = SimulatedStudy(0, trials=8)

    def timed(seconds):
        return effects_of(study, [replace(one, seconds=seconds(one.params)) for one in study.observations])["fgm"]

    assert timed(lambda params: 10 + 6 * params["tricks.fgm.enabled"]).seconds == pytest.approx(5 * 6)
    assert timed(lambda params: 10 - 6 * params["tricks.fgm.enabled"]).seconds == pytest.approx(5 * -6)
    loaded = study.trials[0].params
    assert timed(lambda params: 300 if params is loaded else 10 + 6 * params["tricks.fgm.enabled"]).seconds is None


def test_a_trial_that_changes_a_tricks_setting_and_the_rate_at_once_does_not_hide_that_tricks_effect():
    study = SimulatedStudy(0, trials=8)
    for trial in study.trials:
        trial.params |= {"tricks.fgm.epsilon": 2.0} if trial.params["tricks.fgm.enabled"] else {}
    before = effects_of(study)["fgm"]
    first = next(trial.params for trial in study.trials if trial.params["tricks.fgm.enabled"])
    study.run(first | {"tricks.fgm.epsilon": 1.5, "finetune.lr": 2e-4}, [])
    after = effects_of(study)["fgm"]
    assert after.delta == pytest.approx(before.delta)
    assert after.low < after.delta < after.high


def test_an_effect_is_not_extrapolated_from_trials_whose_rate_moved_with_the_tricks_setting():
    study = SimulatedStudy(0, trials=1)
    for epsilon, rate in ((1.0, 6e-4), (3.0, 1e-3)):
        changes = {"tricks.fgm.enabled": True, "tricks.fgm.epsilon": epsilon, "finetune.lr": rate}
        study.run(study.trials[0].params | changes, [])
    assert effects_of(study)["fgm"].delta is None
