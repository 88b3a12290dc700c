"""A study's input files: reading them, and recording what was read."""

from datetime import datetime

from gaic_lab.data.dataset import Dataset, load_dataset
from gaic_lab.data.submission_format import SubmissionFormat, plain_format, sample_format
from gaic_lab.spec.params import Params
from gaic_lab.spec.study import StudyOutline, load_outline
from gaic_lab.store.queries import find_study
from gaic_lab.store.tables import DataVersion, Study
from gaic_lab.store.workspace import Workspace


def read_data(file: StudyOutline) -> tuple[Dataset, SubmissionFormat | None]:
    """The study's data and, if it has a test file, the format of its submission."""
    dataset, test = load_dataset(file.data, file.folder)
    if test is None:
        return dataset, None
    sample = file.data.sample_submission
    return dataset, sample_format(file.folder / sample, test, file.data.encoding) if sample else plain_format(test)


def register_study(
    workspace: Workspace,
    file: StudyOutline,
    data: Dataset,
    submission_format: SubmissionFormat | None,
    teacher: Params,
    study: Study | None,
) -> Study:
    """Store the study as it is about to run. `study` is its earlier row, if it has run before."""
    artifacts = workspace.artifacts
    if not artifacts.is_whole("data", data.key):
        artifacts.save_dataset(data)
    if submission_format and not artifacts.is_whole("forms", submission_format.key):
        artifacts.save_format(submission_format)
    names = [*file.data.train, *file.data.unlabelled, file.data.test, file.data.sample_submission]
    row = DataVersion(key=data.key, split_key=data.split_key, test_key=data.test_key, report=data.report)
    with workspace.session() as session:
        # Two studies on the same data may arrive together: take the write lock before looking for its row.
        session.connection().exec_driver_sql("BEGIN IMMEDIATE")
        session.merge(row)
        session.flush()
        session.merge(
            Study(
                id=study and study.id,
                name=file.heading.name,
                file=workspace.shorten(file.path),
                text=file.text,
                inputs=[workspace.shorten(file.folder / name) for name in names if name],
                data_key=data.key,
                format_key=submission_format and submission_format.key,
                metric_name=file.search.metric,
                keep=file.search.keep,
                teacher=teacher,
                last_run=datetime.now(),
            )
        )
    return find_study(workspace, file.heading.name)


def stored_outline(workspace: Workspace, study: Study) -> StudyOutline:
    """The study file as it last ran, whatever has become of it since."""
    return load_outline(workspace.root / study.file, study.text)
