"""Noticing early that a study's first trial will not end in time, as on a busy machine, and how far to shorten it."""

import heapq
import math

from gaic_lab.data.texts import Texts
from gaic_lab.execution.cost import prediction_passes, training_passes
from gaic_lab.execution.dispatcher import Dispatcher
from gaic_lab.execution.plan import Plan
from gaic_lab.jobs.fold import FoldJob
from gaic_lab.search.budget import Budget
from gaic_lab.spec.params import Params, two_digits

EPOCHS = ("pretrain.epochs", "finetune.epochs")
"""The settings that are shortened."""
_LEAST = 0.05
"""A trial with less than this share of its epochs is not worth starting again for."""
_MARGIN = 0.9
_DOUBT = 0.6
"""Folds that are timed only from the pretraining's pace may take as little as this share of that estimate."""


def shorter_epochs(plan: Plan, texts: Texts, dispatcher: Dispatcher, budget: Budget) -> Params | None:
    """The epochs at which the trial would end in time if it began again, or None if it should go on as it is."""
    jobs = [job for job in plan.jobs if isinstance(job, FoldJob)]
    training = training_passes(jobs[0], len(jobs[0].part.train))
    predicting = prediction_passes(jobs[0], texts.test_rows)

    if (start := jobs[0].pretraining) and plan.params[EPOCHS[0]] and (pace := dispatcher.pace(start)):
        every_fold = len(jobs) * pace.seconds / training_passes(start, len(texts.pairs))  # Seconds for a pass in each.
        if pace.seconds_left + _DOUBT * every_fold * (training + predicting) <= budget.left(grace=True):
            return None
        room = _MARGIN * budget.left() - every_fold * predicting
        return _scaled(plan, EPOCHS, room / (pace.seconds + every_fold * training))

    paces = [dispatcher.pace(job) for job in jobs if dispatcher.is_running(job)]
    if not paces or not all(paces):
        return None
    seconds = max(pace.seconds for pace in paces if pace)
    for_test = seconds * predicting / training
    ends = sorted(pace.seconds_left + for_test for pace in paces if pace)
    for _ in range(sum(not dispatcher.has(job) for job in jobs) - len(paces)):
        heapq.heapreplace(ends, ends[0] + seconds + for_test)
    if max(ends) <= budget.left(grace=True):
        return None
    room = _MARGIN * budget.left() / math.ceil(len(jobs) / dispatcher.pool.size) - for_test
    return _scaled(plan, EPOCHS[1:], room / seconds)


def _scaled(plan: Plan, keys: tuple[str, ...], share: float) -> Params | None:
    return {key: two_digits(share * plan.params[key]) for key in keys} if _LEAST <= share < _MARGIN else None
