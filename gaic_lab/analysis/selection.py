"""Choosing what to submit: one trial, or a blend."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from gaic_lab.analysis.blend import Blend, Method, fit_blend
from gaic_lab.analysis.predictions import OutOfFold
from gaic_lab.analysis.scoring import fold_scores
from gaic_lab.arrays import Floats, Ints
from gaic_lab.data.dataset import Split
from gaic_lab.errors import InputError
from gaic_lab.store.queries import Leaderboard, in_detail, ranked
from gaic_lab.store.tables import Study, Trial
from gaic_lab.store.workspace import Workspace
from gaic_lab.tasks.binary import best_threshold


@dataclass(frozen=True)
class Selection:
    """What a submission is made of: one trial, or a blend."""

    study: Study
    members: list[tuple[Trial, float]]
    """The trials, each with its weight."""
    blend: Blend | None
    score: float
    threshold: float | None
    best_single: Trial
    """The best of the candidates, to set beside a blend."""
    single_score: float
    """That trial's score. Beside a blend it is taken, like the blend's, on predictions averaged over the seeds."""

    def answers(self, predictions: Sequence[Floats]) -> Floats | Ints:
        """What to submit, given each member's test predictions."""
        blended = self.blend.apply(predictions) if self.blend else predictions[0]
        return blended if self.threshold is None else (blended > self.threshold).astype(np.int64)


def choose(
    workspace: Workspace,
    board: Leaderboard,
    named: Sequence[Trial],
    method: Method | None,
    *,
    late: bool = False,
    usable: Callable[[Trial], bool] = lambda trial: True,
) -> Selection:
    """The best of the `named` trials, or of the whole board; given a `method`, their blend.

    A blend of the whole board leaves out the trials that are not `usable`.
    """
    study, metric = board.study, board.metric
    if not late and study.format_key is None:
        raise InputError(f"the study {study.name!r} has no data.test; give a test file with `submit --test FILE`")
    for trial in named:
        if fault := _unfit(trial, study, late):
            raise InputError(f"trial {board.name_of(trial)} {fault}")
    fit = [trial for trial in board.trials if not _unfit(trial, study, late)]
    if not named and not any(trial.state == "complete" for trial in fit):
        raise InputError(f"the study {study.name!r} has no complete trial to submit; see `gaic-lab leaderboard`")
    candidates = ranked({trial.id: trial for trial in named or fit}.values(), metric)
    candidates = in_detail(workspace, candidates if method else candidates[:1])

    candidates = list(filter(usable, candidates)) if method and not named else candidates

    split = workspace.artifacts.split(candidates[0].data_key)
    predictions = [OutOfFold.load(workspace.artifacts, trial, split).mean for trial in candidates]
    scores = [
        fmean(
            fold_scores(metric, split, mean, list(split.rows))
            if method and trial.seeds[1:]
            else trial.fold_scores(metric)
        )
        for trial, mean in zip(candidates, predictions, strict=True)
    ]
    best, score = max(zip(candidates, scores, strict=True), key=lambda pair: metric.sign * pair[1])
    if method is None:
        return Selection(study, [(best, 1.0)], None, score, _threshold(study, split, predictions[0]), best, score)
    blend = fit_blend(predictions, split, metric, method, use_all=bool(named))
    members = [(trial, float(weight)) for trial, weight in zip(candidates, blend.weights, strict=True) if weight]
    return Selection(study, members, blend, blend.score, _threshold(study, split, blend.out_of_fold), best, score)


def can_submit(board: Leaderboard) -> bool:
    return board.study.format_key is not None and any(not _unfit(trial, board.study, False) for trial in board.complete)


def _unfit(trial: Trial, study: Study, late: bool) -> str | None:
    if trial.data.split_key != study.data.split_key:
        return f"ran on different data or folds than the study {study.name!r} has now"
    if not trial.is_whole:
        return f"is {trial.state}, so it lacks folds; `gaic-lab study try --from {trial.name}` runs them all"
    if late:
        return "was imported, so it has no models to score a new file with" if trial.origin == "import" else None
    if trial.data.test_key != study.data.test_key:
        return "ran with another test file; score this one with `submit --test FILE`"
    return None


def _threshold(study: Study, split: Split, predictions: Floats) -> float | None:
    known = ~np.isnan(predictions)
    return best_threshold(study.metric, split.labels[known], predictions[known]) if study.metric.hard else None
