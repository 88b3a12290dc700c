"""The job that compares each pair's texts with a pretrained sentence encoder, for the trees."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gaic_lab.data.result import Result
from gaic_lab.inference.similarity import similarities
from gaic_lab.jobs.job import Job, JobContext
from gaic_lab.model.base import Base
from gaic_lab.model.build import build_model
from gaic_lab.spec.settings import Model


@dataclass(frozen=True, eq=False)
class SimilarityJob(Job):
    """Its result has the similarities of every labelled row as `valid`, and those of the test rows. It has no label."""

    kind = "similarity"
    encoder: Base

    @property
    def title(self) -> str:
        return "sentence encoder"

    def content(self) -> dict[str, Any]:
        return {}  # The corpus's key covers the encoder's files.

    def run(self, context: JobContext) -> Result:
        corpus, device = context.storage.corpus(self.corpus), context.device_for(context.precision or "fp32")
        settings = Model(base=self.encoder.name, layers=None, dropout=0.0, shared_mark=False)
        model = build_model(settings, self.encoder, corpus, "classify", "mean").to(device.name).eval()
        pairs = corpus.pairs[: corpus.train_rows + corpus.test_rows]
        found = similarities(model, device, corpus, pairs, context.watch.progress)
        labelled, test = np.split(found, [corpus.train_rows])
        return Result(labelled[None], test)
