"""The log of submissions, and how well cross-validation has predicted their public scores."""

import statistics
from collections.abc import Sequence
from typing import Any

from gaic_lab.store.tables import Submission


def is_refit(submission: Submission) -> bool:
    return "refit" in submission.members[0]


def made_of(submission: Submission) -> str:
    """The submission's trial or blend, in words."""
    names = [member["trial"].removeprefix(f"{submission.study.name}:") for member in submission.members]
    refit = ", refitted" * is_refit(submission)
    if submission.method == "trial":
        return f"trial {names[0]}{refit}"
    shares = (f"{name} × {member['weight']:.2f}" for name, member in zip(names, submission.members, strict=True))
    return f"{submission.method} blend of {', '.join(shares)}{refit}"


def submission_record(submission: Submission) -> dict[str, Any]:
    return {
        "submission": submission.id,
        "study": submission.study.name,
        "file": submission.file,
        "rows": submission.rows,
        "method": submission.method,
        "refit": is_refit(submission),
        "members": {member["trial"]: member["weight"] for member in submission.members},
        "metric": submission.metric_name,
        "score": submission.score,
        "public": submission.public,
        "threshold": submission.threshold,
        "late_test": submission.late_test,
        "written": submission.written.isoformat(" ", "seconds"),
    }


def agreement(submissions: Sequence[Submission]) -> str:
    """How well cross-validation has predicted the public scores, in words.

    It covers the scored submissions that share the latest one's folds, metric and test file.
    """

    def contest(submission: Submission) -> tuple[str | None, ...]:
        return submission.split_key, submission.metric_name, submission.late_test

    scored = [submission for submission in submissions if submission.public is not None]
    if not scored:
        return "No public score is recorded yet."
    pairs = [(s.score, s.public or 0) for s in scored if contest(s) == contest(scored[-1])]
    local, public = zip(*pairs, strict=True)
    gap = statistics.fmean(public) - statistics.fmean(local)
    words = f"Over {len(pairs)} scored submission(s), public minus cross-validation is {gap:+.4f}"
    if len(pairs) < 3 or len(set(local)) < 2 or len(set(public)) < 2:
        return f"{words}; a correlation needs three that differ."
    return f"{words}, and the two correlate at {statistics.correlation(local, public):.2f}."
