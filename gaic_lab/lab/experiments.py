"""Trials that a person asks for: a changed recipe, an ablation, fresh seeds.

Each runs the source that the original trial recorded for the user's tricks, so that only what was asked for changes.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, cast

from gaic_lab.analysis.compare import Comparison, compare
from gaic_lab.errors import InputError, RunError, suggest
from gaic_lab.execution.dispatcher import Dispatcher, open_dispatcher
from gaic_lab.execution.options import Options, Reporter
from gaic_lab.execution.planner import Planner
from gaic_lab.execution.workload import Workload, largest_model
from gaic_lab.jobs.versions import describe_parts, differing_parts
from gaic_lab.lab.browse import TrialName
from gaic_lab.lab.inputs import stored_outline
from gaic_lab.lab.trick_files import edited_tricks
from gaic_lab.search.coordinator import Coordinator, RunningTrial
from gaic_lab.search.recorder import TrialRecorder
from gaic_lab.spec.changes import changed, moved
from gaic_lab.spec.params import Params, in_effect, is_switch, trick_name
from gaic_lab.spec.settings import Precision
from gaic_lab.spec.space import Space
from gaic_lab.spec.study import Heading, load_study
from gaic_lab.store.queries import find_study, find_trial, in_detail, leaderboard, load_trials, trial_record
from gaic_lab.store.sources import trick_sources
from gaic_lab.store.tables import Origin, Study, Trial
from gaic_lab.store.workspace import Workspace
from gaic_lab.tricks import TRICKS
from gaic_lab.tricks.loading import TrickLoader
from gaic_lab.tricks.source import trick_files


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
            kind = "imported" if trial.origin == "import" else "a reference"
            raise InputError(f"trial {trial.name} is {kind}: no recipe")
        folders = workspace.folder_of(trial.study), workspace.folder_of(study)
        teacher = moved(trial.teacher, *folders) if trial.teacher else study.teacher
        return cls(trial, moved(trial.params, *folders), teacher, trial.seeds, trick_sources(workspace, trial), note)


class Attempt(NamedTuple):
    """The outcome of `try_recipe`."""

    trial: Trial
    comparison: Comparison | None
    """The new trial against the one that it started from, where the two can be compared."""


class Rerun(NamedTuple):
    """A trial, and its recipe on fresh seeds."""

    original: Trial
    trial: Trial

    def record(self) -> dict[str, Any]:
        return {"confirms": self.original.number, **trial_record(self.trial, self.trial.study.metric)}


def try_recipe(
    workspace: Workspace, name: str, start: TrialName, changes: Mapping[str, Any], options: Options, note: str = ""
) -> Attempt:
    """Run the `start` trial's recipe with `changes`, which has dotted settings and perhaps `seed`."""
    study = find_study(workspace, name)
    first = find_trial(workspace, study, start)
    request = TrialRequest.repeating(workspace, study, first, note or f"from trial {first.name}")
    request = _with_changes(workspace, study, request, dict(changes))
    _mention_edits(workspace, request, options.reporter, "; `--set {key}={file}` runs the file instead")
    (trial,) = _run(workspace, study, [request], "try", options)
    if trial.state == "failed":
        raise RunError(f"trial {trial.name} failed: {trial.failure}")
    comparable = first.id != trial.id and first.fold_results and first.data.split_key == trial.data.split_key
    return Attempt(trial, compare(workspace, trial, first, study.metric) if comparable else None)


def _with_changes(workspace: Workspace, study: Study, request: TrialRequest, changes: Params) -> TrialRequest:
    seed = Heading.parse({"name": study.name, "seed": changes.pop("seed", request.seeds[0])}, "").seed
    files = {key: file for key, _, file in trick_files(stored_outline(workspace, study).space.fixed)}
    params = changed(request.params, changes)
    # A recipe does not name the file of a trick that is off, but its study does.
    params = {key: file for key, file in files.items() if params.get(f"{key.removesuffix('.file')}.enabled")} | params
    known = [*TRICKS, *(name for _, name, _ in trick_files(files | params))]
    for key in params.keys() - request.params.keys():
        if is_switch(key) and (name := key.split(".")[-2]) not in known:
            raise InputError(f"unknown trick {key.removesuffix('.enabled')}; {suggest(name, known)}")

    # A file that is named anew replaces the recorded source, wherever the recipe or its teacher has that trick.
    named = {name: file for _, name, file in trick_files(changes)}

    def with_files(recipe: Params) -> Params:
        return recipe | {key: named[name] for key, name, _ in trick_files(recipe) if name in named}

    return replace(
        request,
        params=with_files(params),
        teacher=with_files(request.teacher),
        seeds=list(range(seed, seed + len(request.seeds))),
        sources={name: source for name, source in request.sources.items() if name not in named},
    )


