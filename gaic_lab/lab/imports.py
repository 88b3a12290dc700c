"""Taking in predictions that were made elsewhere."""

from datetime import datetime
from pathlib import Path

import numpy as np

from gaic_lab.analysis.predictions import OutOfFold, fold_record, late_key
from gaic_lab.analysis.sense import are_constant, doubt_about_import
from gaic_lab.data.dataset import test_key
from gaic_lab.data.prediction_arrays import as_predictions
from gaic_lab.data.prediction_files import read_out_of_fold, read_test_predictions
from gaic_lab.data.result import Result
from gaic_lab.data.study_files import LateFile
from gaic_lab.errors import InputError
from gaic_lab.execution.options import Reporter
from gaic_lab.hashing import digest
from gaic_lab.lab.browse import TrialName
from gaic_lab.lab.freshness import SUBMITTED_INPUTS, StudyNow
from gaic_lab.lab.late_file import read_late
from gaic_lab.lab.study_rows import open_study
from gaic_lab.store.edits import next_number, set_note
from gaic_lab.store.queries import find_study, find_trial, leaderboard, load_trials
from gaic_lab.store.tables import Trial
from gaic_lab.store.workspace import Workspace


def import_trial(
    workspace: Workspace, name: str, oof: Path, test: Path | None, reporter: Reporter, note: str = ""
) -> Trial:
    """Add predictions as a trial. `oof` is in the form that `study export` writes, and `test` is a submission."""
    study = open_study(workspace, name, reporter, inputs=())
    if bool(test) != bool(study.format_key):
        need = "has a test file, so give its predictions too, with --test" if study.format_key else "has no test file"
        raise InputError(f"the study {study.name!r} {need}")
    now = StudyNow(workspace, study)
    now.require(SUBMITTED_INPUTS, reporter)
    artifacts, encoding, task = workspace.artifacts, now.file.data.encoding, study.task
    split = artifacts.split(study.data_key).only(study.folds)
    valid = read_out_of_fold(oof, split, encoding)
    predictions = np.empty((0, *task.shape))
    if test:
        predictions = read_test_predictions(test, now.submission_format, task, encoding)
        if are_constant(predictions):
            raise InputError(f"{test}: every prediction is the same; is it the sample submission?")

    outputs = task.link.inverse(predictions)
    identity = digest(study.data_key, valid, outputs)
    results = []
    for fold, rows in split.rows.items():
        result = Result(task.link.inverse(valid[rows])[None], outputs)
        artifacts.save_result(job := digest(identity, fold), result)
        results.append(fold_record(split, fold, 0, job, result))
    trial = Trial(study_id=study.id, data_key=study.data_key, state="complete", origin="import", identity=identity)
    trial.params, trial.seeds, trial.precision, trial.fold_results = {}, [0], "", results
    trial.jobs, trial.note, trial.finished = {one.job: "fold" for one in results}, note or oof.name, datetime.now()
    OutOfFold.load(artifacts, trial, split).write_scores(trial)
    with workspace.running(study.name):
        if same := load_trials(workspace, Trial.study_id == study.id, Trial.identity == identity):
            trial = same[0]
        else:
            with workspace.session() as session:
                trial.number = next_number(session, study)
                session.add(trial)
    trial = find_trial(workspace, study, trial.number)
    note_any_doubt(workspace, trial, reporter)
    return trial


def note_any_doubt(workspace: Workspace, trial: Trial, reporter: Reporter) -> None:
    """Say so, and note it, if an external trial's score may not hold. It is loaded in detail."""
    if doubt := doubt_about_import(workspace, leaderboard(workspace, trial.study.name), trial):
        own = trial.note.partition("doubtful: ")[0].removesuffix("; ")
        set_note(workspace, trial, "; ".join(filter(None, (own, f"doubtful: {doubt}"))))
        reporter.warn(f"Trial {trial.name} will be submitted or blended only if you name it: {doubt}.")


def give_late_predictions(
    workspace: Workspace, name: str, trial: TrialName, late: LateFile, given: Path | object, reporter: Reporter
) -> Trial:
    """Give an imported or tracked trial its predictions for a late test file: a submission's path, or an array."""
    found = find_trial(workspace, study := find_study(workspace, name), str(trial))
    if not found.is_external:
        raise InputError(f"trial {found.name} was trained here, so `submit --test` scores a late file by itself")
    (pairs, layout), task = read_late(workspace, study, late, reporter), study.task
    if isinstance(given, Path):
        predictions = read_test_predictions(given, layout, task, StudyNow(workspace, study).file.data.encoding)
    else:
        predictions = as_predictions(given, len(pairs), task)
    if are_constant(predictions):
        raise InputError("every prediction is the same; are they the sample submission's?")
    key = late_key(found, test_key(pairs))
    workspace.artifacts.save_result(key, Result(test=task.link.inverse(predictions)))
    found.jobs = found.jobs | {key: "late"}
    with workspace.session() as session:
        session.add(found)
    return found
