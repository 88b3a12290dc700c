"""The job that scores a late test file with a stored model."""

from dataclasses import dataclass
from typing import Any

from gaic_lab.data.result import Result
from gaic_lab.inference.loaded_model import LoadedModel
from gaic_lab.jobs.job import Job, JobContext
from gaic_lab.spec.settings import Precision


@dataclass(frozen=True, eq=False)
class ScoreJob(Job):
    """Predict the test rows of a corpus that the stored model's description has tokenised."""

    kind = "score"
    model: str
    """The key of the job that stored the model."""
    precision: Precision

    @property
    def title(self) -> str:
        return "scoring"

    def content(self) -> dict[str, Any]:
        return {"model": self.model, "precision": self.precision}

    def run(self, context: JobContext) -> Result:
        corpus = context.storage.corpus(self.corpus)
        loaded = LoadedModel(context.storage.weights_path(self.model), context.device_for(self.precision))
        return Result(test=loaded.outputs(corpus, corpus.test))
