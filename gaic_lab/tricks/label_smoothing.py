"""Pull the labels towards an even guess (Szegedy et al. 2016)."""

from dataclasses import replace
from typing import Annotated

import numpy as np
from pydantic import Field

from gaic_lab.training.rows import Rows
from gaic_lab.training.run import Run
from gaic_lab.training.trick import Trick


class LabelSmoothing(Trick):
    tasks = ("binary", "multiclass")

    amount: Annotated[float, Field(ge=0, lt=1)] = 0.1
    """The share of a label that is spread evenly over the classes."""

    def edit_rows(self, rows: Rows, run: Run, rng: np.random.Generator) -> Rows:
        run.report["label_smoothing.rows_smoothed"] = len(rows)
        return replace(rows, targets=rows.targets * (1 - self.amount) + self.amount / len(run.task.words))
