"""Writing a submission, and logging it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from sqlalchemy import select

from gaic_lab.analysis.blend import Method
from gaic_lab.analysis.predictions import test_predictions
from gaic_lab.analysis.selection import Answering, Selection, choose, require_test
from gaic_lab.analysis.submission_log import is_refit, made_of, submission_record
from gaic_lab.arrays import Floats
from gaic_lab.data.dataset import test_key
from gaic_lab.data.study_files import LateFile
from gaic_lab.data.submission_file import form_for, places, submission_files
from gaic_lab.data.submission_format import SubmissionFormat
from gaic_lab.data.table import Form
from gaic_lab.errors import InputError
from gaic_lab.execution.options import Options, Reporter
from gaic_lab.hashing import digest
from gaic_lab.lab.browse import TrialName
from gaic_lab.lab.freshness import EVERY_INPUT, SUBMITTED_INPUTS, StudyNow
from gaic_lab.lab.inputs import check_sample
from gaic_lab.lab.late_file import read_late, score_if_labelled
from gaic_lab.store.outputs import Outputs
from gaic_lab.store.queries import Leaderboard, find_trial, leaderboard
from gaic_lab.store.tables import Submission
from gaic_lab.store.workspace import Workspace

__all__ = ["Method", "Submitted", "late_file", "submit", "write_submission"]


@dataclass(frozen=True)
class Submitted:
    """A submission that has been written, and what it was made of."""

    board: Leaderboard
    selection: Selection
    submission: Submission
    layout: SubmissionFormat
    on_labels: tuple[float, int] | None = None
    """For a late file that has labels, the score on those and their number."""

    def record(self) -> dict[str, Any]:
        scores = {"best_single": self.selection.single_score, "test_score": self.on_labels and self.on_labels[0]}
        return submission_record(self.submission) | scores

    def summary(self) -> list[str]:
        """What to tell the user: what was written, and how it scored."""
        written, selection, label = self.submission, self.selection, self.board.metric.label
        threshold = "" if written.threshold is None else f", as labels at a threshold of {written.threshold:.4f}"
        single = f"{label} {selection.single_score:.5f}"
        scored = f"Cross-validated {single}."
        if selection.blend:
            name = self.board.name_of(selection.best_single)
            scored = f"Cross-fitted {label} {selection.score:.5f}; the best single trial, {name}, has {single}."
        if is_refit(written):
            scored += " That is the score of the folds' models; a refit has none of its own."
        if self.on_labels:
            scored += f" On the file's own {self.on_labels[1]:,} labels, {label} is {self.on_labels[0]:.5f}."
        if self.layout.has_chances and not self.layout.header:
            threshold += f", as the probabilities of {', '.join(self.board.study.task.words)}"
        return [f"Wrote {written.file}: {written.rows:,} rows from {made_of(written)}{threshold}.", scored]


class MemberPredictions(NamedTuple):
    """Each member's predictions for a test file, and the format of their submission."""

    predictions: list[Floats]
    layout: SubmissionFormat
    late: Path | None = None
    """The file, if it is not the study's own."""
    refit: bool = False


def late_file(
    path: Path | None, sample: Path | None = None, header: bool | None = None, encoding: str | None = None
) -> LateFile | None:
    """The late test file that a command's options describe, if they name one."""
    if path is None and (sample or header is not None or encoding):
        raise InputError(
            "--sample-submission, --test-header and --encoding go with --test; the study's own are under [data]"
        )
    return LateFile(path, sample, header, encoding) if path else None


