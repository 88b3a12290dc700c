"""Score what `study init` and `study run` submit in a given time, on rows whose labels they never see.

python -m benchmarks.defaults TRAIN HIDDEN [--unlabelled F] [--metric auc] [--minutes 2 5 10] [--parts]

TRAIN and HIDDEN are CSV files with a header and three columns: two texts and a label. `--cross-encoder` times
sentence-transformers instead.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
from scipy.stats import spearmanr
from sklearn.metrics import accuracy_score, roc_auc_score

_SCORERS = {
    "auc": roc_auc_score,
    "accuracy": accuracy_score,
    "spearman": lambda labels, answers: spearmanr(labels, answers).statistic,
}
_PARTS = {
    "lexical": ["--trial", "lexical"],
    "trees": ["--trial", "trees"],
    "best trial": [],
    "hill": ["--blend"],
    "stack": ["--method", "stack"],
    "hill, refitted": ["--blend", "--refit"],
}


def _call(folder: Path, *command: object) -> str:
    return subprocess.run(list(map(str, command)), cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout


def entries(given: argparse.Namespace, minutes: float, folder: Path) -> Iterator[tuple[str, Path, dict[str, Any]]]:
    """Each submission that is made in `folder`, where `test.csv` lies: its name, its file and what else is known."""
    began, command = time.perf_counter(), [sys.executable, "-m", "gaic_lab"]
    if given.cross_encoder:
        script = Path(__file__).with_name("cross_encoder.py")
        said = _call(
            folder, sys.executable, script, given.cross_encoder, given.train, "test.csv", "answers.txt", minutes
        )
        yield "CrossEncoder", folder / "answers.txt", {"seconds": round(float(said.split()[-1]))}
        return
    options = {"train": given.train, "test": "test.csv", "metric": given.metric, "minutes": minutes}
    options |= {name: value for name in ("unlabelled", "base") if (value := getattr(given, name))}
    said = _call(folder, *command, "study", "init", "race", *(f"--{name}={value}" for name, value in options.items()))
    ready = time.perf_counter()
    print(said, _call(folder, *command, "study", "run", "studies/race.toml"), file=sys.stderr)
    times: dict[str, Any] = {"seconds": round(time.perf_counter() - began), "init_seconds": round(ready - began)}
    last = json.loads(_call(folder, *command, "submissions", "race", "--json"))[-1]
    effects = json.loads(_call(folder, *command, "effects", "race", "--json"))
    times["intervals"] = [round(one["high"] - one["low"], 4) for one in effects if one["low"] is not None]
    yield "submitted", folder / last["file"], {"validated": last["score"], "members": last["members"]} | times
    for name, arguments in _PARTS.items() if given.parts else ():
        written = json.loads(_call(folder, *command, "submit", "race", *arguments, "--json"))
        yield name, folder / written["file"], {"validated": written["score"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("train", "hidden", "--unlabelled"):
        parser.add_argument(name, type=lambda path: Path(path).resolve())
    parser.add_argument("--metric", choices=_SCORERS, default="auc")
    parser.add_argument("--minutes", type=float, nargs="+", default=[2, 5, 10])
    parser.add_argument("--parts", action="store_true", help="also score each reference, blend and refit")
    parser.add_argument("--base", help="for `study init`")
    parser.add_argument("--cross-encoder", metavar="MODEL")
    given = parser.parse_args()
    hidden = pd.read_csv(given.hidden, keep_default_na=False)
    test = hidden.iloc[:, :2]
    for minutes in given.minutes:
        with tempfile.TemporaryDirectory() as name:
            test.to_csv(Path(name) / "test.csv", index=False)
            for entry, file, facts in entries(given, minutes, Path(name)):
                score = _SCORERS[given.metric](hidden.iloc[:, 2], pd.read_csv(file, header=None)[0])
                print(json.dumps({"minutes": minutes, "entry": entry, "hidden": round(score, 4)} | facts), flush=True)


if __name__ == "__main__":
    main()
