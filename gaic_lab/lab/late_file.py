"""Reading a late test file, and scoring the answers to it if it has labels."""

from gaic_lab.data.pairs import Pairs
from gaic_lab.data.study_files import LateFile, StudyReader
from gaic_lab.data.submission_format import SubmissionFormat, plain_format
from gaic_lab.errors import InputError
from gaic_lab.execution.options import Reporter
from gaic_lab.lab.freshness import StudyNow
from gaic_lab.spec.settings import ReadingSettings
from gaic_lab.store.tables import Study
from gaic_lab.store.workspace import Workspace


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
