"""A trial as a study file that reproduces it."""

import os
import tomllib
from pathlib import Path
from typing import Any

import tomli_w

from gaic_lab.errors import InputError
from gaic_lab.spec.params import Params, in_effect, nest
from gaic_lab.store.tables import Trial
from gaic_lab.store.workspace import Workspace

_DATA_FILES = ("train", "test", "unlabelled", "sample_submission")
_MODEL_FILES = ("model.base", "model.counts", "model.corpus")


def relative(path: Path, folder: Path) -> str:
    """As a study file in `folder` names `path`."""
    return Path(os.path.relpath(path.resolve(), folder.resolve())).as_posix()


def recipe_text(workspace: Workspace, trial: Trial, folder: Path) -> str:
    """For a file in `folder`. `trial` is loaded in detail."""
    study = trial.study
    if not trial.has_recipe:
        raise InputError(f"trial {trial.name} has no recipe")
    home = (workspace.root / study.file).parent

    def moved(value: Any) -> Any:
        return list(map(moved, value)) if isinstance(value, list) else relative(home / value, folder)

    def tables(params: Params) -> dict[str, Any]:
        named = {key for key in params if key in _MODEL_FILES or key.endswith(".file")}
        paths = {key: moved(params[key]) for key in named if (home / params[key]).exists()}
        return nest(in_effect(params) | paths)

    data = tomllib.loads(study.text)["data"]
    data = {key: value for key, value in data.items() if key not in ("tokens", "max_length", "min_count")}
    recipe = tables(trial.params)
    recipe["data"] = data | {key: moved(data[key]) for key in _DATA_FILES if key in data} | recipe["data"]
    heading = {"name": f"{study.name[:50]}-{trial.name}", "seed": trial.seeds[0], "precision": trial.precision}
    search = {"search": {"seeds": len(trial.seeds), "metric": study.metric_name}}
    teacher = {"teacher": tables(trial.teacher)} if trial.teacher else {}
    comment = f"# Trial {trial.name} of the study {study.name}.\n"
    if trial.data_key != study.data_key:
        comment += "# The data or the folds have changed since it ran, so its scores will differ.\n"
    return comment + tomli_w.dumps(heading | recipe | search | teacher)
