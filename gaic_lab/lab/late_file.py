"""Reading a late test file, and scoring the answers to it if it has labels."""

import numpy as np

from gaic_lab.arrays import Floats, Ints
from gaic_lab.data.header import Hints
from gaic_lab.data.labelled import parse_labels
from gaic_lab.data.pairs import Pairs
from gaic_lab.data.sides import PairReader
from gaic_lab.data.study_files import LateFile, StudyReader
from gaic_lab.data.submission_format import SubmissionFormat, plain_format
from gaic_lab.errors import InputError
from gaic_lab.execution.options import Reporter
from gaic_lab.lab.freshness import StudyNow
from gaic_lab.spec.settings import ReadingSettings
from gaic_lab.store.tables import Study
from gaic_lab.store.workspace import Workspace
from gaic_lab.tasks.choice import Wanted


def read_late(workspace: Workspace, study: Study, late: LateFile, reporter: Reporter) -> tuple[Pairs, SubmissionFormat]:
    """The file's pairs, read as the study's own were, and the format of their submission."""
    now = StudyNow(workspace, study)
    now.require(["train"], reporter)
    given = {"test_header": late.header, "encoding": late.encoding}
    reading = ReadingSettings.parse({name: value for name, value in given.items() if value is not None}, "data")
    # What the study says about its own test file's header says nothing about another file.
    is_own = late.path.resolve() == (now.file.folder / (now.file.data.test or "")).resolve()
    settings = ({} if is_own else {"test_header": None}) | reading.model_dump(exclude_unset=True)
    data = now.file.data.model_copy(update=settings)
    reader, task = StudyReader(data, now.file.folder, now.file.search.metric), study.task
    if late.sample:
        test, layout = reader.test(late.path, now.train_sample, task, study.metric, reader.sample(late.sample, task))
    elif change := now.changed_input("sample_submission"):
        raise InputError(f"{change} has changed since the study ran; name this file's sample with --sample-submission")
    else:
        usual = now.submission_format if study.format_key else None
        binds = usual is not None and data.sample_submission is not None
        test = reader.unlabelled(late.path, now.train_sample, None, len(usual.ids) if usual and binds else 0)
        alike = usual.for_late_file(test) if usual and (binds or usual.ids) else None
        if binds and alike is None:
            fault = "the study's sample submission has ids, but this file has none; give --sample-submission"
            raise InputError(f"{late.path}: {fault}")
        layout = alike or plain_format(test, task, study.metric)
    reporter.say(f"Read {late.path.name}: {test.describe()}.")
    return test, layout


def score_if_labelled(
    workspace: Workspace, study: Study, late: LateFile, test: Pairs, answers: Floats | Ints
) -> tuple[float, int] | None:
    """The score of the answers to a late file, with the number of its rows that have a label; None if it has none."""
    file, task = StudyNow(workspace, study).file, study.task
    given = {"encoding": late.encoding or file.data.encoding, "header": bool(test.header)}
    known = file.data.columns.model_copy(update={"a": test.columns["a"], "b": test.columns["b"], "id": None})
    reader = PairReader(file.data.model_copy(update=given | {"columns": known, "fold_column": None}), file.folder)
    hints = Hints(study.data.report["columns"], is_graded=not task.words, optional=("group", "weight"))
    try:
        pairs = reader.read(late.path, True, hints)
        values = parse_labels(task, pairs, Wanted(missing=file.data.missing))
    except InputError:  # A contest's test file has no labels, or mere placeholders.
        return None
    has_label = ~np.isnan(values)
    labels = task.as_labels(values[has_label])
    if (pairs.a, pairs.b) != (test.a, test.b) or len(labels) < 2 or not np.ptp(task.strata(labels)):
        return None
    return task.score(study.metric, labels, answers[has_label]), len(labels)
