"""Choosing what to submit: one trial, or a blend."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from statistics import fmean
from typing import get_args

import numpy as np

from gaic_lab.analysis.blend import Blend, Method, fit_blend
from gaic_lab.analysis.predictions import OutOfFold, given_predictions
from gaic_lab.analysis.scoring import fold_scores
from gaic_lab.analysis.sense import are_constant, doubt_about_import, shift
from gaic_lab.arrays import Floats, Ints
from gaic_lab.errors import InputError, suggest
from gaic_lab.store.queries import Leaderboard, common_folds, in_detail
from gaic_lab.store.tables import Study, Trial
from gaic_lab.store.workspace import Workspace


class Answering(Enum):
    """What a selection must have predictions for, where that is not a late test file."""

    OWN_TEST = auto()
    NOTHING = auto()
    """It is only to be scored, shown or shipped."""


@dataclass(frozen=True)
class Selection:
    """What a submission is made of: one trial, or a blend."""

    study: Study
    members: list[tuple[Trial, float]]
    """The trials, each with its weight."""
    blend: Blend | None
    out_of_fold: Floats
    """The weighted mean of the members' predictions for the rows that validate."""
    score: float
    threshold: float | None
    best_single: Trial
    """The best of the candidates, to set beside a blend."""
    single_score: float
    """That trial's score. Beside a blend it is taken, like the blend's, on predictions averaged over the seeds."""
    warnings: list[str]
    """About the trials that are in it, or are left out."""
    better_reference: list[str]
    """A warning, if a reference scores better."""
    candidates: list[Trial]
    """The trials that a blend had to choose from, best first."""
    folds: list[int]
    """The folds that it was judged on."""

    def answers(self, predictions: Sequence[Floats]) -> tuple[Floats, Floats | Ints, list[str]]:
        """The predictions and the answers to submit, given each member's test predictions, and any warnings.

        Predictions that are the same for every row are refused, unless they are the constant reference's.
        """
        task, metric = self.study.task, self.study.metric
        blend = self.blend
        blended = blend.apply(task, metric, predictions) if blend else predictions[0].clip(task.low, task.high)
        answers = task.answers(metric, blended, self.threshold)
        if [trial.origin for trial, _ in self.members] == ["constant"]:
            return blended, answers, ["Every row gets the same answer, from the constant reference."]
        mean = np.average(predictions, axis=0, weights=[weight for _, weight in self.members])
        if are_constant(mean):
            shown = ", ".join(f"{value:.4g}" for value in np.atleast_1d(mean[0]))
            raise InputError(f"every test row would get the prediction {shown}, so nothing was written")
        warnings = [f"Check the test file: {far}."] if (far := shift(task, self.out_of_fold, mean)) else []
        if metric.hard and are_constant(answers.astype(np.float64)):
            warnings.append(f"Every row gets the answer {task.words[answers[0]]}.")
        return blended, answers, warnings


