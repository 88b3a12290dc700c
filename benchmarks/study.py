"""Time a whole study of the five tricks against a plain Optuna script over the Trainer that runs the same trials.

python -m benchmarks.study TRAIN TEST [--rows 2000] [--trials 20]
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import fmean

from benchmarks.work import ALLOCATOR
from gaic_lab.store.queries import in_detail, leaderboard
from gaic_lab.store.tables import Trial
from gaic_lab.store.workspace import Workspace
from gaic_lab.tasks.metrics import AUC

# The model is BertModel's equal, and FGM's norm is the usual script's.
_STUDY = """
name = "race"
data = { train = "train.tsv", test = "test.tsv", folds = 5 }
model = { layers = 2, hidden = 128, architecture = "bert" }
pretrain = { epochs = 5, batch_size = 128, lr = 1e-3, mask_rate = 0.15 }
finetune = { epochs = 2, pooling = "cls", lr = { low = 3e-4, high = 1.5e-3, log = true } }

[tricks]
swap.enabled = [false, true]
transitive.enabled = [false, true]
fgm = { enabled = [false, true], norm = "table" }
vat.enabled = [false, true]
pseudo_labels = { enabled = [false, true], soft = false, share = 0.5 }
confident_learning.enabled = [false, true]
"""


def _timed(*command: object, folder: Path) -> float:
    """Both sides get the allocator's settings that our workers have."""
    began = time.perf_counter()
    subprocess.run([sys.executable, "-m", *map(str, command)], cwd=folder, env=os.environ | ALLOCATOR, check=True)
    return time.perf_counter() - began


def savings(workspace: Workspace, trials: list[Trial]) -> tuple[float, float]:
    """By what factors pruning, and then the reuse of teachers, cut the seconds that our jobs took."""
    roles = {key: role for trial in trials for key, role in trial.jobs.items()}
    artifacts = workspace.artifacts
    took = {key: artifacts.result(key).seconds for key in roles if artifacts.is_whole("results", key)}
    actual = unpruned = sum(took.values())
    unshared = sum(took[key] for key, role in roles.items() if role == "pretraining")
    for trial in trials:
        usual = fmean(took[result.job] for result in trial.fold_results)
        unpruned += usual * sum(key not in took for key in trial.jobs)
        unshared += sum(took.get(key, usual) for key, role in trial.jobs.items() if role != "pretraining")
    return unpruned / actual, unshared / unpruned


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("train", type=Path, help="a headerless TSV, as is TEST")
    parser.add_argument("test", type=Path)
    parser.add_argument("--rows", type=int, default=2000, help="drawn from each file")
    parser.add_argument("--trials", type=int, default=20)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for source, file in ((given.train, "train.tsv"), (given.test, "test.tsv")):
            lines = random.Random(0).sample(source.read_text(encoding="utf-8").splitlines(), given.rows)
            (folder / file).write_text("\n".join(lines), encoding="utf-8")
        (folder / "race.toml").write_text(_STUDY)
        ours = _timed("gaic_lab", "study", "run", "race.toml", "--trials", given.trials, folder=folder)
        peer = _timed("benchmarks.plain_study", folder, folder=Path(__file__).parents[1])
        board = leaderboard(workspace := Workspace(folder))
        pruning, reuse = savings(workspace, in_detail(workspace, [trial for trial in board.trials if trial.has_recipe]))
    print(f"ours: best AUC {board.complete[0].score(AUC):.4f}, {ours:.0f} s; the script: {peer:.0f} s")
    rest = peer / ours / pruning / reuse
    print(f"{peer / ours:.1f}x sooner: {pruning:.2f}x pruning, {reuse:.2f}x reuse, {rest:.2f}x steps and workers")


if __name__ == "__main__":
    main()
