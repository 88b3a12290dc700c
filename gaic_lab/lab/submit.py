"""Writing a submission, and logging it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

from sqlalchemy import select

from gaic_lab.analysis.blend import Method
from gaic_lab.analysis.predictions import test_probabilities
from gaic_lab.analysis.selection import Selection, can_submit, choose
from gaic_lab.analysis.submission_log import made_of, submission_record
from gaic_lab.errors import InputError
from gaic_lab.execution.options import Options
from gaic_lab.files import written_whole
from gaic_lab.hashing import digest
from gaic_lab.lab.browse import TrialName
from gaic_lab.store.outputs import check_output
from gaic_lab.store.queries import Leaderboard, find_trial, leaderboard
from gaic_lab.store.tables import Submission
from gaic_lab.store.workspace import Workspace

__all__ = ["Method", "Submitted", "can_submit", "submit"]


@dataclass(frozen=True)
class Submitted:
    """A submission that has been written, and what it was made of."""

    board: Leaderboard
    selection: Selection
    submission: Submission

    def record(self) -> dict[str, Any]:
        return submission_record(self.submission) | {"best_single": self.selection.single_score}

    def summary(self) -> list[str]:
        """What to tell the user: what was written, and how it scored."""
        written, selection, label = self.submission, self.selection, self.board.metric.label
        threshold = "" if written.threshold is None else f", as 0/1 at a threshold of {written.threshold:.4f}"
        single = f"{label} {selection.single_score:.5f}"
        scored = f"Cross-validated {single}."
        if selection.blend:
            name = self.board.name_of(selection.best_single)
            scored = f"Cross-fitted {label} {selection.score:.5f}; the best single trial, {name}, has {single}."
        return [f"Wrote {written.file}: {written.rows:,} rows from {made_of(written)}{threshold}.", scored]


def submit(
    workspace: Workspace,
    study: str,
    trials: Sequence[TrialName],
    options: Options,
    *,
    blend: Method | None = None,
    across: bool = False,
    test: Path | None = None,
    sample: Path | None = None,
    out: Path | None = None,
    zipped: bool = False,
) -> Submitted:
    """Submit the best of `trials` (by default, of all the study's), or their `blend`.

    Given a `test` file, and perhaps its `sample` submission, the stored models score that instead of the study's own.
    """
    if sample and not test:
        raise InputError("--sample-submission goes with --test; the study's own is data.sample_submission")
    board = leaderboard(workspace, study, across=across)
    named = [find_trial(workspace, board.study, name) for name in trials]
    if test is None:
        selection = choose(workspace, board, named, blend)
        layout = workspace.artifacts.submission_format(board.study.format_key or "")
        predictions = [test_probabilities(workspace.artifacts, trial) for trial, _ in selection.members]
    else:
        from gaic_lab.lab import late  # Only this imports torch.

        pairs, layout = late.read_late(workspace, board.study, test, sample)
        usable = late.has_models(workspace, options.reporter)
        selection = choose(workspace, board, named, blend, late=True, usable=usable)
        predictions = late.score_late(workspace, [trial for trial, _ in selection.members], pairs, options)

    answers = selection.answers(predictions)
    content = digest(layout.key, answers)
    kind = f"blend-{selection.blend.method}" if selection.blend else f"trial-{selection.members[0][0].name}"
    path = out or workspace.submissions / f"{board.study.name}-{kind}-{content[:6]}.csv"
    archive = path.with_suffix(".zip") if zipped or path.suffix == ".zip" else None
    path = path.with_suffix(".csv") if path == archive else path
    for target in filter(None, (path, archive)):
        check_output(workspace, target, *filter(None, [test]))
    layout.write(path, answers)
    if archive:
        with written_whole(archive) as scratch, ZipFile(scratch, "w", ZIP_DEFLATED) as file:
            file.write(path, path.name)
    return Submitted(board, selection, _log(workspace, selection, archive or path, content, len(answers), test))


def _log(
    workspace: Workspace, selection: Selection, path: Path, content: str, rows: int, test: Path | None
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
                    late_test=test and workspace.shorten(test),
                    method=selection.blend.method if selection.blend else "trial",
                    members=members,
                    split_key=study.data.split_key,
                    metric_name=study.metric_name,
                    score=selection.score,
                    threshold=selection.threshold,
                    written=datetime.now(),
                )
            )
        return session.scalars(select(Submission).filter_by(**identity).limit(1)).one()
