"""One ONNX model, under ONNX Runtime."""

from __future__ import annotations

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from .manifest import damaged
from .reader import Rectangle

if TYPE_CHECKING:
    from gaic_lab.arrays import Outputs

_SLOWER_FUSED = ["SkipLayerNormFusion"]
"""The fused kernel takes several times as long as the two that it replaces."""


class Network:
    """A loaded model. Several threads may call it at once."""

    def __init__(self, path: Path, threads: int) -> None:
        """So many `threads` share the work on one batch."""
        import onnxruntime  # A script that only trains or tracks does without it.

        self._path, self._threads = path, threads
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = threads, 4  # A failure is raised, not printed.
        options.enable_mem_pattern = False  # It would keep a plan for every shape that it has seen.
        # Threads that went on spinning after a run would take the cores from the next model's.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        try:
            self._session = onnxruntime.InferenceSession(
                path, options, providers=["CPUExecutionProvider"], disabled_optimizers=_SLOWER_FUSED
            )
        except Exception as error:  # The library's errors have no common base.
            raise damaged(path, error) from None
        self._names = [own.name for own in self._session.get_inputs()]

    @cached_property
    def on_one_thread(self) -> Network:
        """The same model for many batches, which go faster side by side than shared out one by one."""
        return self if self._threads == 1 else Network(self._path, 1)

    def __call__(self, batch: Rectangle) -> Outputs:
        return self._session.run(None, {name: batch.inputs[name] for name in self._names})[0]
