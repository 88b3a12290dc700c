"""Jobs: pure functions of their inputs, keyed by everything that can change their result and by nothing else.

No job is ever handed a label of the rows that it predicts, so nothing that runs in one can leak it.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Protocol

from gaic_lab.arrays import Outputs
from gaic_lab.data.result import Result
from gaic_lab.hashing import digest
from gaic_lab.model.device import Device, usable_precision
from gaic_lab.runtime.corpus import Corpus
from gaic_lab.spec.settings import Precision
from gaic_lab.training.loop import Watch


class JobStorage(Protocol):
    """Where a job finds its inputs and leaves its model."""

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
    precision: Precision | None = None
    """The precision that this run works at, for a job that was planned at half precision on other hardware."""
    threads: int = 1
    predicts_test: bool = True
    """Whether the test rows are wanted now. A job that stores its model may leave them for later."""

    def device_for(self, precision: Precision, *, graphs: bool = False) -> Device:
        return Device(self.device, usable_precision(precision, self.precision or precision), graphs)


@dataclass(frozen=True, eq=False)
class Job(ABC):
    """One piece of work for a worker."""

    kind: ClassVar[str]
    """The name of this kind of job in keys. It must never change."""
    corpus: str
    """The key of the tokenised pairs."""

    @abstractmethod
    def content(self) -> dict[str, Any]:
        """What the key covers, besides the corpus and the keys of the jobs that this one needs."""

    @abstractmethod
    def run(self, context: JobContext) -> Result:
        """Compute the result, whose `seconds` are those that earlier, interrupted attempts had spent."""

    def predict_test(self, context: JobContext) -> Outputs:
        """The outputs for the test rows, from the stored model of a job that left them for later."""
        raise NotImplementedError

    @property
    @abstractmethod
    def title(self) -> str:
        """What a progress report calls the job."""

    @property
    def version(self) -> int:
        """The version of the code that computes this kind of job."""
        return 1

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
        return digest(self.kind, self.version, self.corpus, self.content(), needs)

    def lineage(self) -> dict[str, "Job"]:
        """This job and every job behind it, by key."""
        parents = [*self.upstream.values(), *filter(None, [self.starts_from])]
        return {key: job for parent in parents for key, job in parent.lineage().items()} | {self.key: self}
