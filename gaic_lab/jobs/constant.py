"""The reference that gives every pair the same answer, which most metrics make a rival."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gaic_lab.data.fold_rows import FoldRows
from gaic_lab.data.result import Result
from gaic_lab.jobs.job import Job, JobContext


@dataclass(frozen=True, eq=False)
class ConstantJob(Job):
    """Predict, for every pair, the mean target of a fold's training rows."""

    kind = "constant"
    part: FoldRows

    @property
    def title(self) -> str:
        return "constant fold"

    def content(self) -> dict[str, Any]:
        return {"part": self.part.key}

    def run(self, context: JobContext) -> Result:
        task, test_rows = self.part.task, context.storage.corpus(self.corpus).test_rows
        output = task.link.inverse(np.average(task.targets(self.part.labels), 0, self.part.weights, keepdims=True))
        return Result(output.repeat(len(self.part.valid), axis=0)[None], output.repeat(test_rows, axis=0))