def submit(
    workspace: Workspace,
    study: str,
    trials: Sequence[TrialName],
    options: Options,
    *,
    blend: Method | None = None,
    across: bool = False,
    late: LateFile | None = None,
    refit: bool = False,
    out: Path | None = None,
    zipped: bool = False,
    force: bool = False,
) -> Submitted:
    """Submit the best of `trials` (by default, of all the study's), or their `blend`.

    Given a `late` file, the stored models score that instead of the study's own test file. With `refit`, the models are
    trained again on every labelled row. `force` lets the submission replace a file that is not ours.
    """
    board, reporter = leaderboard(workspace, study, across=across), options.reporter
    named = [find_trial(workspace, board.study, name) for name in trials]
    outputs = Outputs(workspace, force, [*filter(None, (late.path, late.sample))] if late else [])
    if out:
        outputs.check_place(out)
    if late is None and not refit:
        StudyNow(workspace, board.study).require(SUBMITTED_INPUTS, reporter)
        require_test(board.study)
        selection = choose(workspace, board, named, blend)
        return write_submission(outputs, board, selection, reporter, out=out, zipped=zipped)

    from gaic_lab.lab import late as scoring  # Only these import torch.
    from gaic_lab.lab.models import NeededModels
    from gaic_lab.lab.refit import refit_predictions

    if late:
        pairs, layout = read_late(workspace, board.study, late, reporter)
    else:
        StudyNow(workspace, board.study).require(EVERY_INPUT, reporter)
        require_test(board.study)
    obstacle = NeededModels(workspace, refit=refit).obstacle
    test = test_key(pairs) if late else Answering.OWN_TEST
    selection = choose(workspace, board, named, blend, test=test, obstacle=obstacle)
    layout = layout if late else workspace.artifacts.submission_format(board.study.format_key or "")
    if out:  # A refusal should come before the work.
        form_for(out, layout.form)
        for path in places(out, zipped):
            outputs.check(path)
    members = [trial for trial, _ in selection.members]
    if refit and (reason := next(filter(None, map(obstacle, members)), None)):
        raise InputError(reason)
    if late:
        predictions = scoring.score_late(workspace, members, late.path, pairs, options, refit=refit)
    else:
        predictions = refit_predictions(workspace, members, options)
    scored = MemberPredictions(predictions, layout, late.path if late else None, refit)
    submitted = write_submission(outputs, board, selection, reporter, scored, out=out, zipped=zipped)
    if late is None:
        return submitted
    answers = selection.answers(predictions)[1]
    return replace(submitted, on_labels=score_if_labelled(workspace, board.study, late, pairs, answers))


def write_submission(
    outputs: Outputs,
    board: Leaderboard,
    selection: Selection,
    reporter: Reporter,
    scored: MemberPredictions | None = None,
    *,
    out: Path | None = None,
    zipped: bool = False,
) -> Submitted:
    """Write and log the selection's answers: by default, from its folds' predictions for the study's test file."""
    workspace, task = outputs.workspace, board.study.task
    if scored is None:
        predictions = [test_predictions(workspace.artifacts, task, trial) for trial, _ in selection.members]
        scored = MemberPredictions(predictions, workspace.artifacts.submission_format(board.study.format_key or ""))
    layout, (blended, answers, warnings) = scored.layout, selection.answers(scored.predictions)

    content, usual = digest(layout.lines_key, blended if layout.has_chances else answers), layout.form or Form()
    kind = f"blend-{selection.blend.method}" if selection.blend else f"trial-{selection.members[0][0].name}"
    name = f"{board.study.name}-{kind}{'-refit' * scored.refit}-{content[:6]}{usual.suffix}"
    path = out or workspace.submissions / name
    files = submission_files(path, zipped, layout, layout.columns(task, blended, answers))
    outputs.write(files)
    if layout.form and len(layout.fills) > 1 and (own := form_for(path, usual).kind) != usual.kind:
        warnings.append(f"{path.name} is {own}, as its suffix asks, but the sample submission is {usual.kind}.")
    for warning in (*selection.warnings, *selection.better_reference, *warnings):
        reporter.warn(warning)
    check_sample(layout, task, board.metric, reporter)
    logged = _log(workspace, selection, list(files)[-1], content, len(answers), scored)
    return Submitted(board, selection, logged, layout)


def _log(
    workspace: Workspace, selection: Selection, path: Path, content: str, rows: int, scored: MemberPredictions
) -> Submission:
    """Enter a submission in the log. The same answers in the same place again only renew their date."""
    study = selection.study
    identity: dict[str, Any] = {"study_id": study.id, "file": workspace.shorten(path), "digest": content}
    with workspace.session() as session:
        if logged := session.scalar(select(Submission).filter_by(**identity)):
            logged.written = datetime.now()
        else:
            members = [{"id": one.id, "trial": one.full_name, "weight": weight} for one, weight in selection.members]
            session.add(
                Submission(
                    **identity,
                    rows=rows,
                    late_test=scored.late and workspace.shorten(scored.late),
                    method=selection.blend.method if selection.blend else "trial",
                    members=[member | {"refit": True} for member in members] if scored.refit else members,
                    split_key=study.data.split_key,
                    metric_name=study.metric_name,
                    score=selection.score,
                    threshold=selection.threshold,
                    written=datetime.now(),
                )
            )
        return session.scalars(select(Submission).filter_by(**identity).limit(1)).one()
