"""Where, and at what precision, a job runs."""

import time
from dataclasses import dataclass

import torch
from torch.utils._pytree import tree_map_only

from gaic_lab.spec.settings import Precision

_DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


@dataclass(frozen=True)
class Device:
    """A CPU or a GPU, with the precision to work at."""

    name: str = "cpu"
    precision: Precision = "fp32"
    graphs: bool = False
    """Pad batches to fixed shapes and, on CUDA, replay each step as a graph."""

    @property
    def kind(self) -> str:
        return self.name.partition(":")[0]

    @property
    def advice(self) -> str:
        """What to do about a number that is not finite."""
        overflow = ' or, since fp16 overflows where other precisions do not, set precision = "fp32"'
        return "lower the learning rate" + overflow * (self.precision == "fp16")

    def autocast(self) -> torch.autocast:
        # Cached casts would be frozen into a captured graph.
        enabled, dtype = self.precision != "fp32", _DTYPES[self.precision]
        return torch.autocast(self.kind, dtype if enabled else None, enabled, cache_enabled=not self.graphs)

    def seed(self, seed: int) -> None:
        torch.default_generator.manual_seed(seed)
        if self.kind == "cuda":
            torch.cuda.manual_seed(seed)

    def put[Tree](self, tensors: Tree) -> Tree:
        """Move nested tuples, lists and dicts of tensors here, without waiting for the copy."""
        if self.kind == "cpu":
            return tensors
        return tree_map_only(torch.Tensor, lambda x: x.pin_memory().to(self.name, non_blocking=True), tensors)


def usable_precision(trained: Precision, local: Precision) -> Precision:
    """The precision at which to run work that was planned for `trained`, on a machine that is best at `local`.

    fp32 stays exact everywhere. Half precision becomes the machine's own, since an emulated one is far slower.
    """
    return "fp32" if trained == "fp32" else local


def work_seconds(device: str) -> float:
    """A clock for the cost of work on the device. On a CPU it stands still while other processes have the core."""
    return time.thread_time() if device == "cpu" else time.monotonic()