def choose(
    workspace: Workspace,
    board: Leaderboard,
    named: Sequence[Trial],
    method: Method | None,
    *,
    test: Answering | str = Answering.OWN_TEST,
    references: bool = False,
    obstacle: Callable[[Trial], str | None] = lambda trial: None,
) -> Selection:
    """The best of the `named` trials, or of the whole board; given a `method`, their blend.

    The method `best` gives the best trial alone where no blend beats it.
    A `test` that is a text is the key of a late test file, which stored models are to score.
    With `references`, the best of the board may be a reference. A blend of the board leaves out each trial for which
    `obstacle` gives a reason.
    """
    study, metric = board.study, board.metric
    if method not in (None, *get_args(Method)):
        raise InputError(f"{method!r} is no way to blend; {suggest(str(method), get_args(Method))}")
    for trial in named:
        if fault := _unfit(trial, study, test):
            raise InputError(f"trial {board.name_of(trial)} {fault}")
    fit = [trial for trial in board.trials if not _unfit(trial, study, test)]
    if named:
        pool = list({trial.id: trial for trial in named}.values())
    elif method:
        pool = [trial for trial in fit if trial.origin != "constant"]
    else:
        pool = [trial for trial in fit if references or not trial.is_reference]
    pool, folds, warnings = _on_common_folds(board, pool, bool(named))
    if not named and (others := [one for one in board.complete if _unfit(one, study, test)]):
        warnings.append(
            f"{len(others):,} trial(s) ran with another test file, and are left out; `submit --test FILE` uses them."
        )
    pool.sort(key=lambda trial: -metric.sign * (trial.score(metric, folds) or 0))
    candidates = []
    for trial in in_detail(workspace, pool) if method else (in_detail(workspace, [one])[0] for one in pool):
        lack = _lacks_predictions(workspace, trial, test) if trial.is_external else None
        if lack and named:
            raise InputError(f"trial {board.name_of(trial)} cannot be used: {lack}")
        doubt = lack or (doubt_about_import(workspace, board, trial) if trial.is_external else None)
        if doubt and named:
            warnings.append(f"Trial {board.name_of(trial)} may score worse than it seems: {doubt}.")
        if not named and (reason := doubt or (obstacle(trial) if method else None)):
            warnings.append(f"Trial {board.name_of(trial)} is left out: {reason}.")
            continue
        candidates.append(trial)
        if not method:
            break
    if not (candidates if named or references else [trial for trial in candidates if not trial.is_reference]):
        reasons = "".join(f". {warning.removesuffix('.')}" for warning in warnings[:1])
        raise InputError(f"the study {study.name!r} has no complete trial to use; see `gaic-lab leaderboard`{reasons}")

    candidates = candidates if named else _without_repeats(candidates, study)
    whole = workspace.artifacts.split(candidates[0].data_key)
    predictions = [OutOfFold.load(workspace.artifacts, trial, whole).mean for trial in candidates]
    split = whole.only(folds)
    scores = [
        fmean(fold_scores(metric, split, mean, folds)) if method and one.seeds[1:] else one.score(metric, folds) or 0
        for one, mean in zip(candidates, predictions, strict=True)
    ]
    best, single = max(zip(candidates, scores, strict=True), key=lambda pair: metric.sign * pair[1])
    members, blend, out_of_fold, score = [(best, 1.0)], None, predictions[candidates.index(best)], single
    if method:
        unlike = [n for n, trial in enumerate(candidates) if trial.is_reference]
        blend = fit_blend(predictions, split, metric, method, bool(named), unlike)
        if method == "best" and not (blend.fitted.chosen[1:] and metric.sign * (blend.score - single) > 0):
            blend = None
    if blend:
        members = [(candidates[n], float(blend.fitted.weights[n])) for n in blend.fitted.chosen]
        out_of_fold, score = blend.out_of_fold, blend.score
    references_run = [trial for trial in fit if trial.is_reference]
    better = _better_reference(board, references_run, folds, score, best)
    threshold = split.task.threshold(metric, split.labels[split.validates], out_of_fold[split.validates])
    mean = np.average(predictions, axis=0, weights=blend.fitted.weights) if blend else out_of_fold
    mean = mean[split.validates]
    return Selection(study, members, blend, mean, score, threshold, best, single, warnings, better, candidates, folds)


def best_entry(
    workspace: Workspace, board: Leaderboard, *, blends: bool, test: Answering = Answering.OWN_TEST
) -> Selection:
    """The best trial or reference or, if it `blends`, the blend that cross-fitting favours over that."""
    single = choose(workspace, board, [], None, test=test, references=True)
    if not blends or sum(trial.is_whole and trial.origin != "constant" for trial in board.trials) < 2:
        return single
    with suppress(InputError):
        blended = choose(workspace, board, [], "best", test=test, references=True)
        if blended.blend and board.metric.sign * (blended.score - single.score) > 0:
            return blended
    return single


