"""The interface of a trick. Its fields are its settings, and it overrides the hooks that it needs."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol, Self

import numpy as np
from torch import Tensor

from gaic_lab.arrays import Ints
from gaic_lab.data.fold_rows import FoldRows
from gaic_lab.model.batch import Batch
from gaic_lab.model.matcher import Logits
from gaic_lab.spec.settings import Settings
from gaic_lab.tasks.choice import TASKS
from gaic_lab.training.rows import Rows
from gaic_lab.training.run import Run


class Teacher(Protocol):
    """The job that trains the study's teacher on this fold."""

    @property
    def part(self) -> FoldRows:
        """The fold's rows, with the labels of its training rows."""

    def on_inner_split(self, part: FoldRows) -> Self:
        """The same job on a split of the training rows. It predicts only that split's validation rows."""


@dataclass(frozen=True)
class Step:
    """A training step after its main forward and backward pass."""

    run: Run
    batch: Batch
    logits: Logits
    """The logits of the main pass, detached."""
    gradient: Tensor
    """[T, ·] the main loss's gradient by the tokens' vectors. With fp16 it is scaled: use its direction only."""
    share: Tensor | float = 1.0
    """The part of the whole batch that this one is, under `accumulate`. Losses are weighted by it for you."""


class Trick(Settings):
    """A change to training, written as hooks that the loop calls.

    Hooks that take a `Step` may be captured in a CUDA graph: there, use tensor operations only, and never read a
    tensor's value in Python. Whatever changes from step to step comes from `feed`.
    """

    version: ClassVar[int | str] = 1
    """In your own trick, change it when a module that the trick imports has changed. Like any edit, that reruns it."""
    file_source: ClassVar[str] = ""
    """The text of a user's trick file. Loading sets it; a built-in trick has none."""
    file_version: ClassVar[str] = ""
    """The digest of that source's code, which is the trick's version."""
    tasks: ClassVar[tuple[str, ...]] = tuple(TASKS)
    """The tasks in which it has a meaning. A study of another task refuses it."""
    pretrains: ClassVar[bool] = False
    """Whether it also works in MLM pretraining, where there are no labels."""
    derives_labels: ClassVar[bool] = False
    """Whether it adds rows whose labels follow from the true ones. A user's trick is always taken to."""
    needs_layers: ClassVar[bool] = False
    """Whether it reaches between the encoder's layers, which only our own BERT and NeZha allow."""
    needs_test: ClassVar[bool] = False
    """Whether it needs a test file."""
    needs_teacher: ClassVar[bool] = False
    """Whether it asks for jobs in `upstream`."""

    @property
    def adds_losses(self) -> bool:
        """Whether it adds passes to a step."""
        return type(self).losses is not Trick.losses

    def upstream(self, teacher: Teacher) -> dict[str, Teacher]:
        """Jobs to run first, made from the teacher's job for this fold. Their results arrive in `run.upstream`."""
        return {}

    def stored_inputs(self) -> dict[str, str]:
        """The names of soft labels that `study distil` has stored. This fold's arrive in `run.upstream`, by key."""
        return {}

    def edit_rows(self, rows: Rows, run: Run, rng: np.random.Generator) -> Rows:
        """Drop, reweigh or add training rows, once."""
        return rows

    def lr_scale(self, parameter: str, run: Run) -> float:
        """A factor on the named parameter's learning rate."""
        return 1.0

    def start(self, run: Run) -> None:
        """Put into `run.state` whatever must last between steps."""

    def view(self, rows: Rows, rng: np.random.Generator) -> Rows:
        """The same number of rows, as one epoch should see them."""
        return rows

    def feed(self, rows: Rows, run: Run, rng: np.random.Generator, step: int, steps: int) -> Any:
        """Host tensors, or tuples of them, for this step's `losses` and `after_update`."""
        return ()

    def losses(self, step: Step, feed: Any) -> Iterator[Tensor]:
        """Further losses. Each is backpropagated before the next is asked for."""
        yield from ()

    def after_update(self, step: Step, feed: Any) -> None:
        """Called after the optimiser has moved the weights."""

    def predicting(self, run: Run) -> AbstractContextManager[object]:
        """A context in which predictions are made and the final weights saved."""
        return nullcontext()

    def test_views(self, pairs: Ints) -> list[Ints]:
        """Further forms of `pairs` to predict; their outputs are averaged with the plain ones.

        Each must pick the same sides from every pair, as `pairs[:, ::-1]` does, so that a stored model can repeat it.
        """
        return []


Tricks = Mapping[str, Trick]
