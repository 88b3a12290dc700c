"""Noticing early that a study's first trial will not end in time, as on a busy machine, and how far to shorten it."""

import heapq
import math

from gaic_lab.execution.cost import prediction_share
from gaic_lab.execution.dispatcher import Dispatcher
from gaic_lab.execution.plan import Plan
from gaic_lab.jobs.fold import FoldJob
from gaic_lab.search.budget import Budget
from gaic_lab.spec.params import Params

_LATEST_PRETRAINING, _USUAL_PRETRAINING = 0.4, 0.55
"""Pretraining is shortened if it would leave the folds less than the first share of the time, to leave the second."""
_LEAST = 0.05
"""A trial with less than this share of its epochs is not worth starting again for."""
_MARGIN = 0.9


def shorter_epochs(plan: Plan, test_rows: int, dispatcher: Dispatcher, budget: Budget) -> Params | None:
    """The epochs at which the trial would end in time if it began again, or None if it should go on as it is."""
    jobs = [job for job in plan.jobs if isinstance(job, FoldJob)]
    if (start := jobs[0].pretraining) and (pace := dispatcher.pace(start)):
        if budget.left() - pace.seconds_left > _LATEST_PRETRAINING * budget.seconds:
            return None
        return _scaled(plan, "pretrain.epochs", (budget.left() - _USUAL_PRETRAINING * budget.seconds) / pace.seconds)

    paces = [dispatcher.pace(job) for job in jobs if dispatcher.is_running(job)]
    if not paces or not all(paces):
        return None
    training = max(pace.seconds for pace in paces if pace)
    predicting, size = training * prediction_share(jobs[0], test_rows), dispatcher.pool.size
    ends = sorted(pace.seconds_left + predicting for pace in paces if pace)
    for _ in range(sum(not dispatcher.has(job) for job in jobs) - len(paces)):
        heapq.heapreplace(ends, ends[0] + training + predicting)
    if max(ends) <= budget.left(grace=True):
        return None
    each = _MARGIN * budget.left() / math.ceil(len(jobs) / size)
    return _scaled(plan, "finetune.epochs", (each - predicting) / training)


def _scaled(plan: Plan, key: str, share: float) -> Params | None:
    return {key: float(f"{share * plan.params[key]:.2g}")} if _LEAST <= share < _MARGIN else None
