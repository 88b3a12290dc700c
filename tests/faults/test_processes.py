"""Faults on real processes and real SQLite. `benchmarks/endurance.py` has the long version of the first test."""

import os
import random
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from filelock import FileLock

from tests.faults.processes import are_gone, finish, outcome, start, wait_for, workers_of
from tests.tiny import SWITCHES, TinyLab

STUDY = (
    "pretrain.epochs = 40\nfinetune = { epochs = 8, lr = { low = 1e-4, high = 1e-2 } }\nsearch.trials = 7\n" + SWITCHES
)
RUN = "study", "run", "tiny.toml", "--json", "--workers", 2, "--checkpoint-seconds", 0.05


@pytest.fixture
def undisturbed(lab, tmp_path_factory):
    """The outcome in `lab`, and another folder with the same study yet to run."""
    other = TinyLab(tmp_path_factory.mktemp("disturbed"))
    other.study(STUDY)
    return outcome(lab.json("study", "run", lab.study(STUDY))), other.folder


def in_mid_job(folder):
    """Wait for a checkpoint that is newer than now."""
    now = time.time()

    def fresh():
        try:
            return [path for path in folder.glob("db/artifacts/checkpoints/[!.]*") if path.stat().st_mtime > now]
        except FileNotFoundError:
            return []

    return wait_for(fresh)


def test_kills_change_nothing_and_leave_no_worker_behind(undisturbed):
    expected, folder = undisturbed
    rng = random.Random(0)
    for number in (signal.SIGKILL, signal.SIGINT, signal.SIGTERM):
        process = start(folder, *RUN, "--trials", 1000)  # So that it cannot end before its signal.
        if number == signal.SIGTERM:
            in_mid_job(folder)
            for worker in (killed := workers_of(process)):
                worker.kill()
            wait_for(lambda killed=killed: are_gone(killed))
        for _ in range(rng.randint(1, 4)):
            in_mid_job(folder)
        workers = workers_of(process)
        assert not any(p.net_connections("inet") for p in [psutil.Process(process.pid), *workers])
        (os.killpg if number == signal.SIGINT else os.kill)(
            process.pid, number
        )  # A terminal's Ctrl-C reaches them all.
        _, err = finish(process, -number if number == signal.SIGKILL else 1)
        assert number == signal.SIGKILL or "interrupted" in err
        assert workers
        wait_for(lambda workers=workers: are_gone(workers))

    assert outcome(finish(start(folder, *RUN))[0])[: len(expected)] == expected


def test_a_command_that_loaded_torchs_compiler_ends_without_a_word():
    program = "import torch._dynamo; from gaic_lab.cli.main import main; main()"
    ended = subprocess.run([sys.executable, "-c", program, "--version"], capture_output=True, text=True, check=True)
    assert ended.stderr == ""


def test_a_full_disk_stops_the_study_and_loses_nothing(undisturbed):
    expected, folder = undisturbed

    def little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (130_000, resource.RLIM_INFINITY))

    assert "Finished work is kept" in finish(start(folder, *RUN, preexec_fn=little_room), 1)[1]
    assert not list(folder.glob("db/artifacts/[cw]*/.*.part"))
    assert outcome(finish(start(folder, *RUN))[0]) == expected


def test_studies_that_start_together_share_their_jobs_and_a_second_run_is_refused(tmp_path):
    lab = TinyLab(tmp_path)
    (tmp_path / "slow.py").write_text(
        "from filelock import FileLock\nfrom gaic_lab.training.trick import Trick\n"
        "class Slow(Trick):\n"
        "    def start(self, run):\n"
        "        with open('started', 'a') as log: print(file=log)\n"
        "        with FileLock('gate'): pass\n"
    )
    for name in "ab":
        lab.study(f'name = "{name}"\n[tricks.slow]\nfile = "slow.py"', f"{name}.toml")
    gate = FileLock(tmp_path / "gate")
    gate.acquire()
    both = [start(tmp_path, "study", "run", f"{name}.toml", "--json") for name in "ab"]
    wait_for(lambda: len(list(tmp_path.glob("db/artifacts/progress/study-*.json"))) == 2)
    assert "already running" in finish(start(tmp_path, "study", "run", "a.toml"), 2)[1]
    assert "running" in finish(start(tmp_path, "leaderboard"))[0]
    gate.release()
    first, second = (outcome(finish(process)[0]) for process in both)
    assert first == second
    assert (tmp_path / "started").read_text() == "\n\n"  # Once for each fold.


def test_a_recipe_that_always_kills_its_worker_fails_one_trial(tmp_path):
    lab = TinyLab(tmp_path)
    (tmp_path / "die.py").write_text(
        "import os\nfrom gaic_lab.training.trick import Trick\n"
        "class Die(Trick):\n    def start(self, run):\n        os.kill(os.getpid(), 9)\n"
    )
    lab.study('data.only_folds = [0]\n[tricks.die]\nfile = "die.py"\nenabled = [false, true]')
    out, _ = finish(start(tmp_path, "study", "run", "tiny.toml"))
    assert "trial 0: AUC" in out
    assert "trial 1 failed: its worker kept dying" in out


def test_a_dask_cluster_that_loses_a_worker_gives_the_local_result(undisturbed):
    expected, folder = undisturbed
    dask, address_file = str(Path(sys.executable).with_name("dask")), folder / "scheduler.json"
    loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    common = [*loopback, "--scheduler-file", str(address_file)]
    cluster = [subprocess.Popen([dask, "scheduler", "--port", "0", *common], cwd=folder, stderr=subprocess.DEVNULL)]
    try:
        address = wait_for(lambda: address_file.exists() and address_file.read_text().partition('"address": "')[2])
        worker = [dask, "worker", "--nthreads", "1", "--no-nanny", *common]
        cluster += [subprocess.Popen(worker, cwd=folder, stderr=subprocess.DEVNULL) for _ in range(2)]
        process = start(folder, *RUN, "--scheduler", address.partition('"')[0])
        lock = folder / "db/artifacts/locks" / f"{in_mid_job(folder)[0].stem}.lock"
        busy = wait_for(
            lambda: [
                w
                for w in cluster[1:]
                if any(Path(f.path).parent == lock.parent for f in psutil.Process(w.pid).open_files())
            ]
        )
        busy[0].kill()
        assert outcome(finish(process)[0]) == expected
    finally:
        for member in cluster:
            member.kill()
            member.wait()
