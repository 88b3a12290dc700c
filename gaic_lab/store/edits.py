"""The small changes that people make by hand: notes, public scores and deletions."""

import math
from collections.abc import Iterable
from itertools import chain
from pathlib import Path

from sqlalchemy import delete, insert, select, update
from sqlalchemy.orm import Session

from gaic_lab.errors import InputError
from gaic_lab.store.queries import submissions
from gaic_lab.store.tables import Disowned, Study, Submission, Trial
from gaic_lab.store.workspace import Workspace
from gaic_lab.tasks.metrics import METRICS


def next_number(session: Session, study: Study) -> int:
    """Take the number for a new trial of the study."""
    count = update(Study).filter_by(id=study.id).values(next_number=Study.next_number + 1)
    return session.scalars(count.returning(Study.next_number)).one() - 1


def disown(session: Session, keys: Iterable[str]) -> None:
    """Let `gc` delete the artifacts under these keys, once nothing else names them."""
    if rows := [{"key": key} for key in set(keys)]:
        session.execute(insert(Disowned).prefix_with("OR IGNORE"), rows)


def set_note(workspace: Workspace, trial: Trial, note: str) -> None:
    with workspace.session() as session:
        session.execute(update(Trial).filter_by(id=trial.id).values(note=note))


def set_public_score(workspace: Workspace, name: str | int, score: float) -> Submission:
    """Record a public score. `name` is the submission's number in the log, its file, or `last`."""
    submission = _find_submission(workspace, str(name))
    metric = METRICS[submission.metric_name]
    if not (math.isfinite(score) and metric.lowest <= score <= metric.highest):
        hint = f"; for {score:g} %, give {score / 100:g}" if 1 < score <= 100 else ""
        raise InputError(f"{score:g} is not a possible {metric.label}{hint}")
    with workspace.session() as session:
        session.execute(update(Submission).filter_by(id=submission.id).values(public=score))
    submission.public = score
    return submission


def _find_submission(workspace: Workspace, name: str) -> Submission:
    """The latest submission of this name. A file's suffix may be left out, and a zipped file stands for its archive."""
    log = sorted(submissions(workspace), key=lambda each: (each.written, each.id), reverse=True)
    found = [one for one in log if name in ("last", str(one.id))]
    folders = workspace.submissions, workspace.earlier_submissions
    for path in (workspace.root / name, *(folder / Path(name).name for folder in folders)):
        found += [one for one in log if workspace.root / one.file == path]
        found += [one for one in log if (workspace.root / one.file).with_suffix("") == path]
        found += [one for one in log if workspace.root / one.file == path.parent / f"{path.stem}.zip"]
    if not found:
        raise InputError(f"no submission {name!r} is in the log; see `gaic-lab submissions`")
    return found[0]


def delete_study(workspace: Workspace, study: Study) -> None:
    """Delete a study with its trials and its log of submissions. Its artifacts stay until `gc`."""
    with workspace.session() as session:
        owned = session.execute(select(Trial.jobs, Trial.identity).filter_by(study_id=study.id))
        jobs = [[*keys, identity] for keys, identity in owned]
        disown(session, [*chain.from_iterable(jobs), *filter(None, [study.format_key])])
        session.execute(delete(Study).filter_by(id=study.id))


def delete_trial(workspace: Workspace, trial: Trial) -> None:
    """Delete a trial, which is loaded in detail. Its artifacts stay until `gc`."""
    with workspace.session() as session:
        disown(session, [*trial.jobs, trial.identity])
        session.execute(delete(Trial).filter_by(id=trial.id))


def set_pinned(workspace: Workspace, trial: Trial, pinned: bool) -> None:
    with workspace.session() as session:
        session.execute(update(Trial).filter_by(id=trial.id).values(pinned=pinned))
