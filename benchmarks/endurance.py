"""The long versions of the fault tests, on tiny studies of synthetic data.

python -m benchmarks.endurance kills     # 50 signals at seeded moments; each contest must end as an undisturbed one
python -m benchmarks.endurance memory    # over 200 trials
"""

import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil

from tests.checkpoints import write_bert
from tests.faults.processes import are_gone, finish, outcome, start, wait_for, workers_of
from tests.tiny import SWITCHES, TinyLab

_RANGE = "finetune.lr = { low = 1e-4, high = 1e-2 }\n"
_WORKERS = "--workers", 2, "--checkpoint-seconds", 0.1
_CONTEST = {
    "run": "study run tiny.toml",
    "late": "submit tiny --method mean --trial 0,1,trees --test late.tsv --out late.csv",
    "refit": "submit tiny --method mean --trial 0,trees --refit --out refit.csv",
    "distil": "study distil tiny --trial 0,trees --method mean",
    "ship": "ship tiny --trial 10 --refit --int8 --out shipped",
}
_MOST_SIGNALS = 2
"""For each command of one contest. A job whose worker is killed three times fails."""


def _contest(folder: Path) -> Path:
    """A study on words with every kind of job: pretraining, folds, teachers, the references and a sentence encoder."""
    tiny = TinyLab(folder)
    tiny.as_words()
    tiny.write("late.tsv", [row[:2] for row in tiny.demo.train[:30]])
    shutil.copytree(folder.parent / "encoder", folder / "encoder")
    search = "search = { trials = 10, blend = true, keep = 1 }\ntrees.encoder = 'encoder'\n"
    tricks = f"{SWITCHES}pseudo_labels.enabled = [false, true]"
    tiny.study(f"pretrain.epochs = 100\nfinetune.epochs = 20\n{_RANGE}{search}{tricks}")
    return folder


def _result(folder: Path) -> tuple[object, ...]:
    board = finish(start(folder, "leaderboard", "tiny", "--json"))[0]
    shipped = finish(start(folder, "predict", "shipped", "late.tsv"))[0]
    return outcome(board), shipped, *((folder / name).read_bytes() for name in ("refit.csv", "late.csv"))


def _signal(process: subprocess.Popen[str], rng: random.Random) -> str:
    """Kill one of the command's workers, or end the command itself. Returns what was done."""
    workers = workers_of(process)
    kind = rng.choice(["SIGKILL", "SIGKILL", "SIGTERM", "SIGINT", *["worker"] * bool(workers)])
    if kind == "worker":
        rng.choice(workers).kill()
    else:
        (os.killpg if kind == "SIGINT" else os.kill)(process.pid, signal.Signals[kind])
        process.communicate(timeout=60)
        wait_for(lambda: are_gone(workers))
    return kind


def kills(root: Path, count: int = 50) -> None:
    write_bert(root / "encoder")
    undisturbed, seconds = _contest(root / "undisturbed"), {}
    for name, command in _CONTEST.items():
        began = time.monotonic()
        finish(start(undisturbed, *command.split(), *_WORKERS))
        seconds[name] = time.monotonic() - began
    expected, rng, sent, contests = _result(undisturbed), random.Random(0), Counter[tuple[str, str]](), 0
    while sent.total() < count:
        folder, contests = _contest(root / str(contests)), contests + 1
        for name, command in _CONTEST.items():
            process = start(folder, *command.split(), *_WORKERS)
            for _ in range(min(_MOST_SIGNALS, count - sent.total())):
                with suppress(subprocess.TimeoutExpired):
                    process.wait(rng.uniform(0.2, 0.9) * seconds[name])
                    break
                sent[name, kind := _signal(process, rng)] += 1
                process = process if kind == "worker" else start(folder, *command.split(), *_WORKERS)
            finish(process)
        assert _result(folder) == expected
    print(f"{sorted(sent.items())} over {contests} contests, each of which ended as the undisturbed one did")


def memory(root: Path) -> None:
    TinyLab(root).study(f"{_RANGE}search.trials = 200\n{SWITCHES}")
    process, ended = start(root, "study", "run", "tiny.toml", "--workers", 2), 0
    for line in process.stdout:
        if line.startswith("trial ") and "AUC" in line and (ended := ended + 1) in (20, 100, 195):
            sizes = [round(p.memory_info().rss / 2**20) for p in (psutil.Process(process.pid), *workers_of(process))]
            print(f"after {ended} trials: coordinator {sizes[0]} MiB, workers {sizes[1:]} MiB")
    assert process.wait() == 0


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        {"kills": kills, "memory": memory}[sys.argv[1]](Path(name))
