"""The commands around a contest's record, on workspaces of a few sizes: `python -m benchmarks.record [TRIALS …]`."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from gaic_lab.api import Lab
from tests.synthetic import fill_workspace

COMMANDS = [
    "--help",
    "leaderboard",
    "check synthetic",
    "report synthetic --out report.html",
    "study export synthetic --folds folds.csv",
    "study export synthetic --test-predictions test.csv",
    "study merge ../small",
]


def seconds(folder, command):
    began = time.perf_counter()
    subprocess.run([sys.executable, "-m", "gaic_lab", *command.split()], cwd=folder, check=True, capture_output=True)
    return round(time.perf_counter() - began, 2)


def tracking(folder):
    """What a script pays for a trial of five folds with 10,000 points."""
    began = time.perf_counter()
    with Lab(folder).track("synthetic") as trial:
        for fold, _, valid in trial.splits():
            for step in range(2000):
                trial.log(fold, step=step, loss=1 / (1 + step))
            trial.predict(fold, np.linspace(0, 1, len(valid)))
    return round(time.perf_counter() - began, 2)


def main():
    for trials in list(map(int, sys.argv[1:])) or (12, 10_000):
        with tempfile.TemporaryDirectory() as name:
            fill_workspace(Path(name, "small"), name="theirs")
            folder = fill_workspace(Path(name, "ours"), trials=trials).root
            found = {command: seconds(folder, command) for command in COMMANDS}
            found["study merge ../ours, from the small one"] = seconds(Path(name, "small"), "study merge ../ours")
            print(json.dumps({"trials": trials, **found, "tracking": tracking(folder)}), flush=True)


if __name__ == "__main__":
    main()
