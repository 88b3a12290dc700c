"""How honest the intervals are: in simulation, or between real trainings of one recipe under different seeds.

python -m benchmarks.intervals
python -m benchmarks.intervals WORKSPACE STUDY TRIAL    # a trial with many seeds
"""

import sys
from dataclasses import replace
from itertools import combinations

import numpy as np

from gaic_lab.analysis.difference import difference
from gaic_lab.analysis.predictions import OutOfFold
from gaic_lab.store.queries import find_study, find_trial
from gaic_lab.store.workspace import Workspace
from gaic_lab.tasks.metrics import AUC
from tests.analysis.simulation import BY_METRIC, SCENARIOS, coverage


def false_winners(folder: str, study: str, trial: str) -> None:
    """Each seed stands for another team's model, which is the case in which one seed gets a verdict."""
    workspace = Workspace(folder)
    whole = OutOfFold.load(workspace.artifacts, find_trial(workspace, find_study(workspace, study), trial))
    seeds = [
        replace(whole, by_seed={seed: own}, pretrainings=frozenset([str(seed)]), has_recipe=False)
        for seed, own in whole.by_seed.items()
    ]
    wrong = [difference(a, b, AUC).is_clear for a, b in combinations(seeds, 2)]
    spread = np.std(whole.measure(AUC, whole.folds)[0].mean(axis=1), ddof=1)
    print(f"a winner in {sum(wrong)} of {len(wrong)} pairs of {len(seeds)} seeds, whose AUCs spread by {spread:.4f}")


if __name__ == "__main__":
    if sys.argv[1:]:
        false_winners(*sys.argv[1:])
    else:
        for name, scenario in (SCENARIOS | BY_METRIC).items():
            studies = 300 if name in SCENARIOS else 100
            shares = ", ".join(f"{key} {share:.1%}" for key, share in coverage(studies, scenario).items())
            print(f"{name}: {shares}", flush=True)
