"""Applying `study try`'s changes to a trial's recipe."""

from dataclasses import replace

from gaic_lab.errors import InputError, suggest
from gaic_lab.execution.options import Reporter
from gaic_lab.lab.inputs import stored_outline
from gaic_lab.lab.requested_trials import TrialRequest
from gaic_lab.spec.changes import changed, moved
from gaic_lab.spec.params import Params, is_switch, show_value
from gaic_lab.spec.recipe import dependent_defaults, idle_because
from gaic_lab.spec.study import Heading
from gaic_lab.store.tables import Study
from gaic_lab.store.workspace import Workspace
from gaic_lab.tricks import TRICKS
from gaic_lab.tricks.source import trick_files


def with_changes(
    workspace: Workspace, study: Study, request: TrialRequest, changes: Params, reporter: Reporter
) -> TrialRequest:
    """The request with `changes`, which has dotted settings and perhaps `seed`."""
    seed = Heading.parse({"name": study.name, "seed": changes.pop("seed", request.seeds[0])}, "").seed
    space, folder = stored_outline(workspace, study).space, workspace.folder_of(study)
    # A path is looked for beside the study file, and then where the user is.
    changes |= moved({k: v for k, v in changes.items() if not (folder / str(v)).exists()}, workspace.root, folder)
    params = changed(request.params, changes, [*space.fixed, *space.dimensions])
    _mention_defaults(request.params, params, changes, reporter)
    files = {key: file for key, _, file in trick_files(space.fixed)}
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


def _mention_defaults(before: Params, after: Params, changes: Params, reporter: Reporter) -> None:
    """Where a change moves other settings' defaults, say which of them follow and which keep the user's values."""
    old, new = dependent_defaults(before), dependent_defaults(after)
    moving = [key for key in new if old[key] != new[key] and key not in changes and not idle_because(key, after)]
    shown = {key: "all" if new[key] is None else show_value(new[key]) for key in moving}
    if follow := [f"{key} = {shown[key]}" for key in moving if key not in after]:
        reporter.say(f"These defaults follow the change: {', '.join(follow)}.")
    if kept := [key for key in moving if after.get(key, new[key]) != new[key]]:
        values = (f"{key} = {show_value(after[key])} (default {shown[key]})" for key in kept)
        reporter.warn(f"Your own settings stay, and may not suit the change: {', '.join(values)}.")
