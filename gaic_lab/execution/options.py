"""Where work runs, and who is told about it. Nothing here is part of a job's key."""

import logging
from dataclasses import dataclass, field
from pathlib import Path

from gaic_lab.errors import InputError
from gaic_lab.store.live import Live

MAX_WORKERS = 1024


class Reporter:
    """Receives news of the work. This one passes warnings to the `gaic_lab` logger, and drops the rest."""

    def say(self, line: str) -> None:
        """Called when something has happened."""

    def warn(self, line: str) -> None:
        """Called with something that the user should know before trusting a result."""
        logging.getLogger("gaic_lab").warning(line)

    def show(self, live: Live | None) -> None:
        """Called a few times a second with what is running, and with None when the work has stopped."""


@dataclass(frozen=True)
class Options:
    """Where to train, and the reporter that follows the work."""

    workers: int | None = None
    """Jobs side by side. By default, one for each GPU, or else for each core."""
    device: str = "auto"
    """`auto`, `cpu`, `cuda`, or GPUs by number: `cuda:0,1`."""
    cuda_graphs: bool | None = None
    """Whether to replay each training step as a CUDA graph. By default, a check on the card decides."""
    checkpoint_seconds: float = 120
    """How often a long job saves its place."""
    scheduler: str | None = None
    """A Dask scheduler's address."""
    tls_ca_file: Path | None = None
    tls_cert: Path | None = None
    tls_key: Path | None = None
    reporter: Reporter = field(default_factory=Reporter)
    threads: int | None = None
    """CPU threads for each worker. By default, the workers share the cores out."""

    def __post_init__(self) -> None:
        for name, count in (("workers", self.workers), ("threads", self.threads)):
            if count is not None and not 1 <= count <= MAX_WORKERS:
                raise InputError(f"{name} = {count}: should be from 1 to {MAX_WORKERS}")
