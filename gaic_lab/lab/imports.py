"""Taking in a teammate's predictions as a trial."""

from datetime import datetime
from pathlib import Path

import numpy as np

from gaic_lab.analysis.predictions import OutOfFold
from gaic_lab.arrays import Floats, LogOdds
from gaic_lab.data.columns import plain_name
from gaic_lab.data.dataset import Split
from gaic_lab.data.folds import NEVER_VALIDATED
from gaic_lab.data.result import Result
from gaic_lab.data.submission_format import SubmissionFormat, read_answers
from gaic_lab.data.table import TextTable, read_table
from gaic_lab.errors import InputError
from gaic_lab.hashing import digest
from gaic_lab.store.edits import next_number
from gaic_lab.store.queries import find_trial, load_trials
from gaic_lab.store.tables import FoldResult, Study, Trial
from gaic_lab.store.workspace import Workspace
from gaic_lab.tasks.binary import auc

_EPSILON = 1e-15


def import_trial(workspace: Workspace, study: Study, oof: Path, test: Path | None, note: str = "") -> Trial:
    """`oof` is in the form that `study export` writes, and `test` in that of a submission."""
    if bool(test) != bool(study.format_key):
        need = "has a test file, so give its predictions too, with --test" if study.format_key else "has no test file"
        raise InputError(f"the study {study.name!r} {need}")
    artifacts = workspace.artifacts
    split = artifacts.split(study.data_key)
    valid = _read_out_of_fold(oof, split)
    scores = _log_odds(_read_test(test, artifacts.submission_format(study.format_key or "")) if test else np.empty(0))
    identity = digest(study.data_key, valid, scores)

    cells = []
    for fold, rows in split.rows.items():
        result = Result(_log_odds(valid[rows])[None], scores)
        artifacts.save_result(job := digest(identity, fold), result)
        value = auc(split.labels[rows], result.valid)
        cells.append(FoldResult(fold=fold, seed=0, job=job, auc=value, aucs=[value], losses=[], report={}, seconds=0))
    trial = Trial(study_id=study.id, data_key=study.data_key, state="complete", origin="import", identity=identity)
    trial.params, trial.seeds, trial.precision, trial.fold_results = {}, [0], "", cells
    trial.jobs, trial.note, trial.finished = {cell.job: "fold" for cell in cells}, note or oof.name, datetime.now()
    trial.scores = OutOfFold.load(artifacts, trial, split).all_scores()

    with workspace.running(study.name):
        if same := load_trials(workspace, Trial.study_id == study.id, Trial.identity == identity):
            return find_trial(workspace, study, same[0].number)
        with workspace.session() as session:
            trial.number = next_number(session, study)
            session.add(trial)
    return find_trial(workspace, study, trial.number)


def _log_odds(probabilities: Floats) -> LogOdds:
    inside = probabilities.clip(_EPSILON, 1 - _EPSILON)
    return (np.log(inside) - np.log1p(-inside)).astype(np.float32)


def _numbers(table: TextTable, start: int, cells: list[str], what: str) -> Floats:
    """NaN for an empty cell."""
    numbers = np.empty(len(cells))
    for n, cell in enumerate(cells):
        try:
            numbers[n] = float(cell.replace(",", ".").strip() or "nan")
        except ValueError:
            raise table.fault(start + n, f"the {what} {cell[:40]!r} is not a number") from None
    return numbers


def _check_probabilities(table: TextTable, start: int, values: Floats, needed: np.ndarray | bool = True) -> None:
    if len(bad := np.flatnonzero(needed & ~((values >= 0) & (values <= 1)))):
        raise table.fault(start + int(bad[0]), "the prediction should be a probability, from 0 to 1")


def _read_out_of_fold(path: Path, split: Split) -> Floats:
    table = read_table(path)
    names = [plain_name(name) for name in table.rows[0]]
    rows, count = table.rows[1:], len(split.labels)
    if not {"fold", "prediction"} <= set(names):
        raise InputError(f"{path}: needs the columns fold and prediction, as `gaic-lab study export` writes them")
    if len(rows) != count:
        raise InputError(f"{path}: {len(rows):,} rows, but the train file has {count:,}")
    for n, row in enumerate(rows, 1):
        if len(row) != len(names):
            raise table.fault(n, f"{len(row)} column(s) where the file has {len(names)}")
    wanted = [name for name in ("row", "fold", "label", "prediction") if name in names]
    columns = {name: _numbers(table, 1, [row[names.index(name)] for row in rows], name) for name in wanted}

    numbers = columns.get("row", np.arange(count))
    if not np.array_equal(np.sort(numbers), np.arange(count)):
        raise InputError(f"{path}: the row column should hold each number from 0 to {count - 1} once")
    order = numbers.astype(np.int64)
    validated = split.folds[order] != NEVER_VALIDATED
    for name, ours in (("label", split.labels[order]), ("fold", split.folds[order])):
        if name in columns and len(bad := np.flatnonzero((columns[name] != ours) & validated)):
            raise table.fault(1 + int(bad[0]), f"the study has {name} {ours[bad[0]]} here; train on the study's folds")
    _check_probabilities(table, 1, columns["prediction"], validated)
    return columns["prediction"][np.argsort(order)]


def _read_test(path: Path, submission_format: SubmissionFormat) -> Floats:
    """In the test file's order."""
    answers = read_answers(path)
    lines = answers.order(submission_format.ids, len(submission_format.order))
    values = _numbers(answers.table, answers.start, answers.values, "prediction")
    _check_probabilities(answers.table, answers.start, values)
    return values[np.argsort(submission_format.order[lines] if answers.ids else lines)]
