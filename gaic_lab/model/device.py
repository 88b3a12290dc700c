"""Where, and at what precision, a job runs."""

import re
import time
from dataclasses import dataclass
from typing import TypeVar

import torch
from torch.utils._pytree import tree_map_only

from gaic_lab.errors import InputError
from gaic_lab.spec.settings import Precision

_DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
Tree = TypeVar("Tree")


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

    def autocast(self) -> torch.autocast:
        # Cached casts would be frozen into a captured graph.
        enabled, dtype = self.precision != "fp32", _DTYPES[self.precision]
        return torch.autocast(self.kind, dtype if enabled else None, enabled, cache_enabled=not self.graphs)

    def seed(self, seed: int) -> None:
        torch.default_generator.manual_seed(seed)
        if self.kind == "cuda":
            torch.cuda.manual_seed(seed)

    def put(self, tensors: Tree) -> Tree:
        """Move nested tuples, lists and dicts of tensors here, without waiting for the copy."""
        if self.kind == "cpu":
            return tensors
        return tree_map_only(torch.Tensor, lambda x: x.pin_memory().to(self.name, non_blocking=True), tensors)


def device_names(wanted: str) -> list[str]:
    """The devices that `auto`, `cpu`, `cuda` or `cuda:0,2` stands for on this machine."""
    gpus = [f"cuda:{n}" for n in range(torch.cuda.device_count())]
    if wanted in ("auto", "cpu"):
        return gpus if gpus and wanted == "auto" else ["cpu"]
    if not re.fullmatch(r"cuda(:\d+(,\d+)*)?", wanted):
        raise InputError(f"--device {wanted}: should be auto, cpu, cuda, or GPUs by number, such as cuda:0,1")
    names = [f"cuda:{n}" for n in re.findall(r"\d+", wanted)] or gpus
    if not gpus or set(names) - set(gpus):
        raise InputError(f"--device {wanted}: torch sees {len(gpus)} GPU(s) here")
    return names


def best_precision(name: str) -> Precision:
    """The fastest precision on the device.

    It is bf16 only where the hardware multiplies in it: emulated, it is slower than fp32.
    """
    if name.startswith("cuda"):
        return "bf16" if torch.cuda.get_device_capability(name) >= (8, 0) else "fp16"
    return "bf16" if torch.cpu._is_avx512_bf16_supported() else "fp32"


def usable_precision(trained: Precision, local: Precision) -> Precision:
    """The precision at which to run work that was planned for `trained`, on a machine that is best at `local`.

    fp32 stays exact everywhere. Half precision becomes the machine's own, since an emulated one is far slower.
    """
    return "fp32" if trained == "fp32" else local


def work_seconds(device: str) -> float:
    """A clock for the cost of work on the device. On a CPU it stands still while other processes have the core."""
    return time.thread_time() if device == "cpu" else time.monotonic()
