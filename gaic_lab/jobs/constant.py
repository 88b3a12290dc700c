"""The reference that gives every pair the same answer, which accuracy, F1 and log loss can make a rival."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gaic_lab.data.fold_rows import FoldRows
from gaic_lab.data.result import Result
from gaic_lab.jobs.job import Job, JobContext


@dataclass(frozen=True, eq=False)
class ConstantJob(Job):
    """Predict, for every pair, the share of matches among a fold's training rows."""

    kind = "constant"
    part: FoldRows

    @property
    def title(self) -> str:
        return "constant fold"

    def content(self) -> dict[str, Any]:
        return {"part": self.part.key}

    def run(self, context: JobContext) -> Result:
        share, test_rows = self.part.labels.mean(), context.storage.corpus(self.corpus).test_rows
        log_odds = np.float32(np.log(share / (1 - share)))
        return Result(np.full((1, len(self.part.valid)), log_odds), np.full(test_rows, log_odds))
