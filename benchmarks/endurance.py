"""The long versions of the fault tests, on tiny studies of synthetic data.

python -m benchmarks.endurance kills     # 50 signals at seeded moments; the result must be an undisturbed run's
python -m benchmarks.endurance memory    # over 200 trials
"""

import os
import random
import signal
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import psutil

from tests.faults.processes import are_gone, finish, outcome, start, wait_for, workers_of
from tests.tiny import SWITCHES, TinyLab

_RANGE = "finetune.lr = { low = 1e-4, high = 1e-2 }\n"
_RUN = "study", "run", "tiny.toml", "--workers", 2


def kills(root: Path, count: int = 50) -> None:
    def fresh(name: str) -> Path:
        TinyLab(root / name).study(
            f"pretrain.epochs = 200\nfinetune.epochs = 40\n{_RANGE}search.trials = 10\n{SWITCHES}"
        )
        return root / name

    run, rng = (*_RUN, "--json", "--checkpoint-seconds", 0.1), random.Random(0)
    expected, sent, studies = outcome(finish(start(fresh("undisturbed"), *run))[0]), Counter[str](), 0
    while sent.total() < count:
        folder, studies = fresh(str(studies)), studies + 1
        process = start(folder, *run)
        while sent.total() < count:
            try:
                process.wait(rng.uniform(0.1, 8))
                break
            except subprocess.TimeoutExpired:
                workers = workers_of(process)
            kind = rng.choice(["SIGKILL", "SIGKILL", "SIGTERM", "SIGINT", *["worker"] * bool(workers)])
            sent[kind] += 1
            if kind == "worker":
                rng.choice(workers).kill()
                continue
            (os.killpg if kind == "SIGINT" else os.kill)(process.pid, signal.Signals[kind])
            process.communicate(timeout=60)
            wait_for(lambda workers=workers: are_gone(workers))
            process = start(folder, *run)
        assert outcome(finish(process)[0]) == expected
    print(f"{dict(sent)} over {studies} studies, each of which ended as the undisturbed one did")


def memory(root: Path) -> None:
    TinyLab(root).study(f"{_RANGE}search.trials = 200\n{SWITCHES}")
    process, ended = start(root, *_RUN), 0
    for line in process.stdout:
        if line.startswith("trial ") and "AUC" in line and (ended := ended + 1) in (20, 100, 195):
            sizes = [round(p.memory_info().rss / 2**20) for p in (psutil.Process(process.pid), *workers_of(process))]
            print(f"after {ended} trials: coordinator {sizes[0]} MiB, workers {sizes[1:]} MiB")
    assert process.wait() == 0


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        {"kills": kills, "memory": memory}[sys.argv[1]](Path(name))
