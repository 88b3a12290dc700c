"""Trials that a person asks for: a changed recipe, an ablation, fresh seeds.

Each runs the source that the original trial recorded for the user's tricks, so that only what was asked for changes.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from gaic_lab.analysis.compare import Comparison, compare
from gaic_lab.errors import InputError, RunError
from gaic_lab.execution.options import Options
from gaic_lab.lab.browse import TrialName
from gaic_lab.lab.requested_trials import TrialRequest, mention_edits, run_requested
from gaic_lab.lab.try_changes import with_changes
from gaic_lab.spec.params import in_effect, is_switch, trick_name
from gaic_lab.store.queries import find_study, find_trial, in_detail, leaderboard, trial_record
from gaic_lab.store.tables import Trial
from gaic_lab.store.workspace import Workspace
from gaic_lab.tricks.source import trick_files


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
    request = with_changes(workspace, study, request, dict(changes), options.reporter)
    mention_edits(workspace, request, options.reporter, "; `--set {key}={file}` runs the file instead")
    (trial,) = run_requested(workspace, study, [request], "try", options)
    if trial.state == "failed":
        raise RunError(f"trial {trial.name} failed: {trial.failure}")
    (first,) = in_detail(workspace, [first])  # The run may have found out its version.
    comparable = first.id != trial.id and first.fold_results and first.data.split_key == trial.data.split_key
    return Attempt(trial, compare(workspace, trial, first, study.metric) if comparable else None)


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
    mention_edits(workspace, whole, options.reporter)
    requests = [
        replace(whole, params=whole.params | {key: False}, note=f"trial {found.name} without {trick_name(key)}")
        for key in switches
    ]
    base, *others = run_requested(workspace, study, [whole, *requests], "ablate", options)
    ran = {trick_name(key): other for key, other in zip(switches, others, strict=True) if other.fold_results}
    return {trick: compare(workspace, base, other, study.metric) for trick, other in ran.items()}


def confirm(workspace: Workspace, name: str, top: int, seeds: int, options: Options) -> list[Rerun]:
    """The best few trials, each with its rerun on seeds that had no part in choosing it."""
    if top < 1 or not 1 <= seeds <= 100:
        raise InputError("confirming needs at least one trial, and from 1 to 100 seeds")
    board = leaderboard(workspace, name)
    chosen = [trial for trial in board.complete if trial.has_recipe and trial.origin != "confirm"]
    for trial in [one for one in chosen[:top] if one.origin == "merge"]:
        if absent := [
            file for _, _, file in trick_files(trial.params) if not (workspace.folder_of(trial.study) / file).is_file()
        ]:
            options.reporter.warn(f"Trial {trial.name} is left out: it was merged without its trick, {absent[0]}.")
            chosen.remove(trial)
    if not chosen:
        raise InputError(f"the study {board.study.name!r} has no complete trial to confirm")
    first = max(seed for trial in chosen for seed in trial.seeds) + 1
    distinct = {repr((in_effect(trial.params), sorted(trial.version.items()))): trial for trial in reversed(chosen)}
    best = in_detail(workspace, sorted(distinct.values(), key=chosen.index)[:top])
    requests = []
    for trial in best:
        request = TrialRequest.repeating(workspace, board.study, trial, f"trial {trial.name} on fresh seeds")
        mention_edits(workspace, request, options.reporter)
        requests.append(replace(request, seeds=list(range(first, first + seeds))))
    return list(map(Rerun, best, run_requested(workspace, board.study, requests, "confirm", options)))
