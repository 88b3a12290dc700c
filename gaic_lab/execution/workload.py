"""What a run asks of the machine, from which the number of workers follows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

from gaic_lab.execution.planner import Planner
from gaic_lab.jobs.training_job import TrainingJob
from gaic_lab.spec.recipe import Recipe
from gaic_lab.training.trick import Trick

_PROCESS_BYTES = 2**30
_BYTES_A_PARAMETER = 48  # Weights, gradients, Adam's moments, a checkpoint's copy of them, and room for activations.


@dataclass(frozen=True)
class Workload:
    """The amount and the kind of the work that a command has for the workers."""

    jobs: int
    """The number of jobs that could run side by side."""
    examples: Sequence[TrainingJob] = ()
    """Jobs that between them have every model and trick that will be trained."""
    stored_parameters: int = 0
    """The size of the largest stored model that will be run."""

    @classmethod
    def of(cls, planner: Planner, recipes: Iterable[Recipe[Trick]], jobs: int) -> Self:
        return cls(jobs, [job for recipe in recipes for job in planner.examples(recipe)])

    @property
    def job_bytes(self) -> int:
        return _PROCESS_BYTES + _BYTES_A_PARAMETER * max([self.stored_parameters, *map(_parameters, self.examples)])


def _parameters(job: TrainingJob) -> int:
    """A rough count of the parameters that the job trains. Only MLM trains a large vocabulary whole."""
    config, hidden = (job.base.config, job.base.width) if job.base else ({}, job.model.hidden)
    words = 30_000 if job.objective == "classify" else config.get("vocab_size", 30_000)
    return 12 * job.depth * hidden**2 + words * hidden
