"""Taking a trial's predictions, recipe or model out of the workspace."""

from pathlib import Path
from typing import Any

from gaic_lab.analysis import predictions
from gaic_lab.analysis.rows import out_of_fold_columns
from gaic_lab.analysis.selection import choose, require_test
from gaic_lab.errors import InputError
from gaic_lab.execution.options import Options, Reporter
from gaic_lab.lab.browse import TrialName, find_trial
from gaic_lab.lab.freshness import StudyNow
from gaic_lab.lab.recipe_file import recipe_files
from gaic_lab.records import columns_text
from gaic_lab.store.outputs import Outputs
from gaic_lab.store.queries import leaderboard
from gaic_lab.store.workspace import Workspace


def out_of_fold(workspace: Workspace, study: str, trial: TrialName, reporter: Reporter) -> dict[str, list[Any]]:
    """The columns `row`, `fold`, `label` and `prediction`, in the train file's order."""
    found = find_trial(workspace, study, trial)
    if found.data.split_key == found.study.data.split_key:
        StudyNow(workspace, found.study).require(["train"], reporter)
    else:
        reporter.warn(f"Trial {found.name} ran on earlier data or folds; these are the rows, labels and folds of then.")
    return out_of_fold_columns(workspace, found)


def test_predictions(workspace: Workspace, study: str, trial: TrialName, reporter: Reporter) -> dict[str, list[Any]]:
    """The columns `row` and `prediction`, the mean of the trial's folds, in the test file's order."""
    board, named = leaderboard(workspace, study), [] if trial is None else [find_trial(workspace, study, trial)]
    StudyNow(workspace, board.study).require(["train", "test"], reporter)
    require_test(board.study)
    task, chosen = board.study.task, choose(workspace, board, named, None).best_single
    mean = predictions.test_predictions(workspace.artifacts, task, chosen)
    return {"row": list(range(len(mean))), **task.show_predictions(mean)}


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
    force: bool = False,
) -> list[Path]:
    """Write whichever of these are given a path, and return the paths written.

    `model` gets the model of one `fold`, by default the first, and `pretrained` the model that the folds start from.
    `force` lets a file replace one that is not ours.
    """
    if not (oof or recipe or model or pretrained):
        raise InputError("say what to export: --oof, --recipe, --model or --pretrained")
    places = [path.resolve() for path in (oof, recipe, model, pretrained) if path]
    if len(set(places)) < len(places):
        raise InputError("give each export a path of its own")
    found, reporter, outputs = find_trial(workspace, study, trial), options.reporter, Outputs(workspace, force)
    texts = {oof: columns_text(out_of_fold(workspace, study, trial, reporter))} if oof else {}
    if not oof and (change := StudyNow(workspace, found.study).change(["train"])):
        reporter.warn(
            f"{change} has changed since trial {found.name} ran; `gaic-lab study run` trains on it as it is now."
        )
    if recipe:
        files, cautions = recipe_files(workspace, found, recipe)
        texts |= files
        for caution in cautions:
            reporter.warn(caution)
    for path, text in texts.items():
        outputs.check(path, text.encode())
    if model or pretrained:
        from gaic_lab.lab.export_models import export_models  # Only this imports torch.

        export_models(workspace, found, model, fold, pretrained, options)
    outputs.write({path: text.encode() for path, text in texts.items()})
    return [*texts, *filter(None, (model, pretrained))]
