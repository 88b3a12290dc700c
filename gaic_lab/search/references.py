"""The references that a study file asks for."""

from collections.abc import Iterator

from gaic_lab.execution.planner import Planner
from gaic_lab.search.coordinator import RunningTrial
from gaic_lab.search.recorder import TrialRecorder
from gaic_lab.spec.params import Params
from gaic_lab.spec.study import StudyOutline
from gaic_lab.store.tables import Origin, Trial
from gaic_lab.tasks.metrics import Metric


def wanted_references(file: StudyOutline, metric: Metric) -> dict[Origin, Params]:
    """Each reference with its settings, the quickest first."""
    wanted: dict[Origin, Params] = {"lexical": {"trees.rows": file.trees.rows} if file.trees else {}}
    if not metric.is_relative:
        wanted["constant"] = {}
    if file.trees:
        wanted["trees"] = {f"trees.{name}": value for name, value in file.trees if value is not None}
    return wanted


def open_references(
    file: StudyOutline, planner: Planner, recorder: TrialRecorder, stored: list[Trial]
) -> Iterator[RunningTrial]:
    """Start the references that are not among the `stored` trials, and those whose settings have changed."""
    for name, params in wanted_references(file, recorder.study.metric).items():
        trial = next((trial for trial in stored if trial.origin == name), None)
        plan = planner.reference(name, file.data, params, trial.folds if trial else ())
        if trial is None:
            yield RunningTrial(recorder.open(plan, name), plan)
        elif params != trial.params or (params and not plan.repeats(trial)):
            trial.params = params
            recorder.reopen(trial, plan)
            yield RunningTrial(trial, plan)
