"""The job that fine-tunes a model on one fold."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from gaic_lab.arrays import Ints, Outputs
from gaic_lab.data.fold_rows import FoldRows
from gaic_lab.data.result import Result
from gaic_lab.hashing import seed_of
from gaic_lab.inference.loaded_model import LoadedModel
from gaic_lab.jobs.job import Job, JobContext
from gaic_lab.jobs.pretrain import PretrainJob
from gaic_lab.jobs.training_job import TrainingJob
from gaic_lab.runtime.corpus import Corpus
from gaic_lab.spec.settings import Finetune
from gaic_lab.tasks.task import Task
from gaic_lab.training.rows import Rows


@dataclass(frozen=True, eq=False)
class FoldJob(TrainingJob):
    """Fine-tune on a fold's training rows, then predict its validation rows and the test rows."""

    kind = "FoldJob"
    stage: Finetune
    part: FoldRows
    pretraining: PretrainJob | None
    teachers: Mapping[str, Job] = field(default_factory=dict)
    """The jobs that the tricks asked for, by the names that they gave them."""
    inner: bool = False
    """An inner split serves only for its validation predictions: it predicts no test row and stores no model."""

    @property
    def title(self) -> str:
        return "inner fold" if self.inner else "fold"

    @property
    def starts_from(self) -> Job | None:
        return self.pretraining

    @property
    def upstream(self) -> Mapping[str, Job]:
        return self.teachers

    @property
    def task(self) -> Task:
        return self.part.task

    def on_inner_split(self, part: FoldRows) -> Self:
        return replace(self, part=part, inner=True)

    @property
    def is_guarded(self) -> bool:
        """Whether a trick may derive a validation pair here, which release 0.1.0 would have trained on."""
        return (
            any(trick.derives_labels or trick.file_version for trick in self.tricks.values()) and self.part.is_exposed
        )

    def content(self) -> dict[str, Any]:
        content = super().content() | {"part": self.part.key, "inner": self.inner}
        return content | ({"guarded": True} if self.is_guarded else {})

    def rows(self, corpus: Corpus) -> Rows:
        part, weights = self.part, 1 if self.part.weights is None else self.part.weights
        return replace(
            Rows.labelled(corpus.pairs[part.train], part.task.targets(part.labels), weights), sources=part.sources
        )

    def other_pairs(self, corpus: Corpus) -> Ints:
        return np.delete(corpus.pairs, self.part.train, axis=0)

    def run(self, context: JobContext) -> Result:
        storage, part = context.storage, self.part
        corpus = storage.corpus(self.corpus)
        # Each fold has a seed of its own, so that the spread between folds shows the training noise.
        run = self.begin(context, corpus, seed_of(self.seed, part.train), self.starts_from)
        run.fold = part
        run.upstream = {name: storage.result(job.key) for name, job in self.teachers.items()}
        later = bool(corpus.test_rows) and not (self.inner or context.predicts_test)
        test = corpus.test[:0] if self.inner or later else corpus.test
        return replace(self.fit(context, run, corpus.pairs[part.valid], test, keep=not self.inner), has_test=not later)

    def predict_test(self, context: JobContext) -> Outputs:
        corpus = context.storage.corpus(self.corpus)
        loaded = LoadedModel(context.storage.weights_path(self.key), context.device_for(self.precision))
        return loaded.outputs(corpus, corpus.test)
