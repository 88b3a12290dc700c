"""Fitting a recipe's epochs and folds, and the trees' rows, into the time."""

import math
from dataclasses import dataclass, replace

from gaic_lab.execution.pace import Pace
from gaic_lab.portfolio.recipes import Starter
from gaic_lab.spec.params import two_digits
from gaic_lab.spec.settings import Trees

_STARTING_SECONDS = 12
"""For the imports of the command and of its workers."""
_TREES_SHARE, _TREES_SHARE_ON_GPUS = 0.45, 0.15
"""The most time for the trees. They run on the CPU, so a GPU is idle meanwhile."""
_TREES_ROW_SECONDS, _TREES_TEST_SECONDS = 1.8e-3, 3e-4
_WIDE_SHARE = 0.4
"""More than two folds are run only within this share of the time, unless the recipe needs them all."""
_MOST_PRETRAINING = 30
_FEWEST_TREE_ROWS = 2000


@dataclass(frozen=True)
class Folds:
    """Some of a split's folds, to be run."""

    run: int
    of: int
    train_rows: int
    valid_rows: int


@dataclass(frozen=True)
class Contest:
    """The amount of data, and the time and the workers that there are for it."""

    choices: list[Folds]
    """The folds that could be run, the most first."""
    pairs: int
    test_rows: int
    seconds: float
    outputs: int
    """The number of the task's outputs, each of which takes its own trees."""
    workers: int
    """The cores, or else the GPUs."""
    shares_cores: bool

    def rounds(self, folds: Folds) -> int:
        return math.ceil(folds.run / self.workers)

    def choices_for(self, starter: Starter) -> list[Folds]:
        return self.choices[:1] if starter.every_fold else self.choices


@dataclass(frozen=True)
class Size:
    """A recipe's amount of training, and the seconds by which it should have ended."""

    folds: Folds
    epochs: float
    pretrain_epochs: float
    tree_rows: int
    seconds: float
    fits: bool


def fold_choices(rows: int, extra_rows: int, *, ten: bool) -> list[Folds]:
    """Five folds, or one or two: if they may be of `ten`, their models lose fewer rows to validation."""

    def folds(run: int, of: int) -> Folds:
        return Folds(run, of, rows - rows // of + extra_rows, rows // of)

    return [folds(5, 5), *(folds(run, 10 if ten else 5) for run in (2, 1))]


def size_for(starter: Starter, contest: Contest, pace: Pace, before: float) -> Size:
    """The most folds at which the recipe gets its fair epochs or, failing that, the fewest.

    `pace` is the whole machine's. Other work takes the seconds `before`.
    """
    fewest, fair, most = starter.epochs.fewest, starter.epochs.fair, starter.epochs.most
    sizes = [_on_folds(starter, contest, folds, pace, before) for folds in contest.choices_for(starter)]
    size = next((size for size in sizes if size.epochs >= fair), sizes[-1])
    return replace(size, epochs=_tidy(min(max(size.epochs, fewest), most)))


def _on_folds(starter: Starter, contest: Contest, folds: Folds, pace: Pace, before: float) -> Size:
    budget, rounds = contest.seconds, contest.rounds(folds)
    # Folds that are fewer than the cores share them all. A GPU that has no fold is idle.
    machines = folds.run if contest.shares_cores and rounds == 1 else rounds * contest.workers
    width = 1 + (contest.outputs - 1) / 4
    a_row, for_test = width * _TREES_ROW_SECONDS, width * contest.test_rows * _TREES_TEST_SECONDS
    most = budget * (_TREES_SHARE if contest.shares_cores else _TREES_SHARE_ON_GPUS)
    affordable = round((most / rounds - for_test) / a_row, -3)
    tree_rows = int(min(Trees().rows, max(affordable, _FEWEST_TREE_ROWS)))
    trees = rounds * (min(tree_rows, folds.train_rows) * a_row + for_test)

    epoch = contest.pairs * pace.pretrain
    pretrain_epochs = _tidy(min(starter.pretraining * budget / epoch, _MOST_PRETRAINING)) if epoch else 0
    fixed = _STARTING_SECONDS + before + trees + pretrain_epochs * epoch + machines * contest.test_rows * pace.predict
    each = machines * (folds.train_rows * pace.finetune + folds.valid_rows * pace.predict)
    is_optional = folds.run > 2 and len(contest.choices_for(starter)) > 1
    epochs = ((min(starter.share, _WIDE_SHARE) if is_optional else starter.share) * budget - fixed) / each
    seconds = fixed + each * min(max(epochs, starter.epochs.fewest), starter.epochs.most)
    fits = epochs >= starter.epochs.fewest and pretrain_epochs >= starter.fewest_pretraining
    return Size(folds, epochs, pretrain_epochs, tree_rows, seconds, fits)


def _tidy(epochs: float) -> float:
    """To two digits, and as an integer where that is whole."""
    rounded = two_digits(epochs)
    return int(rounded) if rounded.is_integer() else rounded
