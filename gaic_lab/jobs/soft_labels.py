"""The job that stands for a blend's predictions, which `study distil` has stored for one fold's student."""

from dataclasses import dataclass
from typing import Any

from gaic_lab.data.fold_rows import FoldRows
from gaic_lab.data.result import Result
from gaic_lab.errors import InputError
from gaic_lab.jobs.job import Job, JobContext

NOT_STORED = "no soft labels of that name are stored for this data and these folds; `gaic-lab study distil` makes them"


@dataclass(frozen=True, eq=False)
class SoftLabelsJob(Job):
    """Its result has outputs for every pair of the corpus, as `test`. It outlives the teachers."""

    kind = "soft labels"
    name: str
    part: FoldRows

    @property
    def title(self) -> str:
        return "soft labels"

    def content(self) -> dict[str, Any]:
        return {"name": self.name, "part": self.part.key}

    def run(self, context: JobContext) -> Result:
        raise InputError(NOT_STORED)
