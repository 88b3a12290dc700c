"""Jobs: pure functions of their inputs, keyed by everything that can change their result and by nothing else.

No job is ever handed a label of the rows that it predicts, so nothing that runs in one can leak it.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from safetensors.torch import load_file

from gaic_lab.arrays import Ints
from gaic_lab.data.corpus import Corpus
from gaic_lab.data.result import Result
from gaic_lab.hashing import digest, seed_of, stream
from gaic_lab.model.base import Base
from gaic_lab.model.build import build_model
from gaic_lab.model.device import Device
from gaic_lab.model.matcher import Matcher, Objective
from gaic_lab.spec.settings import Finetune, Model, Precision, Pretrain, Stage
from gaic_lab.training.checkpoint import save_tensors
from gaic_lab.training.loop import Watch, train
from gaic_lab.training.predict import final_weights, predict
from gaic_lab.training.rows import Rows
from gaic_lab.training.run import Run
from gaic_lab.training.trick import Trick

CORE_VERSION = 1
"""Raise it when the same job comes to compute something else. Rounding and dropout's draws vary by device anyway."""


class JobStorage(Protocol):
    """Where a job finds its inputs and leaves its weights."""

    def corpus(self, key: str) -> Corpus: ...
    def result(self, key: str) -> Result: ...
    def weights_path(self, key: str) -> Path: ...


@dataclass(frozen=True)
class JobContext:
    """The circumstances of a job, none of which is in its key."""

    storage: JobStorage
    device: str = "cpu"
    graphs: bool = False
    watch: Watch = field(default_factory=Watch)


@dataclass(frozen=True, eq=False)
class Job(ABC):
    corpus: str
    """The key of the tokenised pairs."""

    @abstractmethod
    def content(self) -> dict[str, Any]:
        """What the key covers, besides the corpus and the keys of the jobs that this one needs."""

    @abstractmethod
    def run(self, context: JobContext) -> Result:
        """Compute the result, whose `seconds` are those that earlier, interrupted attempts had spent."""

    @property
    @abstractmethod
    def title(self) -> str: ...

    @property
    def starts_from(self) -> "Job | None":
        """The job whose weights this one needs."""
        return None

    @property
    def upstream(self) -> Mapping[str, "Job"]:
        """The jobs whose results this one needs."""
        return {}

    @cached_property
    def key(self) -> str:
        needs = {name: job.key for name, job in self.upstream.items()}, self.starts_from and self.starts_from.key
        return digest(type(self).__name__, CORE_VERSION, self.corpus, self.content(), needs)

    def lineage(self) -> dict[str, "Job"]:
        """This job and every job behind it, by key."""
        parents = [*self.upstream.values(), *filter(None, [self.starts_from])]
        return {key: job for parent in parents for key, job in parent.lineage().items()} | {self.key: self}


@dataclass(frozen=True, eq=False)
class ModelJob(Job):
    model: Model
    base: Base | None
    stage: Stage
    tricks: Mapping[str, Trick]
    seed: int
    precision: Precision

    def content(self) -> dict[str, Any]:
        return {
            "model": self.model.model_dump(exclude={"base", "counts", "corpus"}),
            "base": self.base and self.base.key,
            "stage": self.stage.model_dump(),
            "tricks": [(name, trick.version, trick.model_dump()) for name, trick in self.tricks.items()],
            "seed": self.seed,
            "precision": self.precision,
        }

    def build(self, corpus: Corpus) -> Matcher:
        objective: Objective = self.stage.objective if isinstance(self.stage, Finetune) else "mlm"
        return build_model(self.model, self.base, corpus, objective, getattr(self.stage, "pooling", "cls"))

    def begin(self, context: JobContext, corpus: Corpus, weights: Job | None, seed: int) -> Run:
        """A run of a new model that has taken over whichever of the `weights` job's weights it has a place for."""
        is_ours = self.base is None or self.base.is_packed  # Other encoders may do what a graph cannot capture.
        device = Device(context.device, self.precision, context.graphs and is_ours)
        device.seed(seed)
        model = self.build(corpus)
        if weights is not None:
            model.load_state_dict(load_file(context.storage.weights_path(weights.key)), strict=False)
        return Run(model.to(context.device), corpus, self.stage, self.tricks, seed, device)

    def fit(self, context: JobContext, run: Run, rows: Rows, valid: Ints, test: Ints, *, keep: bool) -> Result:
        for name, trick in self.tricks.items():
            rows = trick.edit_rows(rows, run, stream(run.seed, name, "rows"))
        if run.model.objective == "joint":
            rows += Rows.unlabelled(run.unlabelled)
        end = train(run, rows, valid, context.watch)
        with final_weights(run):
            scores = predict(run, test)
            if keep:
                save_tensors(context.storage.weights_path(self.key), run.model.state_dict())
        return Result(np.stack(end.predictions), scores, end.losses, run.report, end.seconds)