def ablate(workspace: Workspace, name: str, trial: TrialName, options: Options) -> dict[str, Comparison]:
    """For each of a trial's tricks, the trial against its recipe without that trick.

    A trial that ran with other code or data runs again first, so that the trick is all that differs.
    """
    study = find_study(workspace, name)
    found = find_trial(workspace, study, trial)
    whole = TrialRequest.repeating(workspace, study, found, f"trial {found.name} again")
    switches = list(filter(is_switch, in_effect(whole.params)))
    if not switches:
        raise InputError(f"trial {found.name} has no trick to turn off")
    _mention_edits(workspace, whole, options.reporter)
    requests = [
        replace(whole, params=whole.params | {key: False}, note=f"trial {found.name} without {trick_name(key)}")
        for key in switches
    ]
    base, *others = _run(workspace, study, [whole, *requests], "ablate", options)
    ran = {trick_name(key): other for key, other in zip(switches, others, strict=True) if other.fold_results}
    return {trick: compare(workspace, base, other, study.metric) for trick, other in ran.items()}


def confirm(workspace: Workspace, name: str, top: int, seeds: int, options: Options) -> list[Rerun]:
    """The best few trials, each with its rerun on seeds that had no part in choosing it."""
    if top < 1 or not 1 <= seeds <= 100:
        raise InputError("confirming needs at least one trial, and from 1 to 100 seeds")
    board = leaderboard(workspace, name)
    chosen = [trial for trial in board.complete if trial.has_recipe and trial.origin != "confirm"]
    if not chosen:
        raise InputError(f"the study {board.study.name!r} has no complete trial to confirm")
    first = max(seed for trial in chosen for seed in trial.seeds) + 1
    distinct = {repr((in_effect(trial.params), sorted(trial.version.items()))): trial for trial in reversed(chosen)}
    best = in_detail(workspace, sorted(distinct.values(), key=chosen.index)[:top])
    requests = []
    for trial in best:
        request = TrialRequest.repeating(workspace, board.study, trial, f"trial {trial.name} on fresh seeds")
        _mention_edits(workspace, request, options.reporter)
        requests.append(replace(request, seeds=list(range(first, first + seeds))))
    return list(map(Rerun, best, _run(workspace, board.study, requests, "confirm", options)))


def _mention_edits(workspace: Workspace, request: TrialRequest, reporter: Reporter, advice: str = "") -> None:
    trial = request.original
    for key, name, file in edited_tricks(workspace, trial):
        if name in request.sources:
            line = f"{file} has changed or gone since trial {trial.name} ran, so the source that it recorded runs"
            reporter.warn(f"{line}{advice.format(key=key, file=file)}.")


def _run(
    workspace: Workspace, study: Study, requests: Sequence[TrialRequest], origin: Origin, options: Options
) -> list[Trial]:
    """Run the trials, unpruned. A recipe that the study already has is that trial, finished if it was not."""
    with workspace.running(study.name):
        planner = Planner.from_store(workspace, study, study.data_key)
        recipes = [planner.recipe(request.params, request.sources) for request in requests]
        for recipe in recipes:
            planner.check(recipe)
        jobs = sum(len(request.seeds) for request in requests) * len(planner.parts)
        workload = Workload(jobs, largest_model(planner, recipes))
        precision = stored_outline(workspace, study).heading.precision
        with open_dispatcher(workspace.artifacts, planner.corpora, options, workload, precision) as dispatcher:
            recorder = TrialRecorder(workspace, study, planner.split)
            started = [_start(planner, recorder, dispatcher, request, origin, options.reporter) for request in requests]
            running = list({one.trial.id: one for one in started if one.trial.state == "running"}.values())
            pretrainings = {key for one in running for key, role in one.plan.roles.items() if role == "pretraining"}
            dispatcher.lone_pretraining = len(pretrainings) == 1
            space = _stored_space(workspace, study)
            Coordinator(recorder, dispatcher, options.reporter, space, running, len(running)).run()
    return in_detail(workspace, [one.trial for one in started])


def _start(
    planner: Planner,
    recorder: TrialRecorder,
    dispatcher: Dispatcher,
    request: TrialRequest,
    origin: Origin,
    reporter: Reporter,
) -> RunningTrial:
    """Open the requested trial, or take up the one that the study already has for it."""
    plan = planner.plan(request.params, request.teacher, request.seeds, dispatcher.precision, request.sources)
    study, original, note = recorder.study, request.original, request.note
    same = Trial.study_id == study.id, Trial.data_key == study.data_key, Trial.identity == plan.identity
    trial = next(iter(load_trials(planner.workspace, *same, detail=True)), None)
    if parts := describe_parts(differing_parts([plan.version, original.version])):
        reporter.warn(f"Trial {original.name} ran with another version of {parts} than runs now.")
        note += f", with another version of {parts}"
    if trial is None:
        return RunningTrial(recorder.open(plan, origin, note), plan)
    plan = planner.plan(
        request.params, request.teacher, request.seeds, cast(Precision, trial.precision), request.sources
    )
    if trial.state != "complete" or not all(map(dispatcher.has, plan.jobs)):
        trial.origin = origin
        recorder.reopen(trial, plan)
    elif origin == "try" or trial.id != original.id:
        reporter.say(f"That recipe has run already, as trial {trial.name}.")
    return RunningTrial(trial, plan)


def _stored_space(workspace: Workspace, study: Study) -> Space | None:
    """The study's search space, or None if one of its trick files can no longer be loaded."""
    with suppress(InputError):
        return load_study(workspace.root / study.file, TrickLoader(workspace.folder_of(study)).table, study.text).space
    return None
