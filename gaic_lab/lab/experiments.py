"""Trials that a person asks for: a changed recipe, an ablation, fresh seeds."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from gaic_lab.errors import InputError
from gaic_lab.execution.options import Options
from gaic_lab.execution.planner import Planner
from gaic_lab.search.context import open_context, replan, stored_planner, workload_of
from gaic_lab.search.coordinator import Coordinator, RunningTrial
from gaic_lab.spec.params import PRETRAIN_TRICKS, TRICKS, Params, in_effect, is_switch, trick_name
from gaic_lab.spec.recipe import PRETRAINED_DEFAULTS, idle_because, rates_for
from gaic_lab.spec.settings import SCRATCH
from gaic_lab.spec.study import Heading
from gaic_lab.store.queries import in_detail, leaderboard, load_trials
from gaic_lab.store.tables import Origin, Study, Trial
from gaic_lab.store.workspace import Workspace


class TrialRequest(NamedTuple):
    params: Params
    teacher: Params | None
    seeds: list[int]
    note: str


def _recipe_of(trial: Trial) -> Params:
    if not trial.has_recipe:
        raise InputError(
            f"trial {trial.name} is {'imported' if trial.origin == 'import' else 'a reference'}: no recipe"
        )
    return dict(trial.params)


def changed(params: Params, changes: Mapping[str, Any]) -> Params:
    """`tricks.fgm = true` is short for its switch, and setting anything else of a trick turns it on."""
    stages = TRICKS, PRETRAIN_TRICKS
    given = {f"{key}.enabled" if key.rpartition(".")[0] in stages else key: value for key, value in changes.items()}
    tables = {key.rpartition(".")[0] for key in given}
    implied = {f"{table}.enabled": True for table in tables if table.rpartition(".")[0] in stages}
    if (given.get("model.base", params["model.base"]) == SCRATCH) != (params["model.base"] == SCRATCH):
        # Sizes and rates that suit a model from scratch would ruin a pretrained one, and the other way round.
        params = {key: value for key, value in params.items() if key not in PRETRAINED_DEFAULTS}
    elif "model.hidden" in given:  # Rates that were left at their defaults follow the new width.
        usual = rates_for(params.get("model.hidden"))
        params = {key: value for key, value in params.items() if usual.get(key) != value}
    params = params | implied | given
    for key in given:
        if reason := idle_because(key, params):
            raise InputError(f"{key} {reason}")
    return params


def try_recipe(
    workspace: Workspace, study: Study, start: Trial, changes: Mapping[str, Any], options: Options, note: str = ""
) -> Trial:
    """`changes` has dotted settings, and perhaps `seed`."""
    changes = dict(changes)
    first = Heading.parse({"name": study.name, "seed": changes.pop("seed", start.seeds[0])}, "").seed
    seeds = list(range(first, first + len(start.seeds)))
    request = TrialRequest(
        changed(_recipe_of(start), changes), start.teacher, seeds, note or f"from trial {start.name}"
    )
    return _run(workspace, study, [request], "try", options)[0]


def ablate(workspace: Workspace, study: Study, trial: Trial, options: Options) -> dict[str, Trial]:
    """By each of the trial's tricks, the trial without it."""
    switches = list(filter(is_switch, in_effect(_recipe_of(trial))))
    if not switches:
        raise InputError(f"trial {trial.name} has no trick to turn off")
    requests = [
        TrialRequest(
            trial.params | {key: False}, trial.teacher, trial.seeds, f"trial {trial.name} without {trick_name(key)}"
        )
        for key in switches
    ]
    return dict(zip(map(trick_name, switches), _run(workspace, study, requests, "ablate", options), strict=True))


def confirm(workspace: Workspace, study: Study, top: int, seeds: int, options: Options) -> list[tuple[Trial, Trial]]:
    """The best few trials, each with its rerun on seeds that had no part in choosing it."""
    if top < 1 or not 1 <= seeds <= 100:
        raise InputError("confirming needs at least one trial, and from 1 to 100 seeds")
    chosen = [
        trial for trial in leaderboard(workspace, study.name).complete if trial.has_recipe and trial.origin != "confirm"
    ]
    if not chosen:
        raise InputError(f"the study {study.name!r} has no complete trial to confirm")
    first = max(seed for trial in chosen for seed in trial.seeds) + 1
    distinct = {repr(in_effect(trial.params)): trial for trial in reversed(chosen)}
    best = in_detail(workspace, sorted(distinct.values(), key=chosen.index)[:top])
    fresh = list(range(first, first + seeds))
    requests = [
        TrialRequest(trial.params, trial.teacher, fresh, f"trial {trial.name} on fresh seeds") for trial in best
    ]
    return list(zip(best, _run(workspace, study, requests, "confirm", options), strict=True))


def _run(
    workspace: Workspace, study: Study, requests: Sequence[TrialRequest], origin: Origin, options: Options
) -> list[Trial]:
    """Unpruned. A recipe that the study already has is that trial, finished if it was not."""
    with workspace.running(study.name):
        planner: Planner = stored_planner(workspace, study, study.data_key)
        recipes = [planner.recipe(request.params) for request in requests]
        for recipe in recipes:
            planner.check(recipe)
        load = workload_of(planner, recipes, len(requests), len(requests[0].seeds))
        with open_context(workspace, study, planner, options, load) as context:
            trials, in_progress = [], []
            for request in requests:
                plan = planner.plan(request.params, request.teacher or study.teacher, request.seeds, context.precision)
                same = (Trial.study_id == study.id) & (Trial.data_key == study.data_key)
                found = load_trials(workspace, same, Trial.identity == plan.identity, detail=True)
                trials.append(trial := found[0] if found else context.recorder.open(plan, origin, request.note))
                if (
                    found
                    and trial.state == "complete"
                    and all(map(context.dispatcher.has, replan(planner, trial).jobs))
                ):
                    options.reporter.say(f"That recipe has run already, as trial {trial.name}.")
                    continue
                if found:
                    trial.origin, plan = origin, replan(planner, trial)
                    context.recorder.reopen(trial, plan)
                in_progress.append(RunningTrial(trial, plan))
            starts = {
                key for running in in_progress for key, role in running.plan.roles.items() if role == "pretraining"
            }
            context.dispatcher.lone_pretraining = len(starts) == 1
            Coordinator(context, in_progress, len(in_progress)).run()
    return in_detail(workspace, trials)
