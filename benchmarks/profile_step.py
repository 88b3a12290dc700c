"""Where our step's time goes on a CPU, by kind of operation.

python -m benchmarks.profile_step PAIRS WORK ...
"""

import re
import sys
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

import torch
from loky import ProcessPoolExecutor
from torch.utils._python_dispatch import TorchDispatchMode

from benchmarks.ours import make_run, tricks_of
from benchmarks.work import ALLOCATOR, WORKS, Setup, Work, load_corpus
from gaic_lab.model.hardware import best_precision
from gaic_lab.training.loop import make_feed
from gaic_lab.training.step import Stepper

_KINDS = {
    "matrix products": r"(add)?mm\b",
    "attention's products and softmax": r"bmm|_softmax",
    "casts and copies": r"_to_copy|copy_|clone|stack|cat|index",
    "clipping and AdamW": r"_foreach|_fused_adam",
    "GELU, LayerNorm, dropout and the rest": r"",
}


class Stopwatch(TorchDispatchMode):
    """torch.profiler's records fragment the heap, and it then blames the page faults on fills and casts."""

    def __init__(self) -> None:
        super().__init__()
        self.seconds: dict[str, float] = defaultdict(float)

    def __torch_dispatch__(self, operation: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kind = next(kind for kind, pattern in _KINDS.items() if re.match(pattern, operation.__name__))
        began, result = time.perf_counter(), operation(*args, **kwargs or {})
        self.seconds[kind] += time.perf_counter() - began
        return result


def profile(work: Work, setup: Setup) -> str:
    torch.set_flush_denormal(True)
    run, rows = make_run(work, setup, load_corpus(setup.data), graphs=False)
    tricks = tricks_of(work)
    stepper, began = Stepper(run, tricks), time.perf_counter()
    feeds = [
        make_feed(run, tricks, rows[n * work.batch : (n + 1) * work.batch], n, work.steps) for n in range(work.steps)
    ]
    packing = (time.perf_counter() - began) / work.steps
    for watch in (Stopwatch(), Stopwatch()):  # The first warms up.
        with watch:
            for feed in feeds:
                stepper(feed)
    total = sum(watch.seconds.values())
    shares = [f"  {kind:40}{watch.seconds[kind] / total:5.0%}" for kind in _KINDS]
    return "\n".join([f"{1000 * total / work.steps:.0f} ms, and {1000 * packing:.1f} ms to make the batch", *shares])


if __name__ == "__main__":
    for name in sys.argv[2:]:
        with ProcessPoolExecutor(1, env=ALLOCATOR) as process:
            setup = Setup(Path(sys.argv[1]), "cpu", best_precision("cpu"))
            print(f"{name}: {process.submit(profile, WORKS[name], setup).result()}", flush=True)
