"""Time whole processes on pretrained models: one epoch, the validation rows' predictions, and saving the weights.

python -m benchmarks.models GRADED_PAIRS [MODEL ...] [--rows 1600] [--busy]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import psutil

from benchmarks.work import ALLOCATOR
from gaic_lab.data.pairs import read_pairs
from gaic_lab.model.base import Base
from gaic_lab.model.hardware import best_precision

MODELS = (
    "FacebookAI/roberta-base",
    "distilbert/distilbert-base-uncased",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "FacebookAI/xlm-roberta-base",
    "sentence-transformers/all-mpnet-base-v2",
)
_RATE = 5e-5
_STUDY = """
data = {{ train = "train.parquet", valid = "valid.parquet" }}
model.base = "{model}"
finetune = {{ epochs = 1, batch_size = 32, lr = {rate} }}
"""


class Outcome(NamedTuple):
    seconds: float
    peak_bytes: int
    """Of the process and its children together, less the files that they map."""
    stored_bytes: int
    score: float


def _run(command: list[object], folder: Path, environment: dict[str, str]) -> tuple[float, int, str]:
    paths = {"PYTHONPATH": os.environ.get("PYTHONPATH", str(Path(__file__).parents[1])), "HF_HUB_OFFLINE": "1"}
    began, peak = time.perf_counter(), 0
    process = psutil.Popen(
        [sys.executable, "-m", *map(str, command)],
        cwd=folder,
        env=os.environ | paths | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    )
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            usages = [member.memory_info() for member in (process, *process.children(recursive=True))]
            peak = max(peak, sum(usage.rss - usage.shared for usage in usages))
        time.sleep(0.1)
    return time.perf_counter() - began, peak, process.stdout.read().decode()


def race(who: str, model: str, table: pd.DataFrame, rows: int) -> Outcome:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        table[:rows].to_parquet(folder / "train.parquet", index=False)
        table[rows:].to_parquet(folder / "valid.parquet", index=False)
        if who == "ours":
            (folder / "race.toml").write_text(_STUDY.format(model=model, rate=_RATE))
            seconds, peak, said = _run(
                ["gaic_lab", "study", "run", "race.toml", "--device", "cpu", "--json"], folder, {}
            )
            score = json.loads(said)[0]["score"]
        else:
            command = ["benchmarks.plain_finetune", folder, Base(model).folder, _RATE, best_precision("cpu"), who]
            seconds, peak, said = _run(command, folder, ALLOCATOR)
            score = float(said.splitlines()[-1])
        return Outcome(seconds, peak, sum(path.stat().st_size for path in folder.rglob("*.safetensors")), score)


def beside_busy_process(model: str, table: pd.DataFrame, rows: int) -> Outcome:
    busy = subprocess.Popen([sys.executable, "-c", "while True: pass"])
    try:
        return race("ours", model, table, rows)
    finally:
        busy.kill()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pairs", type=Path, help="such as the STS Benchmark's train file")
    parser.add_argument("models", nargs="*", default=MODELS, metavar="MODEL")
    parser.add_argument("--rows", type=int, default=1600, help="to train on; a quarter as many validate")
    parser.add_argument("--peers", nargs="*", default=["trainer", "grouped"], choices=["trainer", "grouped"])
    parser.add_argument("--busy", action="store_true", help="also time us beside a process that takes a whole core")
    given = parser.parse_args()
    pairs = read_pairs(given.pairs, labelled=True)
    table = pd.DataFrame({"a": pairs.a, "b": pairs.b, "label": list(map(float, pairs.cells["label"]))})
    table = table.sample(given.rows * 5 // 4, random_state=0)
    for model in given.models:
        print(model, Base(model).architecture, flush=True)  # This downloads it, before any clock runs.
        outcomes = {who: race(who, model, table, given.rows) for who in ("ours", *given.peers)}
        outcomes |= {"ours, busy": beside_busy_process(model, table, given.rows)} if given.busy else {}
        for who, (seconds, peak, stored, score) in outcomes.items():
            sizes = f"peak {peak / 2**20:6,.0f} MiB  stored {stored / 2**20:6,.0f} MiB"
            print(
                f"  {who:11}{seconds:6.1f} s  {seconds / outcomes['ours'].seconds:5.2f}x  {sizes}  Pearson {score:.4f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
