"""Time everything but training, on synthetic data: at the contest's size, at ten times it, and with many trials.

python -m benchmarks.scale [PAIRS ...]
"""

import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
from loky import ProcessPoolExecutor

from gaic_lab.analysis.blend import fit_blend
from gaic_lab.analysis.scoring import fold_scores
from gaic_lab.data.dataset import split_dataset
from gaic_lab.data.study_files import StudyReader
from gaic_lab.data.texts import Texts
from gaic_lab.model.batch import Packer
from gaic_lab.model.corpora import build_corpus
from gaic_lab.spec.settings import DataSettings
from gaic_lab.tasks.metrics import AUC
from gaic_lab.training.rows import Rows
from gaic_lab.tricks.transitive import Transitive
from tests.synthetic import fill_workspace


def write_pairs(path: Path, count: int) -> None:
    """Sentences as long as the contest's, in Zipf-distributed ids. Nearby rows share some of them."""
    rng, sentences = np.random.default_rng(0), 3 * count
    lengths = 2 + rng.poisson(4.25, sentences)
    words, ends = list(map(str, (rng.zipf(1.2, lengths.sum()) % 20_000).tolist())), np.cumsum(lengths).tolist()
    texts = [" ".join(words[start:end]) for start, end in zip([0, *ends], ends, strict=False)]
    sides = (3 * np.arange(count)[:, None] + rng.integers(20, size=(count, 2))) % sentences
    rows = zip(sides.tolist(), (rng.random(count) < 0.375).tolist(), strict=True)
    path.write_text("".join(f"{texts[a]}\t{texts[b]}\t{label:d}\n" for (a, b), label in rows))
    table = pd.read_table(path, names=["a", "b", "label"], dtype={"a": str, "b": str})
    table.to_parquet(path.with_suffix(".parquet"))


def time_stages(path: Path) -> None:
    def timed(name: str, work: Callable[[], Any]) -> Any:
        began, result = time.perf_counter(), work()
        print(f"  {name:24}{time.perf_counter() - began:7.2f} s", flush=True)
        return result

    settings, rng = DataSettings(train=[path.name]), np.random.default_rng(0)
    rows = timed("reading", StudyReader(settings, path.parent).labelled)
    pairs = rows.train[0]
    timed("reading Parquet", StudyReader(DataSettings(train=[path.with_suffix(".parquet").name]), path.parent).labelled)
    dataset = timed("folds", lambda: split_dataset(Texts.gather([pairs], None), rows, None, settings))
    corpus = timed("vocabulary", lambda: build_corpus(dataset.texts, settings, None))
    split, pack, starts = dataset.split, Packer(corpus.vocabulary), range(0, len(pairs), 64)
    timed("packing an epoch", lambda: sum(len(pack(corpus.join(corpus.pairs[n : n + 64])).first) for n in starts))
    run: Any = SimpleNamespace(corpus=corpus, report={})
    timed("transitive closure", lambda: Transitive().edit_rows(Rows.labelled(corpus.pairs, split.labels), run, rng))
    predictions = [0.8 * rng.random(len(pairs)) + 0.2 * split.labels for _ in range(5)]
    timed("scoring", lambda: fold_scores(AUC, split, predictions[0], list(split.rows)))
    timed("blending five trials", lambda: fit_blend(predictions, split, AUC, "hill", use_all=False))
    print(f"  {'peak memory':24}{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:7.2f} GiB", flush=True)


def time_commands(commands: list[str], repeats: int = 5, **workspace: Any) -> None:
    with tempfile.TemporaryDirectory() as folder:
        fill_workspace(Path(folder), name="s", **workspace)
        for command in commands:
            times = []
            for _ in range(repeats):
                began = time.perf_counter()
                subprocess.run(
                    [sys.executable, "-m", "gaic_lab", *command.split()],
                    cwd=folder,
                    check=True,
                    stdout=subprocess.DEVNULL,
                )
                times.append(time.perf_counter() - began)
            print(f"  {command:24}{statistics.median(times):7.2f} s", flush=True)


def main(sizes: list[int]) -> None:
    for count in sizes:
        print(f"{count:,} pairs", flush=True)
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "train.tsv")
            for stage, arguments in ((write_pairs, (path, count)), (time_stages, (path,))):
                with ProcessPoolExecutor(1) as fresh:
                    fresh.submit(stage, *arguments).result()
        time_commands(["submit s"], repeats=1, trials=1, test_rows=count)
    print("100 trials of 100,000 rows")
    time_commands(["compare s 1 0", "effects s", "submit s --blend"], 3, trials=100, rows=100_000, test_rows=25_000)
    print("10,000 trials")
    time_commands(["--help", "leaderboard s", "leaderboard s --json"], trials=10_000)


if __name__ == "__main__":
    main(list(map(int, sys.argv[1:])) or [400_000, 4_000_000])
