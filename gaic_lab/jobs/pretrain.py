"""The job that pretrains a model."""

from dataclasses import dataclass

from gaic_lab.data.result import Result
from gaic_lab.jobs.job import Job, JobContext
from gaic_lab.jobs.training_job import TrainingJob
from gaic_lab.spec.settings import Pretrain


@dataclass(frozen=True, eq=False)
class PretrainJob(TrainingJob):
    """MLM on every pair of the corpus. It is handed no label."""

    kind = "PretrainJob"
    stage: Pretrain
    earlier: "PretrainJob | None" = None
    """The pretraining that this one continues."""

    @property
    def starts_from(self) -> Job | None:
        return self.earlier

    @property
    def title(self) -> str:
        return "pretraining"

    def run(self, context: JobContext) -> Result:
        corpus = context.storage.corpus(self.corpus)
        run = self.begin(context, corpus, self.seed, self.earlier)
        return self.fit(context, run, corpus.pairs[:0], corpus.pairs[:0], keep=True)
