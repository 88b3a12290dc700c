"""Looking through a workspace, and its small edits. It imports no numpy, so that listings start quickly."""

from typing import Any

from gaic_lab.analysis.submission_log import agreement, made_of, submission_record
from gaic_lab.store import edits, queries
from gaic_lab.store.live import running_studies
from gaic_lab.store.queries import (
    NO_STUDIES,
    Leaderboard,
    find_study,
    in_detail,
    last_change,
    leaderboard,
    studies,
    study_records,
    trial_detail,
    trial_record,
)
from gaic_lab.store.sources import trick_sources
from gaic_lab.store.tables import Submission, Trial
from gaic_lab.store.tracked import Curves, has_lost_its_script, read_curves
from gaic_lab.store.workspace import Workspace

__all__ = [
    "NO_STUDIES",
    "Curves",
    "Leaderboard",
    "TrialName",
    "agreement",
    "describe_trial",
    "find_study",
    "find_trial",
    "has_lost_its_script",
    "in_detail",
    "last_change",
    "leaderboard",
    "made_of",
    "read_curves",
    "record_public_score",
    "running_studies",
    "studies",
    "study_records",
    "submission_record",
    "submissions",
    "trial_record",
    "unpin",
    "write_note",
]

TrialName = int | str | None
"""A trial's number, a reference's name such as `"lexical"`, `"other-study:7"`, or None for the best."""


def find_trial(workspace: Workspace, study: str | None, trial: TrialName) -> Trial:
    """The trial that a study's name and a trial's name stand for, with its folds and its log."""
    return queries.find_trial(workspace, find_study(workspace, study), trial)


def describe_trial(workspace: Workspace, trial: Trial) -> dict[str, Any]:
    """All that is stored about a trial, the source of the user's tricks included."""
    from gaic_lab.analysis.predictions import scores_by_epoch

    facts: dict[str, Any] = (
        trial_detail(trial) | {"curves": read_curves(workspace, trial)} | {"sources": trick_sources(workspace, trial)}
    )
    for fold, scores in zip(facts["folds"], scores_by_epoch(workspace, trial, trial.study.metric), strict=True):
        fold |= {"score": scores[-1] if scores else None, "scores": scores}
    return facts


def write_note(workspace: Workspace, study: str, trial: TrialName, text: str) -> None:
    """Keep a note with a trial, in place of any that it has."""
    edits.set_note(workspace, find_trial(workspace, study, trial), text)


def unpin(workspace: Workspace, study: str, trial: TrialName) -> Trial:
    """Let a trial's models be dropped like any other's."""
    found = find_trial(workspace, study, trial)
    edits.set_pinned(workspace, found, False)
    return found


def submissions(workspace: Workspace, study: str | None = None, *, across: bool = False) -> list[Submission]:
    """The log, oldest first: a study's, that of all studies with its folds and metric, or the whole of it."""
    if study is None:
        return queries.submissions(workspace)
    found = find_study(workspace, study)
    if not across:
        return queries.submissions(workspace, found)
    contest = found.data.split_key, found.metric_name
    return [one for one in queries.submissions(workspace) if (one.split_key, one.metric_name) == contest]


def record_public_score(workspace: Workspace, submission: str | int, score: float) -> Submission:
    """Record what the contest gave a submission, which is named by its number, its file or `last`."""
    return edits.set_public_score(workspace, submission, score)
