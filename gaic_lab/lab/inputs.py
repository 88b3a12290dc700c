"""A study's input files: reading them, saying what was read, and recording it."""

from contextlib import suppress
from datetime import datetime
from pathlib import Path

from gaic_lab.data.dataset import folds_to_run
from gaic_lab.data.study_files import StudyData, StudyReader
from gaic_lab.data.submission_format import SubmissionFormat
from gaic_lab.errors import InputError
from gaic_lab.execution.options import Reporter
from gaic_lab.hashing import digest
from gaic_lab.spec.params import Params
from gaic_lab.spec.study import StudyOutline, load_outline
from gaic_lab.store.edits import disown
from gaic_lab.store.queries import find_study, studies
from gaic_lab.store.tables import DataVersion, Study
from gaic_lab.store.workspace import Workspace
from gaic_lab.tasks.metrics import Metric
from gaic_lab.tasks.task import Task


def stored_outline(workspace: Workspace, study: Study) -> StudyOutline:
    """The study file as it last ran, whatever has become of it since."""
    return load_outline(workspace.root / study.file, study.text)


def input_digests(workspace: Workspace, paths: list[Path]) -> dict[str, str]:
    """The digest of each of the files that is there, by its stored path."""
    return {workspace.shorten(path): digest(path) for path in paths if path.is_file()}


def earlier_run(workspace: Workspace, file: StudyOutline) -> Study | None:
    """The study of this file's name, if it has run. The name is refused while another file still has it."""
    study = next((study for study in studies(workspace) if study.name == file.heading.name), None)
    if study is None or not (owner := workspace.root / study.file).is_file() or owner.samefile(file.path):
        return study
    with suppress(InputError):
        if load_outline(owner).heading.name != study.name:
            return study
    raise InputError(f"{file.path}: the name {study.name!r} belongs to {study.file}; give this study another `name`")


def read_data(file: StudyOutline, reporter: Reporter) -> StudyData:
    """Read the study's files, and say what was taken from each."""
    data = StudyReader(file.data, file.folder, file.search.metric).load()
    for name, pairs in data.files.items():
        reporter.say(f"Read {Path(name).name}: {pairs.describe()}.")
    rows, task = data.rows, data.rows.task
    if count := len(rows.has_label) - len(rows.labels):
        cells = ", ".join(map(repr, rows.placeholders))
        reporter.say(f"{count:,} row(s) have no label ({cells}), and are used as unlabelled pairs.")
    others = ", ".join(metric.name for metric in task.metrics if metric != data.metric)
    choice = "" if file.search.metric else f"; search.metric can also be {others}"
    reporter.say(f"The task is {task.describe(rows.labels)}. The metric is {data.metric.label}{choice}.")
    check_sample(data.submission_format, task, data.metric, reporter)
    return data


def check_sample(layout: SubmissionFormat | None, task: Task, metric: Metric, reporter: Reporter) -> None:
    """Warn where the sample submission seems to want labels, and the metric submits probabilities."""
    if layout and layout.whole_numbers and task.words and not (metric.hard or layout.has_chances):
        reporter.warn(
            f"The sample submission holds whole numbers, but {metric.label} is submitted as probabilities. "
            "If the contest wants labels, set search.metric to accuracy or f1."
        )


def register_study(
    workspace: Workspace,
    file: StudyOutline,
    data: StudyData,
    digests: dict[str, str],
    teacher: Params,
    study: Study | None,
) -> Study:
    """Store the study as it is about to run. `study` is its earlier row, and `digests` are from before it was read."""
    artifacts, dataset, layout = workspace.artifacts, data.dataset, data.submission_format
    if not artifacts.is_whole("data", dataset.key):
        artifacts.save_dataset(dataset)
    if layout and not artifacts.is_whole("forms", layout.key):
        artifacts.save_format(layout)
    row = DataVersion(key=dataset.key, split_key=dataset.split_key, test_key=dataset.test_key, report=dataset.report)
    with workspace.session() as session:
        # Two studies on the same data may arrive together: take the write lock before looking for its row.
        session.connection().exec_driver_sql("BEGIN IMMEDIATE")
        session.merge(row)
        session.flush()
        disown(session, [study.format_key] if study and study.format_key else [])
        session.merge(
            Study(
                id=study and study.id,
                name=file.heading.name,
                file=workspace.shorten(file.path),
                text=file.text,
                inputs=list(map(workspace.shorten, file.data_paths)),
                input_digests=digests,
                data_key=dataset.key,
                format_key=layout and layout.key,
                folds=folds_to_run(file.data, list(dataset.split.rows)),
                task_record=dataset.split.task.record(),
                metric_name=data.metric.name,
                keep=file.search.keep,
                teacher=teacher,
                last_run=datetime.now(),
            )
        )
    return find_study(workspace, file.heading.name)
