"""A small shipped folder through each interface: `python -m benchmarks.shipped DIR PAIRS`. PAIRS has `a⇥b` lines."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import numpy as np

from gaic_lab.api import Predictor


def milliseconds(ask, questions):
    """The median and the 99th percentile of the time for one."""
    times = []
    for question in questions:
        began = time.perf_counter()
        ask(question)
        times.append(time.perf_counter() - began)
    return np.round(1000 * np.quantile(times, [0.5, 0.99]), 2).tolist()


def whole_process(command, stdin=None):
    """Its seconds, and its peak memory in MiB."""
    began = time.perf_counter()
    # A fresh parent, since a child's peak starts at the size of the process that forked it.
    measure = (
        "import os, subprocess, sys; p = subprocess.Popen(sys.argv[1:], stdout=-3); print(os.wait4(p.pid, 0)[2][2])"
    )
    peak = subprocess.check_output([sys.executable, "-c", measure, *command], stdin=stdin, stderr=subprocess.DEVNULL)
    return {"seconds": round(time.perf_counter() - began, 2), "MiB": int(peak) // 1024}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("pairs", type=Path)
    parser.add_argument("--rows", type=int, nargs="*", default=[100_000, 1_000_000])
    given = parser.parse_args()
    lines, program = given.pairs.read_bytes().splitlines(keepends=True), [sys.executable, given.folder / "predict.py"]

    found = {"start_ms": milliseconds(lambda line: subprocess.check_output(program, input=line), lines[:9])[0]}
    with subprocess.Popen(program, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as running:

        def ask(line):
            running.stdin.write(line)
            os.read(running.stdout.fileno(), 4096)

        ask(lines[0])
        found["pipe_ms"] = milliseconds(ask, lines[:2000])
    pairs = [[line.decode().split("\t")] for line in lines[:2000]]
    print(json.dumps(found | {"python_ms": milliseconds(Predictor(given.folder).predict, pairs)}), flush=True)

    with tempfile.TemporaryDirectory() as folder:
        for rows in given.rows:
            with (path := Path(folder, "pairs.tsv")).open("wb") as file:
                file.writelines(islice(cycle(lines), rows))
            command = whole_process([sys.executable, "-m", "gaic_lab", "predict", given.folder, path])
            print(
                json.dumps({"rows": rows, "predict": command, "predict.py": whole_process([*program, path])}),
                flush=True,
            )


if __name__ == "__main__":
    main()
