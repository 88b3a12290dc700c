"""Taking a trial's predictions, recipe or model out of the workspace."""

from collections.abc import Sequence
from pathlib import Path

from gaic_lab.analysis import predictions
from gaic_lab.analysis.blend import Method
from gaic_lab.analysis.predictions import OutOfFold
from gaic_lab.analysis.rows import out_of_fold_columns
from gaic_lab.analysis.selection import Answering, Selection, choose, require_test
from gaic_lab.errors import InputError
from gaic_lab.execution.options import Options, Reporter
from gaic_lab.lab.browse import TrialName, find_trial
from gaic_lab.lab.freshness import Input, StudyNow
from gaic_lab.lab.recipe_file import recipe_files
from gaic_lab.lab.study_rows import ColumnLists, study_rows
from gaic_lab.records import columns_text
from gaic_lab.store.outputs import Outputs
from gaic_lab.store.queries import find_study, leaderboard
from gaic_lab.store.tables import Trial
from gaic_lab.store.workspace import Workspace


def out_of_fold(
    workspace: Workspace, study: str, trials: Sequence[TrialName], reporter: Reporter, blend: Method | None = None
) -> ColumnLists:
    """The columns `row`, `fold`, `label` and `prediction`, in the train file's order: one trial's, or a `blend`'s."""
    if blend:
        selection = _selection(workspace, study, trials, blend, ["train"], reporter)
        if selection.blend:
            split = workspace.artifacts.split(selection.study.data_key)
            return out_of_fold_columns(OutOfFold(split, selection.folds, {0: selection.blend.out_of_fold}))
        trials = [selection.best_single.full_name]
    found = _one_trial(workspace, study, trials)
    if found.data.split_key == found.study.data.split_key:
        StudyNow(workspace, found.study).require(["train"], reporter)
    else:
        reporter.warn(f"Trial {found.name} ran on earlier data or folds; these are the rows, labels and folds of then.")
    return out_of_fold_columns(OutOfFold.load(workspace.artifacts, found))


def test_predictions(
    workspace: Workspace, study: str, trials: Sequence[TrialName], reporter: Reporter, blend: Method | None = None
) -> ColumnLists:
    """The columns `row` and `prediction`, in the test file's order: the mean of a trial's folds, or a `blend`."""
    require_test(find_study(workspace, study))
    selection = _selection(workspace, study, trials, blend, ["train", "test"], reporter)
    task, metric = selection.study.task, selection.study.metric
    own = [predictions.test_predictions(workspace.artifacts, task, trial) for trial, _ in selection.members]
    mean = selection.blend.apply(task, metric, own) if selection.blend else own[0]
    return {"row": list(range(len(mean))), **task.show_predictions(mean)}


def _one_trial(workspace: Workspace, study: str, trials: Sequence[TrialName]) -> Trial:
    if trials[1:]:
        raise InputError("name one trial, or blend them")
    return find_trial(workspace, study, next(iter(trials), None))


def _selection(
    workspace: Workspace,
    study: str,
    trials: Sequence[TrialName],
    blend: Method | None,
    inputs: list[Input],
    reporter: Reporter,
) -> Selection:
    """What `submit` would take."""
    board, named = leaderboard(workspace, study), [find_trial(workspace, study, name) for name in trials]
    StudyNow(workspace, board.study).require(inputs, reporter)
    return choose(workspace, board, named, blend, test=Answering.OWN_TEST if "test" in inputs else Answering.NOTHING)


def export_trial(
    workspace: Workspace,
    study: str,
    trials: Sequence[TrialName],
    options: Options,
    *,
    blend: Method | None = None,
    folds: Path | None = None,
    test: Path | None = None,
    oof: Path | None = None,
    recipe: Path | None = None,
    model: Path | None = None,
    fold: int | None = None,
    pretrained: Path | None = None,
    force: bool = False,
) -> list[Path]:
    """Write whichever of these are given a path, and return the paths written.

    `folds` gets the labelled rows, which needs no trial. `oof` and `test` get a trial's predictions, or a `blend`'s.
    `model` gets the model of one `fold`, by default the first, and `pretrained` the model that the folds start from.
    `force` lets a file replace one that is not ours.
    """
    places = [path.resolve() for path in (folds, oof, test, recipe, model, pretrained) if path]
    if not places:
        raise InputError("say what to export: --folds, --oof, --test-predictions, --recipe, --model or --pretrained")
    if len(set(places)) < len(places):
        raise InputError("give each export a path of its own")
    if blend and (recipe or model or pretrained):
        raise InputError(
            "of a blend, only --oof and --test-predictions can be exported; `gaic-lab ship` has its models"
        )
    reporter, outputs, tables = options.reporter, Outputs(workspace, force), {}
    if folds:
        rows = study_rows(workspace, study, reporter)
        tables[folds] = {"row": rows.numbers, **rows.train}
    tables |= {oof: out_of_fold(workspace, study, trials, reporter, blend)} if oof else {}
    tables |= {test: test_predictions(workspace, study, trials, reporter, blend)} if test else {}
    texts = {path: columns_text(columns) for path, columns in tables.items()}
    if recipe or model or pretrained:
        found = _one_trial(workspace, study, trials)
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
