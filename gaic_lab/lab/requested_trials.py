"""Running trials that a person has asked for, outside the search."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import cast

from gaic_lab.errors import InputError
from gaic_lab.execution.dispatcher import Dispatcher, open_dispatcher
from gaic_lab.execution.options import Options, Reporter
from gaic_lab.execution.planner import Planner
from gaic_lab.execution.workload import Workload
from gaic_lab.jobs.versions import describe_parts, differing_parts
from gaic_lab.lab.freshness import EVERY_INPUT, StudyNow
from gaic_lab.lab.inputs import stored_outline
from gaic_lab.lab.text_checks import check_text
from gaic_lab.lab.trick_files import edited_tricks
from gaic_lab.search.coordinator import Coordinator, RunningTrial
from gaic_lab.search.old_trials import review_old_trials
from gaic_lab.search.recorder import TrialRecorder
from gaic_lab.spec.changes import moved
from gaic_lab.spec.params import Params
from gaic_lab.spec.settings import Precision
from gaic_lab.spec.space import Space
from gaic_lab.spec.study import load_study
from gaic_lab.store.queries import in_detail, load_trials
from gaic_lab.store.sources import trick_sources
from gaic_lab.store.tables import Origin, Study, Trial
from gaic_lab.store.workspace import Workspace
from gaic_lab.tricks.loading import TrickLoader


@dataclass(frozen=True)
class TrialRequest:
    """A trial to run, which repeats or varies an `original` one."""

    original: Trial
    params: Params
    teacher: Params
    seeds: list[int]
    sources: dict[str, str]
    note: str

    @classmethod
    def repeating(cls, workspace: Workspace, study: Study, trial: Trial, note: str) -> "TrialRequest":
        """A request for the same trial in `study`, which need not be the study that it belongs to."""
        if not trial.has_recipe:
            kind = "was not trained by gaic-lab" if trial.is_external else "is a reference"
            raise InputError(f"trial {trial.name} {kind}: no recipe")
        folders = workspace.folder_of(trial.study), workspace.folder_of(study)
        teacher = moved(trial.teacher, *folders) if trial.teacher else study.teacher
        return cls(trial, moved(trial.params, *folders), teacher, trial.seeds, trick_sources(workspace, trial), note)


def mention_edits(workspace: Workspace, request: TrialRequest, reporter: Reporter, advice: str = "") -> None:
    """Warn of each trick whose recorded source runs although its file has changed. `advice` ends the warning."""
    trial = request.original
    for key, name, file in edited_tricks(workspace, trial):
        if name in request.sources:
            line = f"{file} has changed or gone since trial {trial.name} ran, so the source that it recorded runs"
            reporter.warn(f"{line}{advice.format(key=key, file=file)}.")


def run_requested(
    workspace: Workspace, study: Study, requests: Sequence[TrialRequest], origin: Origin, options: Options
) -> list[Trial]:
    """Run the trials, unpruned. A recipe that the study already has is that trial, finished if it was not."""
    with workspace.running(study.name):
        now = StudyNow(workspace, study)
        now.take_up_folds()
        now.require(EVERY_INPUT, options.reporter)
        planner = Planner.from_store(workspace, study, study.data_key)
        recipes = [planner.recipe(request.params, request.sources) for request in requests]
        for recipe in recipes:
            planner.check(recipe)
        check_text(planner, recipes, options.reporter)
        jobs = sum(len(request.seeds) for request in requests) * len(planner.parts)
        workload = Workload.of(planner, recipes, jobs)
        precision = stored_outline(workspace, study).heading.precision
        with open_dispatcher(workspace.artifacts, planner.corpora, options, workload, precision) as dispatcher:
            recorder = TrialRecorder(workspace, study, planner.split)
            review_old_trials(planner, recorder, options.reporter)
            originals = in_detail(workspace, [request.original for request in requests])
            requests = [replace(one, original=original) for one, original in zip(requests, originals, strict=True)]
            started = [_start(planner, recorder, dispatcher, request, origin, options.reporter) for request in requests]
            for original in dict.fromkeys(originals):
                if parts := _other_versions(started[originals.index(original)].trial, original):
                    options.reporter.warn(f"Trial {original.name} ran with another version of {parts} than runs now.")
            running = list({one.trial.id: one for one in started if one.trial.state == "running"}.values())
            pretrainings = {key for one in running for key, role in one.plan.roles.items() if role == "pretraining"}
            dispatcher.lone_pretraining = len(pretrainings) == 1
            space = _stored_space(workspace, study)
            Coordinator(recorder, dispatcher, options.reporter, space, running, len(running)).run()
    return in_detail(workspace, [one.trial for one in started])


def _other_versions(trial: Trial, original: Trial) -> str:
    """The parts that the two trials have different versions of, in words."""
    return describe_parts(differing_parts([trial.full_version, original.full_version]))


def _start(
    planner: Planner,
    recorder: TrialRecorder,
    dispatcher: Dispatcher,
    request: TrialRequest,
    origin: Origin,
    reporter: Reporter,
) -> RunningTrial:
    """Open the requested trial, or take up the one that the study already has for it."""
    plan_at = partial(planner.plan, request.params, request.teacher, request.seeds, sources=request.sources)
    plan = plan_at(dispatcher.precision)
    study, original = recorder.study, request.original
    same = Trial.study_id == study.id, Trial.data_key == study.data_key, Trial.identity == plan.identity
    trial = next(iter(load_trials(planner.workspace, *same, detail=True)), None)
    if trial is None:
        trial = recorder.open(plan, origin, request.note)
        if parts := _other_versions(trial, original):
            trial.note += f", with another version of {parts}"
            recorder.save(trial)
        return RunningTrial(trial, plan)
    # It may have begun on other hardware, or on other folds.
    plan = plan_at(cast(Precision, trial.precision), folds={*plan.folds, *trial.folds})
    if trial.state != "complete" or trial.folds != list(plan.folds) or not all(map(dispatcher.has, plan.jobs)):
        trial.origin = trial.origin if trial.state == "complete" else origin
        recorder.reopen(trial, plan)
    elif origin == "try" or trial.id != original.id:
        reporter.say(f"That recipe has run already, as trial {trial.name}.")
    return RunningTrial(trial, plan)


def _stored_space(workspace: Workspace, study: Study) -> Space | None:
    """The study's search space, or None if one of its trick files can no longer be loaded."""
    with suppress(InputError):
        return load_study(workspace.root / study.file, TrickLoader(workspace.folder_of(study)).table, study.text).space
    return None
