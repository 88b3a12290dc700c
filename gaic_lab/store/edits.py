"""The small changes that people make by hand: notes, public scores and deletions."""

import math

from sqlalchemy import delete, func, select, update
from sqlalchemy.orm import Session

from gaic_lab.errors import InputError
from gaic_lab.store.queries import submissions
from gaic_lab.store.tables import LEXICAL, Study, Submission, Trial
from gaic_lab.store.workspace import Workspace


def next_number(session: Session, study: Study) -> int:
    """For a new trial. The caller holds the study's lock."""
    return (
        session.scalars(select(func.coalesce(func.max(Trial.number), LEXICAL)).filter_by(study_id=study.id)).one() + 1
    )


def set_note(workspace: Workspace, trial: Trial, note: str) -> None:
    with workspace.session() as session:
        session.execute(update(Trial).filter_by(id=trial.id).values(note=note))


def set_public_score(workspace: Workspace, name: str | int, score: float) -> Submission:
    """`name` is the submission's number in the log, its file, or `last` for the one written last."""
    if not math.isfinite(score):
        raise InputError(f"the score {score} is not a finite number")
    file = (workspace.root / str(name)).with_suffix("") if str(name).strip("./") else None
    for submission in sorted(submissions(workspace), key=lambda each: (each.written, each.id), reverse=True):
        own = (workspace.root / submission.file).with_suffix("")
        if str(name) in ("last", str(submission.id)) or (file and own in (file, workspace.submissions / file.name)):
            with workspace.session() as session:
                session.execute(update(Submission).filter_by(id=submission.id).values(public=score))
            submission.public = score
            return submission
    raise InputError(f"no submission {name!r} is in the log; see `gaic-lab submissions`")


def delete_study(workspace: Workspace, study: Study) -> None:
    """Its trials and its log of submissions go with it. Files stay, until `gc`."""
    with workspace.session() as session:
        session.execute(delete(Study).filter_by(id=study.id))


def set_pinned(workspace: Workspace, trial: Trial, pinned: bool) -> None:
    with workspace.session() as session:
        session.execute(update(Trial).filter_by(id=trial.id).values(pinned=pinned))
