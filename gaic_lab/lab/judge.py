"""Judging stored trials: against each other, by their tricks, and row by row."""

from pathlib import Path
from typing import Any

from gaic_lab.analysis import compare as comparing
from gaic_lab.analysis import effects as estimating
from gaic_lab.analysis import rows
from gaic_lab.analysis.compare import Comparison, ties_with_best
from gaic_lab.analysis.curves import ScorePoint, best_so_far, mean_curve
from gaic_lab.analysis.effects import Effects
from gaic_lab.analysis.predictions import scores_by_epoch
from gaic_lab.analysis.rows import picture, worst_pairs
from gaic_lab.execution.options import Reporter
from gaic_lab.lab.browse import TrialName, find_trial
from gaic_lab.records import csv_text
from gaic_lab.store.outputs import Outputs
from gaic_lab.store.queries import find_study, leaderboard
from gaic_lab.store.workspace import Workspace

__all__ = [
    "Comparison",
    "Effects",
    "ScorePoint",
    "best_so_far",
    "compare",
    "effects",
    "mean_curve",
    "picture",
    "scores_by_epoch",
    "suspect_labels",
    "ties_with_best",
    "worst_pairs",
]


def compare(workspace: Workspace, study: str, a: TrialName, b: TrialName) -> Comparison:
    """Trial A minus trial B in the study's metric, with its interval and a verdict."""
    first, second = (find_trial(workspace, study, name) for name in (a, b))
    return comparing.compare(workspace, first, second, find_study(workspace, study).metric)


def effects(workspace: Workspace, study: str, *, across: bool = False) -> Effects:
    """What each trick adds to the score and to the time."""
    return estimating.effects(workspace, leaderboard(workspace, study, across=across))


def suspect_labels(
    workspace: Workspace, study: str, reporter: Reporter, out: Path | None = None, *, force: bool = False
) -> list[dict[str, Any]]:
    """The train rows most likely to be mislabelled, the likeliest first. Given `out`, they are also written there."""
    from gaic_lab.lab.freshness import StudyNow  # `compare` and `effects` start sooner without it.

    board = leaderboard(workspace, study)
    StudyNow(workspace, board.study).require(["train"], reporter)
    found = rows.suspect_labels(workspace, board)
    if out:  # Without the byte-order mark, Excel garbles Chinese.
        Outputs(workspace, force).write({out: csv_text(found).encode("utf-8-sig")})
    return found