@dataclass(frozen=True, eq=False)
class PretrainJob(ModelJob):
    """MLM on every pair of the corpus."""

    stage: Pretrain

    @property
    def title(self) -> str:
        return "pretraining"

    def run(self, context: JobContext) -> Result:
        corpus = context.storage.corpus(self.corpus)
        run = self.begin(context, corpus, None, self.seed)
        run.unlabelled = corpus.pairs
        return self.fit(context, run, Rows.unlabelled(corpus.pairs), corpus.pairs[:0], corpus.pairs[:0], keep=True)


@dataclass(frozen=True, eq=False)
class FoldRows:
    """One fold's share of the train file."""

    train: Ints
    labels: NDArray[np.int8]
    """Of the `train` rows only."""
    valid: Ints

    @cached_property
    def key(self) -> str:
        return digest(self.train, self.labels, self.valid)


@dataclass(frozen=True, eq=False)
class FoldJob(ModelJob):
    """Fine-tune on a part's training rows; predict its validation rows and the test rows."""

    stage: Finetune
    part: FoldRows
    pretraining: PretrainJob | None
    asked: Mapping[str, Job] = field(default_factory=dict)
    inner: bool = False
    """An inner split serves only for its validation predictions: it predicts no test row and keeps no weights."""

    @property
    def title(self) -> str:
        return "inner fold" if self.inner else "fold"

    @property
    def starts_from(self) -> Job | None:
        return self.pretraining

    @property
    def upstream(self) -> Mapping[str, Job]:
        return self.asked

    def content(self) -> dict[str, Any]:
        return super().content() | {"part": self.part.key, "inner": self.inner}

    def run(self, context: JobContext) -> Result:
        corpus, part = context.storage.corpus(self.corpus), self.part
        # Each fold has a seed of its own, so that the spread between folds shows the training noise.
        run = self.begin(context, corpus, self.pretraining, seed_of(self.seed, part.train))
        run.unlabelled = np.delete(corpus.pairs, part.train, axis=0)
        run.upstream = {name: context.storage.result(job.key) for name, job in self.asked.items()}
        rows = Rows.labelled(corpus.pairs[part.train], part.labels)
        test = corpus.test[:0] if self.inner else corpus.test
        return self.fit(context, run, rows, corpus.pairs[part.valid], test, keep=not self.inner)


@dataclass(frozen=True, eq=False)
class ScoreJob(Job):
    """Predict the test rows of another corpus, in the same vocabulary, with a fold's stored model."""

    fold: FoldJob

    @property
    def title(self) -> str:
        return "scoring"

    @property
    def starts_from(self) -> Job:
        return self.fold

    def content(self) -> dict[str, Any]:
        return {}

    def run(self, context: JobContext) -> Result:
        corpus = context.storage.corpus(self.corpus)
        return Result(test=predict(self.fold.begin(context, corpus, self.fold, 0), corpus.test))
