"""Time a training step, ours and the peers' in turn, on the same pairs, model, batch, precision and steps.

python -m benchmarks.steps PAIRS [WORK ...] [--device cuda] [--precision fp32] [--peers trainer compiled]
"""

import argparse
import resource
import statistics
import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import torch
from loky import ProcessPoolExecutor

from benchmarks.work import ALLOCATOR, WORKS, Setup, Work, load_corpus
from gaic_lab.model.device import Device
from gaic_lab.model.hardware import best_precision, device_names

PEERS = ("trainer", "grouped", "compiled", "replayed")
"""The Trainer: plain, with batches by length, under torch.compile, and compiled into CUDA graphs."""


class Timing(NamedTuple):
    step: float
    peak_bytes: int
    """Of the process or, on a GPU, of the device."""
    whole: float
    """Seconds in all, imports and compilation included."""


def measure(who: str, work: Work, setup: Setup) -> Timing:
    began = time.perf_counter()
    if who in ("ours", "graphs"):
        from benchmarks import ours

        seconds = ours.step_seconds(work, setup, load_corpus(setup.data), graphs=who == "graphs")
    else:
        from benchmarks import peers

        seconds = peers.step_seconds(work, setup, load_corpus(setup.data), who)
    host = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak = host if setup.device == "cpu" else torch.cuda.max_memory_allocated()
    return Timing(seconds, peak, time.perf_counter() - began)


def matrix_rate(setup: Setup) -> float:
    """Operations a second, in a product of the shape of BERT-base's feed-forward layer."""
    with Device(setup.device, setup.precision).autocast():
        a, b = (torch.randn(n, 1, device=setup.device) @ torch.randn(1, 768, device=setup.device) for n in (1024, 3072))
    times, calls = [], 10
    for _ in range(20):
        began = time.perf_counter()
        for _ in range(calls):
            product = a @ b.T
        product[0, 0].item()
        times.append((time.perf_counter() - began) / calls)
    return 2 * 1024 * 768 * 3072 / min(times)


def operations(work: Work, setup: Setup) -> float:
    """In the encoder's matrix products for real tokens, less the last layer's, which runs on few of them."""
    corpus = load_corpus(setup.data)
    tokens = work.batch * float(corpus.pair_lengths(corpus.pairs).mean())
    passes = {"predict": 1, "fgm": 6, "vat": 8}.get(work.kind, 3)
    return passes * 2 * tokens * 12 * (work.layers - 1) * work.hidden**2


def race(work: Work, setup: Setup, field: list[str], repeats: int) -> dict[str, list[Timing]]:
    """Each contender has a process of its own. All of them get the allocator's settings that our workers have."""
    with ExitStack() as stack:
        processes = {who: stack.enter_context(ProcessPoolExecutor(1, env=ALLOCATOR)) for who in field}
        rounds = [[processes[who].submit(measure, who, work, setup).result() for who in field] for _ in range(repeats)]
    return {who: [results[n] for results in rounds] for n, who in enumerate(field)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pairs", type=Path)
    parser.add_argument("works", nargs="*", metavar="WORK", help=f"by default all of: {', '.join(WORKS)}")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--precision", choices=["fp32", "bf16", "fp16"])
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--peers", nargs="*", default=["trainer", "grouped"], choices=PEERS)
    given = parser.parse_args()
    device = device_names(given.device)[0]
    setup = Setup(given.pairs, device, given.precision or best_precision(device))
    print(f"{setup.device}, {setup.precision}, {torch.get_num_threads()} threads")
    ours = ["ours"] if setup.device == "cpu" else ["graphs", "ours"]
    for name in given.works or WORKS:
        work = replace(WORKS[name], steps=setup.steps(WORKS[name]))
        peers = [] if work.architecture == "nezha" else given.peers
        results = race(work, setup, ours + peers, given.repeats)
        own = [run.step for run in results[ours[0]]]
        with ProcessPoolExecutor(1, env=ALLOCATOR) as process:  # Each time: a shared machine's pace drifts.
            rate = process.submit(matrix_rate, setup).result()
        share = operations(work, setup) / statistics.median(own) / rate
        print(f"{name}: {share:.0%} of the matrix rate, {rate / 1e9:,.0f} GFLOP/s")
        for who, runs in results.items():
            ratios = [run.step / mine for run, mine in zip(runs, own, strict=True)]
            step = 1000 * statistics.median(run.step for run in runs)
            spread = f"{statistics.median(ratios):5.2f}x ({min(ratios):.2f} to {max(ratios):.2f})"
            first = f"{runs[0].peak_bytes / 2**20:7,.0f} MiB  first run {runs[0].whole:.0f} s"
            print(f"  {who:9}{step:9.1f} ms  {spread}  {first}", flush=True)


if __name__ == "__main__":
    main()
