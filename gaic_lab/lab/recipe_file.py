"""A trial as a study file that reproduces it."""

import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Any

import tomli_w

from gaic_lab.errors import InputError
from gaic_lab.jobs.versions import UNRECORDED, base_part, describe_parts, differing_parts, released_version
from gaic_lab.lab.trick_files import edited_tricks
from gaic_lab.model.base_files import BaseFiles
from gaic_lab.spec.changes import moved, relative
from gaic_lab.spec.params import Params, in_effect, nest
from gaic_lab.spec.settings import DATA_FILES, SCRATCH, Tokenising
from gaic_lab.store.sources import aliases, trick_sources
from gaic_lab.store.tables import Trial
from gaic_lab.store.workspace import Workspace
from gaic_lab.tricks.source import trick_files


def recipe_files(workspace: Workspace, trial: Trial, path: Path) -> tuple[dict[Path, str], list[str]]:
    """The texts to write, by path, and the reasons why they may not reproduce the trial, which is loaded in detail.

    The study file goes to `path`. Beside it goes the recorded source of each trick whose own file has changed.
    """
    if not trial.has_recipe:
        raise InputError(f"trial {trial.name} has no recipe")
    study, home, sources = trial.study, workspace.folder_of(trial.study), trick_sources(workspace, trial)
    copies = {name: path.with_name(f"{path.stem}-{name}.py") for _, name, _ in edited_tricks(workspace, trial)}

    def tables(params: Params) -> dict[str, Any]:
        files = {key: copies[name].name for key, name, _ in trick_files(params) if name in copies}
        return nest(moved(in_effect(params), home, path.parent) | files)

    def located(value: Any) -> Any:
        if isinstance(value, dict):
            return value | {"file": located(value["file"])}
        return list(map(located, value)) if isinstance(value, list) else relative(home / value, path.parent)

    stored, recipe = tomllib.loads(study.text), tables(trial.params)
    data = {key: value for key, value in stored["data"].items() if key not in Tokenising.model_fields}
    recipe["data"] = data | {key: located(data[key]) for key in DATA_FILES if key in data} | recipe["data"]
    # A precision that the hardware chose is left to the hardware again.
    precision = "auto" if stored.get("precision", "auto") == "auto" else trial.precision
    heading = {"name": f"{study.name[:50]}-{trial.name}", "seed": trial.seeds[0], "precision": precision}
    search = {"search": {"seeds": len(trial.seeds), "metric": study.metric_name}}
    teacher = {"teacher": tables(trial.teacher)} if trial.teacher else {}

    cautions = _cautions(workspace, trial)
    comments = [f"Trial {trial.name} of the study {study.name}, which ran in {trial.precision}.", *cautions]
    text = "".join(f"# {line}\n" for line in comments) + tomli_w.dumps(heading | recipe | search | teacher)
    return {path: text} | {copy: sources[name] for name, copy in copies.items()}, cautions


def _cautions(workspace: Workspace, trial: Trial) -> list[str]:
    now = released_version()
    for params in filter(None, (trial.params, trial.teacher)):
        files = [params.get(f"model.{name}") for name in ("base", "counts", "corpus")]
        if files[0] != SCRATCH:
            with suppress(InputError):  # A base that is merely absent has not changed.
                base = BaseFiles.locate(workspace.folder_of(trial.study), params["model.base"], *files[1:])
                base.find_folder(offline=True)
                now[base_part(*files)] = aliases(workspace).get(base.key, base.key)
    unknown = [part for part, version in trial.version.items() if version == UNRECORDED]
    cautions = []
    if parts := describe_parts(sorted({*differing_parts([trial.version, now]), *unknown})):
        cautions.append(f"Trial {trial.name} ran with another version of {parts}, so this file's scores may differ.")
    if trial.data_key != trial.study.data_key:
        cautions.append("The data or the folds have changed since it ran, so this file's scores will differ.")
    return cautions
