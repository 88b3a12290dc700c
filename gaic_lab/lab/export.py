"""Taking a trial's predictions, recipe or model out of the workspace."""

from pathlib import Path
from typing import Any

from gaic_lab.analysis.predictions import test_probabilities
from gaic_lab.analysis.rows import out_of_fold_columns
from gaic_lab.analysis.selection import choose
from gaic_lab.arrays import Floats
from gaic_lab.errors import InputError
from gaic_lab.execution.options import Options
from gaic_lab.lab.browse import TrialName, find_trial
from gaic_lab.lab.recipe_file import recipe_files
from gaic_lab.records import columns_text
from gaic_lab.store.outputs import write_output
from gaic_lab.store.queries import leaderboard
from gaic_lab.store.workspace import Workspace


def out_of_fold(workspace: Workspace, study: str, trial: TrialName) -> dict[str, list[Any]]:
    """The columns `row`, `fold`, `label` and `prediction`, in the train file's order."""
    return out_of_fold_columns(workspace, find_trial(workspace, study, trial))


def test_predictions(workspace: Workspace, study: str, trial: TrialName) -> Floats:
    """The mean of the trial's folds' probabilities, in the test file's order."""
    named = [] if trial is None else [find_trial(workspace, study, trial)]
    found = choose(workspace, leaderboard(workspace, study), named, None).best_single
    return test_probabilities(workspace.artifacts, found)


def export_trial(
    workspace: Workspace,
    study: str,
    trial: TrialName,
    options: Options,
    *,
    oof: Path | None = None,
    recipe: Path | None = None,
    model: Path | None = None,
    fold: int | None = None,
    pretrained: Path | None = None,
) -> list[Path]:
    """Write whichever of these are given a path, and return the paths written.

    `model` gets the model of one `fold`, by default the first, and `pretrained` the model that the folds start from.
    """
    if not (oof or recipe or model or pretrained):
        raise InputError("say what to export: --oof, --recipe, --model or --pretrained")
    found = find_trial(workspace, study, trial)
    texts = {oof: columns_text(out_of_fold_columns(workspace, found))} if oof else {}
    if recipe:
        files, cautions = recipe_files(workspace, found, recipe)
        texts |= files
        for caution in cautions:
            options.reporter.warn(caution)
    if model or pretrained:
        from gaic_lab.lab.export_models import export_models  # Only this imports torch.

        export_models(workspace, found, model, fold, pretrained, options)
    for path, text in texts.items():
        write_output(workspace, path, text)
    return [*texts, *filter(None, (model, pretrained))]
