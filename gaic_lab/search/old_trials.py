"""Bringing trials of release 0.1.0 up to date, where that takes the study's data or planning them again."""

from contextlib import suppress

import numpy as np
from sqlalchemy import update

from gaic_lab.analysis.predictions import OutOfFold
from gaic_lab.data.fold_rows import deal_rows
from gaic_lab.errors import InputError, RunError
from gaic_lab.execution.options import Reporter
from gaic_lab.execution.planner import Planner
from gaic_lab.hashing import digest
from gaic_lab.jobs.versions import GUARD, UNRECORDED
from gaic_lab.search.recorder import TrialRecorder
from gaic_lab.store.queries import load_trials, on_same_folds
from gaic_lab.store.tables import DataVersion, Submission, Trial

_MAY_HAVE_LEAKED = "release 0.1.0 may have trained it on validation pairs"


def adopt_old_trials(planner: Planner, recorder: TrialRecorder) -> None:
    """Rank with today's trials those that ran under `only_folds`, and those that lack the study's metric.

    Release 0.1.0 took each choice of folds for another split, and had fewer metrics.
    """
    workspace, study = planner.workspace, recorder.study
    apart = load_trials(workspace, Trial.study_id == study.id, ~on_same_folds(study))
    for data in {trial.data_key: trial.data for trial in apart}.values():
        with suppress(RunError):  # Its pairs may have been lost.
            if _is_part_of(planner, data):
                _move(planner, recorder, data)
    unscored = Trial.scores[study.metric_name].as_string().is_(None)
    for trial in load_trials(workspace, on_same_folds(study), unscored, Trial.folds != [], detail=True):
        with suppress(RunError):
            OutOfFold.load(workspace.artifacts, trial, planner.split).write_scores(trial)
            recorder.save(trial)


def _is_part_of(planner: Planner, data: DataVersion) -> bool:
    """Whether the data are the planner's, with only some of the folds, and none of those now trains on other rows."""
    if data.key != digest(planner.texts.key, data.split_key) or planner.split.details.given:
        return False
    old = planner.workspace.artifacts.split(data.key)
    new = planner.split.only(old.rows)
    is_same = old.task.key == new.task.key and np.array_equal([old.labels, old.folds], [new.labels, new.folds])
    return is_same and not any(len(part.withheld) for part in deal_rows(planner.texts, new).values())


def _move(planner: Planner, recorder: TrialRecorder, data: DataVersion) -> None:
    workspace, study = planner.workspace, recorder.study
    taken = {trial.number for trial in load_trials(workspace, Trial.study_id == study.id, on_same_folds(study))}
    for trial in load_trials(workspace, Trial.study_id == study.id, Trial.data_key == data.key, detail=True):
        if trial.number not in taken:
            with suppress(InputError):
                trial.identity = planner.replan(trial).identity if trial.has_recipe else trial.identity
            with workspace.session() as session:
                moved = {"data_key": study.data_key, "identity": trial.identity}
                session.execute(update(Trial).filter_by(id=trial.id).values(moved))
    with workspace.session() as session:
        logged = update(Submission).filter_by(study_id=study.id, split_key=data.split_key)
        session.execute(logged.values(split_key=study.data.split_key))


def review_old_trials(planner: Planner, recorder: TrialRecorder, reporter: Reporter) -> None:
    """Give today's version to each trial whose jobs are today's, and fail each that the leak guard would change.

    A trial that fails in this way keeps its scores, its predictions and its models.
    """
    study, exposed = recorder.study, any(part.is_exposed for part in planner.parts.values())
    own = Trial.study_id == study.id, Trial.data_key == study.data_key, Trial.state != "failed"
    for trial in load_trials(planner.workspace, *own, Trial.version[GUARD].as_string() == "off", detail=True):
        if not (exposed or UNRECORDED in trial.version.values()):
            continue
        with suppress(InputError):  # Its base or its trick's file may be absent.
            plan = planner.plan_today(trial)
            if plan.repeats(trial):
                recorder.record_version(trial, plan)
            elif GUARD in plan.version:
                trial.failure, trial.retry = _MAY_HAVE_LEAKED, False
                recorder.close(trial, "failed", _MAY_HAVE_LEAKED)
                reporter.warn(f"Trial {trial.name} is no longer ranked: {_MAY_HAVE_LEAKED}.")