def _without_repeats(trials: list[Trial], study: Study) -> list[Trial]:
    """One of the trials that have the very same jobs, as several studies may: this study's, if it has one."""
    by_jobs: dict[frozenset[str], Trial] = {}
    for trial in trials:
        jobs = frozenset(result.job for result in trial.fold_results)
        if jobs not in by_jobs or trial.study_id == study.id:
            by_jobs[jobs] = trial
    return list(by_jobs.values())


def _on_common_folds(board: Leaderboard, pool: list[Trial], named: bool) -> tuple[list[Trial], list[int], list[str]]:
    """The trials to choose from, the folds to judge them on, and any warning.

    Unless they are `named`, those that have run all the study's folds are preferred, if the leader is among them.
    """
    wanted = board.study.folds
    full = [trial for trial in pool if {*wanted} <= {*trial.folds}]
    leader = next((trial for trial in pool if trial.has_recipe), None)
    takes_full = not named and leader in full
    folds = common_folds(full if takes_full else pool, wanted)
    kept = [trial for trial in pool if {*folds} <= {*trial.folds}]
    names = ", ".join(board.name_of(trial) for trial in pool if trial not in kept)
    lack = f"not run all of the folds {folds}; `gaic-lab study try --from N` adds folds to a trial that ran here"
    if names and named:
        raise InputError(f"trial {names} has {lack}")
    return kept, folds, [f"Trial {names} is left out: it has {lack}."] if names else []


def _better_reference(
    board: Leaderboard, references: list[Trial], folds: list[int], score: float, single: Trial
) -> list[str]:
    """A warning, if a reference scores better than `score` or, having run only some folds, than `single` on those."""
    metric, scores = board.metric, []
    for reference in references:
        if shared := {*folds} & {*reference.folds}:
            ours = score if shared == {*folds} else single.score(metric, shared) or 0
            scores.append((reference.score(metric, shared) or 0, ours, reference.name))
    own, ours, name = max(scores, key=lambda one: metric.sign * (one[0] - one[1]), default=(0, 0, ""))
    if metric.sign * (own - ours) < 1e-9:
        return []
    return [
        f"The {name} reference scores better: {metric.label} {own:.5f} against {ours:.5f}. `--trial {name}` submits it."
    ]


def require_test(study: Study) -> None:
    if study.format_key is None:
        raise InputError(f"the study {study.name!r} has no data.test; give a test file with `submit --test FILE`")


def can_submit(board: Leaderboard) -> bool:
    """Whether the study has a test file, and a trial or a reference with predictions for it."""
    fit = (not _unfit(trial, board.study, Answering.OWN_TEST) for trial in board.trials)
    return board.study.format_key is not None and any(fit)


def _lacks_predictions(workspace: Workspace, trial: Trial, test: Answering | str) -> str | None:
    """Why an external trial cannot answer that test file; None if it can."""
    if test is Answering.NOTHING:
        return None
    wanted = test if isinstance(test, str) else trial.data.test_key
    if not wanted or given_predictions(workspace.artifacts, trial.study.task, trial, wanted) is not None:
        return None
    if test is Answering.OWN_TEST:
        return "its script gave no test predictions for some fold"
    command = f"gaic-lab study import {trial.study.name} --trial {trial.name} --late FILE --test PREDICTIONS"
    return f"it has no models to score a new file with, and no predictions for this one (`{command}`)"


def _unfit(trial: Trial, study: Study, test: Answering | str) -> str | None:
    """Why the trial cannot be submitted for the study, or None if it can."""
    if trial.data.split_key != study.data.split_key:
        return f"ran on different data or folds than the study {study.name!r} has now"
    if not trial.is_whole:
        advice = f"; `gaic-lab study try --from {trial.name}` runs them all" * trial.has_recipe
        return f"is {trial.state}, so it lacks folds{advice}"
    if test is Answering.OWN_TEST and trial.data.test_key != study.data.test_key:
        return "ran with another test file; score this one with `submit --test FILE`"
    return None
