"""What any command that trains has at hand: a study, its data, and workers."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import cast

from gaic_lab.execution.dispatcher import Dispatcher
from gaic_lab.execution.options import Options
from gaic_lab.execution.planner import Plan, Planner
from gaic_lab.execution.pools import Pool, Workload, open_pool
from gaic_lab.search.recorder import TrialRecorder
from gaic_lab.spec.params import Params
from gaic_lab.spec.recipe import Recipe
from gaic_lab.spec.settings import Precision
from gaic_lab.spec.study import StudyFile, load_study
from gaic_lab.store.tables import Study, Trial
from gaic_lab.store.workspace import Workspace
from gaic_lab.training.trick import Trick
from gaic_lab.tricks import trick_table

_PROCESS_BYTES = 2**30
_BYTES_A_PARAMETER = 48  # Weights, gradients, Adam's moments, a checkpoint's copy of them, and room for activations.


@dataclass
class StudyContext:
    workspace: Workspace
    study: Study
    planner: Planner
    pool: Pool
    dispatcher: Dispatcher
    options: Options

    @property
    def file(self) -> StudyFile[Trick]:
        return self.planner.file

    @cached_property
    def recorder(self) -> TrialRecorder:
        return TrialRecorder(self.workspace, self.study, self.planner.split)

    @cached_property
    def precision(self) -> Precision:
        wanted = self.file.heading.precision
        return self.pool.precision() if wanted == "auto" else wanted

    def plan(self, params: Params, seeds: Sequence[int]) -> Plan:
        return self.planner.plan(params, self.study.teacher, seeds, self.precision)


def replan(planner: Planner, trial: Trial) -> Plan:
    """The jobs that a stored trial stands for."""
    if trial.origin == "lexical":
        return planner.lexical()
    return planner.plan(trial.params, trial.teacher or {}, trial.seeds, cast(Precision, trial.precision))


def stored_planner(workspace: Workspace, study: Study, data_key: str) -> Planner:
    """For the study as it was last run, whatever has become of its files since."""
    file = load_study(workspace.root / study.file, trick_table, study.text)
    artifacts = workspace.artifacts
    return Planner(file, artifacts.texts(data_key), artifacts.split(data_key), artifacts)


def workload_of(planner: Planner, recipes: Sequence[Recipe[Trick]], trials: int, seeds: int) -> Workload:
    def parameters(recipe: Recipe[Trick]) -> int:
        base = planner.base(recipe.model)
        hidden = base.config.get("hidden_size", 768) if base else recipe.model.hidden
        return 12 * (recipe.model.layers or (base.depth if base else 1)) * hidden**2 + 30_000 * hidden

    largest = max(map(parameters, recipes), default=0)
    return Workload(trials * seeds * len(planner.parts), _PROCESS_BYTES + _BYTES_A_PARAMETER * largest)


@contextmanager
def open_context(
    workspace: Workspace, study: Study, planner: Planner, options: Options, load: Workload
) -> Iterator[StudyContext]:
    with closing(open_pool(options, load, workspace.artifact_folder)) as pool:
        dispatcher = Dispatcher(workspace.artifacts, pool, options, planner.provide)
        try:
            yield StudyContext(workspace, study, planner, pool, dispatcher, options)
        finally:
            options.reporter.show(None)
