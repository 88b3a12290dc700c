"""Spending time well: the first trial, screening, test rows that wait, and a first trial that is too long."""

from concurrent.futures import Future

import numpy as np
import pytest

from gaic_lab.api import Lab, Options, Reporter
from gaic_lab.execution import worker
from gaic_lab.execution.dispatcher import Dispatcher, JobPace
from gaic_lab.store.artifacts import LostArtifactError
from tests.tiny import SWITCHES, InlinePool, compute, first_job

SCREENED = "pretrain.epochs = 0\ndata.folds = 3\nsearch.screening = true\nstart.tricks.fgm.enabled = true\n" + SWITCHES


def test_a_study_opens_with_its_start_and_promotes_only_the_leaders(lab):
    printed = lab.call("study", "run", lab.study(SCREENED + "label_smoothing.enabled = [false, true]")).stdout
    assert "on 1 of 3 folds, where trial " in printed
    trials = {trial["trial"]: trial for trial in lab.json("leaderboard") if trial["trial"] >= 0}
    assert (trials[0]["origin"], trials[0]["state"], trials[1]["origin"]) == ("start", "complete", "baseline")
    assert trials[0]["params"]["tricks.fgm.enabled"]
    for number in range(1, len(trials)):
        rivals = [trials[n]["fold_scores"][0] for n in range(max(1, number - 1))]
        leads = trials[number]["fold_scores"][0] >= np.quantile(rivals, 0.75)
        assert (len(trials[number]["fold_scores"]) > 1) == leads
    assert {trial["state"] for trial in trials.values()} == {"complete", "pruned"}
    assert {row["trick"] for row in lab.json("effects", "tiny")} == {"fgm", "swap", "label_smoothing"}


def test_test_rows_are_predicted_only_for_trials_that_end_complete_and_just_as_at_once(lab):
    trials = lab.run(SCREENED + "label_smoothing.enabled = [false, true]")
    pruned = next(n for n, trial in trials.items() if trial["state"] == "pruned")
    with pytest.raises(LostArtifactError):
        lab.workspace.artifacts.scores(lab.json("study", "show", "tiny", pruned)["folds"][0]["job"], "test")
    assert "test rows" in lab.trained()
    Lab().try_recipe("tiny", {}, start=pruned)
    planner = lab.planner(SCREENED)
    for trial in [trials[pruned], *(trial for trial in trials.values() if trial["state"] == "complete")]:
        job = first_job(planner, trial["params"])
        assert np.array_equal(planner.artifacts.scores(job.key, "test"), compute(planner, job).test)


@pytest.mark.parametrize("start", ["tricks.vat.enabled = true", "finetune.epochs = 2", "finetune.epochs = [1, 2]"])
def test_a_start_outside_the_space_is_refused(lab, start):
    assert "start" in lab.refusal("study", "run", lab.study(f"start.{start}\n{SWITCHES}"))


@pytest.mark.parametrize(("stage", "epochs"), [("finetune", "fold"), ("pretrain", "pretraining")])
def test_a_first_trial_that_cannot_end_in_time_is_shortened_and_goes_on_in_a_later_run(lab, monkeypatch, stage, epochs):
    """The job at 8 epochs never ends, and reports a pace at which it would take twice the budget."""
    submit, stuck = InlinePool.submit, {}

    def is_long(job):
        return job.title == epochs and job.stage.epochs == 8

    def slowly(pool, assignment, busy, *, alone):
        if is_long(assignment.job):
            return stuck.setdefault(assignment.job.key, Future())
        return submit(pool, assignment, busy, alone=alone)

    def pace(dispatcher, job):
        return JobPace(7200, 7000) if is_long(job) and job.key in stuck else None

    def cancel(dispatcher, jobs):
        for pending in stuck.values():
            pending.set_result(worker.Failure("lost", "stopped"))

    study = f"{stage}.epochs = 8\nsearch.minutes = 60\nstart = {{}}"
    with monkeypatch.context() as busy:
        busy.setattr(InlinePool, "submit", slowly)
        busy.setattr(Dispatcher, "pace", pace)
        busy.setattr(Dispatcher, "cancel", cancel)
        busy.setattr("gaic_lab.execution.dispatcher._TICK_SECONDS", 0)
        trials = lab.run(study)
    assert (trials[0]["state"], trials[1]["state"]) == ("pruned", "complete")
    assert 1 < trials[1]["params"][f"{stage}.epochs"] < 4
    assert {n: trial["state"] for n, trial in lab.run(study).items()} == {0: "complete", 1: "complete"}


def test_a_job_that_is_told_to_stop_does_so_at_its_next_report(lab, monkeypatch):
    planner = lab.planner("pretrain.epochs = 0\nfinetune.epochs = 2")
    job, artifacts = first_job(planner), planner.artifacts
    planner.corpora.provide(job.corpus)
    assignment = worker.Assignment(job, False, artifacts.folder, False, 120, "fp32", "cpu")
    stop = artifacts.path("stops", job.key)
    stop.parent.mkdir()
    with monkeypatch.context() as patch:
        patch.setattr("gaic_lab.store.live.post", lambda *_: stop.touch())
        assert worker.run_assignment(assignment).kind == "lost"
    assert not artifacts.is_whole("results", job.key)
    assert worker.run_assignment(assignment) is None  # The order of an earlier run no longer holds.


def test_an_interrupted_shorter_trial_goes_on_and_a_trial_that_has_had_its_models_is_never_shortened(lab, monkeypatch):
    class Stopper(Reporter):
        def say(self, line):
            if "would not end in time" in line:
                raise KeyboardInterrupt

    def shorter(plan, *_):
        return {"finetune.epochs": 1} if plan.params["finetune.epochs"] == 2 else None

    study = "pretrain.epochs = 0\nfinetune.epochs = 2\nsearch.minutes = 60\nstart = {}\n"
    monkeypatch.setattr("gaic_lab.search.search.shorter_epochs", shorter)
    with pytest.raises(KeyboardInterrupt):
        Lab().run(lab.study(study + "data.only_folds = [0]"), options=Options(reporter=Stopper()))

    def states(more):
        return {number: trial["state"] for number, trial in lab.run(study + more).items()}

    assert states("data.only_folds = [0]") == {0: "pruned", 1: "complete"}
    assert states("data.only_folds = [0]") == states("") == {0: "complete", 1: "complete"}


@pytest.mark.parametrize(("minutes", "count"), [("", "0 of 1"), ("search.minutes = 60", "0")])
def test_progress_goes_by_the_time_while_that_may_end_first_and_a_stopped_trial_shows_as_paused(lab, minutes, count):
    class Stopper(Reporter):
        def show(self, live):
            if live:
                shown.append(live)
                assert "running" in lab.call("leaderboard").stdout
                raise KeyboardInterrupt

    shown = []
    with pytest.raises(KeyboardInterrupt):
        Lab().run(lab.study(minutes), options=Options(reporter=Stopper()))
    assert shown[0].count == count
    assert shown[0].seconds_left == (pytest.approx(3500, abs=100) if minutes else None)
    assert "running" not in (table := lab.call("leaderboard").stdout) and "paused" in table
    assert "paused" in lab.call("study", "show", "tiny", 0).stdout
