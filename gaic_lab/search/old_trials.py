"""Finding out about trials of release 0.1.0 what only planning them again can show."""

from contextlib import suppress

from gaic_lab.errors import InputError
from gaic_lab.execution.options import Reporter
from gaic_lab.execution.planner import Planner
from gaic_lab.jobs.versions import GUARD, UNRECORDED
from gaic_lab.search.recorder import TrialRecorder
from gaic_lab.store.queries import load_trials
from gaic_lab.store.tables import Trial

_MAY_HAVE_LEAKED = "release 0.1.0 may have trained it on validation pairs"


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
            if plan.roles.keys() == trial.jobs.keys():
                recorder.record_version(trial, plan)
            elif GUARD in plan.version:
                trial.failure, trial.retry = _MAY_HAVE_LEAKED, False
                recorder.close(trial, "failed", _MAY_HAVE_LEAKED)
                reporter.warn(f"Trial {trial.name} is no longer ranked: {_MAY_HAVE_LEAKED}.")
