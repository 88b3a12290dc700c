"""Having a trial's stored models at hand, which means training again those that were not kept."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from gaic_lab.errors import InputError, faults_in
from gaic_lab.execution.corpora import Corpora
from gaic_lab.execution.dispatcher import Dispatcher, JobRequest, open_dispatcher
from gaic_lab.execution.options import Options
from gaic_lab.execution.planner import Planner
from gaic_lab.execution.workload import Workload
from gaic_lab.inference.loaded_model import LoadedModel
from gaic_lab.inference.stored_model import read_description, save_model
from gaic_lab.jobs.job import Job
from gaic_lab.jobs.training_job import TrainingJob
from gaic_lab.lab.browse import TrialName, find_trial
from gaic_lab.lab.inputs import stored_outline
from gaic_lab.lab.old_weights import convert_trial
from gaic_lab.model.device import Device
from gaic_lab.store.edits import disown, set_pinned
from gaic_lab.store.sources import trick_sources
from gaic_lab.store.tables import Trial
from gaic_lab.store.workspace import Workspace


class NeededModels:
    """The stored models that a command needs. All are asked for first, so that any refusal comes before any work."""

    def __init__(self, workspace: Workspace, *, refit: bool = False) -> None:
        self._workspace, self._refit = workspace, refit
        self.corpora = Corpora(workspace.artifacts)
        self._planners: dict[tuple[int, str], Planner] = {}
        self._trials: list[Trial] = []
        self._to_train: list[JobRequest] = []
        self._examples: list[TrainingJob] = []
        self._jobs = 0

    def obstacle(self, trial: Trial) -> str | None:
        """Why the trial's fold models, or its refit, cannot be had; None if they can. `trial` is loaded in detail."""
        try:
            if self._refit:
                self._refit_jobs(trial)
            else:
                self._retraining(trial, [result.job for result in trial.fold_results])
        except InputError as error:
            return str(error)
        return None

    def add(self, trial: Trial, keys: Iterable[str]) -> None:
        """Ask for the models of some of a trial's jobs. `trial` is loaded in detail."""
        keys = list(keys)
        self._jobs += len(keys)
        if trial.has_recipe:
            self._trials += [] if trial in self._trials else [trial]
            self._to_train += self._retraining(trial, keys)

    def add_refit(self, trial: Trial, *, weights: bool) -> list[str]:
        """Ask for the trial's recipe to be trained on every labelled row. Returns the keys of those jobs."""
        jobs = self._refit_jobs(trial)
        self._jobs += len(jobs) * trial.has_recipe  # A reference is too quick to be worth a share of the cores.
        self._trials += [trial] if trial.has_recipe else []
        self._to_train += [JobRequest(job, f"refit of trial {trial.name}", weights) for job in jobs]
        with self._workspace.session() as session:  # No trial names a refit: it is a cache.
            disown(session, (key for job in jobs for key in job.lineage() if key not in trial.jobs))
        return [job.key for job in jobs]

    def _planner(self, trial: Trial) -> Planner:
        if (place := (trial.study_id, trial.data_key)) not in self._planners:
            self._planners[place] = Planner.from_store(self._workspace, trial.study, trial.data_key, self.corpora)
        return self._planners[place]

    def _refit_jobs(self, trial: Trial) -> list[Job]:
        with faults_in(f"trial {trial.full_name} cannot be refitted"):
            if trial.is_external:
                raise InputError("it was imported, or trained by its own script")
            jobs = self._planner(trial).refit(trial, stored_outline(self._workspace, trial.study).data)
        self._examples += [job for job in jobs if isinstance(job, TrainingJob)]
        return jobs

    def _retraining(self, trial: Trial, keys: list[str]) -> list[JobRequest]:
        workspace = self._workspace
        missing = [key for key in keys if trial.has_recipe and not workspace.artifacts.is_whole("weights", key)]
        if not missing:
            return []
        planner = self._planner(trial)
        try:
            jobs = {key: job for own in planner.replan(trial).jobs for key, job in own.lineage().items()}
        except InputError as error:
            raise InputError(
                f"the models of trial {trial.full_name} were not kept, and cannot be trained again: {error}. "
                f"`gaic-lab study try {trial.study.name} --from {trial.name}` runs its recipe as a new trial"
            ) from None
        recipe = planner.recipe(trial.params, trick_sources(workspace, trial))
        self._examples += planner.examples(recipe)
        return [JobRequest(jobs[key], f"retraining trial {trial.name}", weights=True) for key in missing]

    @contextmanager
    def ready(self, options: Options) -> Iterator[Dispatcher]:
        """Make every model that was asked for ready, and yield the workers for further jobs."""
        artifacts = self._workspace.artifacts
        for trial in self._trials:
            convert_trial(self._workspace, trial)
        kept = [artifacts.weights_path(result.job) for trial in self._trials for result in trial.fold_results]
        parameters = max((path.stat().st_size // 4 for path in kept if path.exists()), default=0)
        with open_dispatcher(
            artifacts, self.corpora, options, Workload(self._jobs, self._examples, parameters)
        ) as dispatcher:
            if self._to_train and not self._refit:
                options.reporter.say(f"{len(self._to_train)} model(s) were not kept, and are trained again first.")
            dispatcher.finish(self._to_train)
            yield dispatcher


def pin(workspace: Workspace, study: str, trial: TrialName, options: Options) -> Trial:
    """Keep a trial's models for good. While that is possible, dropped ones are trained again, and all made whole."""
    found = find_trial(workspace, study, trial)
    if not found.has_recipe:
        raise InputError(f"trial {found.name} has no weights to keep")
    needed = NeededModels(workspace)
    needed.add(found, [result.job for result in found.fold_results])
    set_pinned(workspace, found, True)
    with needed.ready(options):
        for path in (workspace.artifacts.weights_path(result.job) for result in found.fold_results):
            if read_description(path).other_words:
                (loaded := LoadedModel(path, Device())).restore_words()
                save_model(path, loaded.model, loaded.description)
    return found
