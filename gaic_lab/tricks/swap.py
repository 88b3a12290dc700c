"""Train on both orders of a pair. Leave it off for asymmetric tasks, such as entailment."""

from dataclasses import replace

import numpy as np

from gaic_lab.spec.settings import Share
from gaic_lab.training.rows import Rows
from gaic_lab.training.run import Run
from gaic_lab.training.trick import Trick


class Swap(Trick):
    pretrains = True

    rate: Share = 0.5
    """The chance that an epoch sees a pair with its sides swapped."""

    def edit_rows(self, rows: Rows, run: Run, rng: np.random.Generator) -> Rows:
        run.report["swap.expected_rows_an_epoch"] = round(self.rate * len(rows))
        return rows

    def view(self, rows: Rows, rng: np.random.Generator) -> Rows:
        swapped = rng.random(len(rows)) < self.rate
        return replace(rows, pairs=np.where(swapped[:, None], rows.pairs[:, ::-1], rows.pairs))
