"""Choosing the next recipe: the baseline, a balanced block, then Optuna's TPE.

A proposal depends on the study's seed and on a history that timing cannot change, so a search that is killed and
resumed goes the same way as one left alone.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from gaic_lab.hashing import seed_of
from gaic_lab.spec.params import Params
from gaic_lab.spec.space import Choice, Dimension, Space
from gaic_lab.store.tables import Origin, Trial
from gaic_lab.tasks.metrics import Metric

if TYPE_CHECKING:
    from optuna.distributions import BaseDistribution
    from optuna.trial import FrozenTrial

_RANDOM_START = 6
_TPE_TRIES = 10
_RANDOM_TRIES = 100


def opening(space: Space) -> list[Params]:
    """The baseline, then the other rows of a Hadamard design: any two tricks meet equally often in all four ways."""
    switches = space.switches
    size = 1 << len(switches).bit_length()
    # Columns with an odd number of bits come first: no two of them add up to a third.
    columns = sorted(range(1, size), key=lambda column: (column.bit_count() % 2 == 0, column.bit_count()))
    return [
        space.near_start(
            {key: (row & column).bit_count() % 2 == 1 for key, column in zip(switches, columns, strict=False)}
        )
        for row in range(size)
    ]


def candidates(
    space: Space, history: Sequence[Trial], metric: Metric, seed: int, index: int
) -> Iterator[tuple[Params, Origin]]:
    """Recipes for the trial at `index`, in order of preference.

    The caller takes the first that is new. While some of the history is still running, they end where TPE would have to
    learn from it.
    """
    for row, params in enumerate(opening(space)):
        yield params, "block" if row else "baseline"
    history = history if len(history) >= _RANDOM_START else []
    if not space.dimensions or any(trial.state == "running" for trial in history):
        return

    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(direction="maximize" if metric.sign > 0 else "minimize")
    study.add_trials(frozen(trial, space, metric) for trial in history)
    for attempt in range(_TPE_TRIES + _RANDOM_TRIES):
        own = seed_of(seed, "proposal", index, attempt) % 2**32
        if attempt < _TPE_TRIES:
            study.sampler = optuna.samplers.TPESampler(seed=own, n_startup_trials=_RANDOM_START)
        else:
            study.sampler = optuna.samplers.RandomSampler(own)
        asked = study.ask()
        yield _sample(space, asked), "search"
        study.tell(asked, state=optuna.trial.TrialState.FAIL)
    for params in space.points():
        yield params, "search"


def _sample(space: Space, asked: Any) -> Params:
    def choose(key: str, dimension: Dimension) -> Any:
        if isinstance(dimension, Choice):
            return asked.suggest_categorical(key, dimension.values)
        suggest = asked.suggest_int if dimension.whole else asked.suggest_float
        return dimension.tidy(suggest(key, dimension.low, dimension.high, log=dimension.log))

    return space.point(choose)


def _distribution(dimension: Dimension) -> BaseDistribution:
    from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

    if isinstance(dimension, Choice):
        return CategoricalDistribution(dimension.values)
    if dimension.whole:
        return IntDistribution(int(dimension.low), int(dimension.high), dimension.log)
    return FloatDistribution(dimension.low, dimension.high, dimension.log)


def frozen(trial: Trial, space: Space, metric: Metric) -> FrozenTrial:
    """A finished trial as Optuna sees it. TPE ranks the pruned by how far they came, so a failure ranks last."""
    from optuna.trial import TrialState, create_trial

    given = dict.fromkeys(space.switches, False) | trial.params if trial.has_recipe else {}
    params = {key: given[key] for key, dimension in space.dimensions.items() if given.get(key) in dimension}
    scores = trial.fold_scores(metric) if trial.state != "failed" else []
    return create_trial(
        state=TrialState.COMPLETE if trial.state == "complete" else TrialState.PRUNED,
        value=trial.score(metric) if trial.state == "complete" else None,
        params=params,
        distributions={key: _distribution(space.dimensions[key]) for key in params},
        intermediate_values={n: sum(scores[:n]) / n for n in range(1, len(scores) + 1)},
        user_attrs={"trial": trial.number, "state": trial.state, "seconds": trial.seconds},
    )
