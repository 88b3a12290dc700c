"""Where our step's time goes by kind of operation, or on a GPU by kernel.

python -m benchmarks.profile_step PAIRS DEVICE WORK ...
"""

import re
import sys
import time
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from loky import ProcessPoolExecutor
from torch.utils._python_dispatch import TorchDispatchMode

from benchmarks.ours import make_run, tricks_of
from benchmarks.work import ALLOCATOR, WORKS, Setup, Work, load_corpus
from gaic_lab.model.hardware import best_precision, device_names, take_up
from gaic_lab.training.graph import GraphedStepper
from gaic_lab.training.loop import make_feed
from gaic_lab.training.step import Feed, Stepper

_KINDS = {
    "matrix products": r"(add)?mm\b",
    "attention's products and softmax": r"bmm|_softmax",
    "casts and copies": r"_to_copy|copy_|clone|stack|cat|index",
    "clipping and AdamW": r"_foreach|_fused_adam",
    "GELU, LayerNorm, dropout and the rest": r"",
}
_NOISE = re.compile(r"void |at::native::|c10::|\(anonymous namespace\)::")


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


def _by_operation(stepper: Stepper, feeds: list[Feed]) -> dict[str, float]:
    for watch in (Stopwatch(), Stopwatch()):  # The first warms up.
        with watch:
            for feed in feeds:
                stepper(feed)
    return {kind: watch.seconds[kind] for kind in _KINDS}


def _by_kernel(stepper: Stepper, feeds: list[Feed]) -> dict[str, float]:
    replay = GraphedStepper(stepper)
    for feed in feeds:
        replay(feed)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profiler:
        [replay(feed) for feed in feeds[len(feeds) // 2 :] * 2][-1].item()
    kernels = sorted(profiler.key_averages(), key=lambda kernel: -kernel.device_time_total)
    return {f"{k.count / len(feeds):.0f} × {_NOISE.sub('', k.key)[:150]}": k.device_time_total / 1e6 for k in kernels}


def profile(work: Work, setup: Setup) -> str:
    take_up(setup.device, None)
    work, on_cpu = replace(work, steps=setup.steps(work)), setup.device == "cpu"
    run, rows = make_run(work, setup, load_corpus(setup.data), graphs=not on_cpu)
    tricks = tricks_of(work)
    stepper, began = Stepper(run, tricks), time.perf_counter()
    feeds = [
        make_feed(run, tricks, rows[n * work.batch : (n + 1) * work.batch], n, work.steps) for n in range(work.steps)
    ]
    packing = (time.perf_counter() - began) / work.steps
    seconds = (_by_operation if on_cpu else _by_kernel)(stepper, feeds)
    total = sum(seconds.values())
    shares = [f"{part / total:6.1%}  {kind}" for kind, part in seconds.items() if part > total / 500]
    return "\n".join([f"{1000 * total / work.steps:.1f} ms, and {1000 * packing:.1f} ms to make the batch", *shares])


if __name__ == "__main__":
    pairs, wanted, *names = sys.argv[1:]
    device = device_names(wanted)[0]
    for name in names:
        with ProcessPoolExecutor(1, env=ALLOCATOR) as process:
            setup = Setup(Path(pairs), device, best_precision(device))
            print(f"{name}: {process.submit(profile, WORKS[name], setup).result()}", flush=True)
