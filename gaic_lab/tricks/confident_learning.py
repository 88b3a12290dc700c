"""Drop or down-weight training rows whose labels are probably wrong (Northcutt et al. 2021, through cleanlab).

The probabilities come from a grouped inner split of the fold's training rows. The study's own out-of-fold predictions
would leak: the models behind them trained on this fold's validation labels.
"""

from dataclasses import replace
from typing import Annotated

import numpy as np
from pydantic import Field

from gaic_lab.training.rows import Rows
from gaic_lab.training.run import Run
from gaic_lab.training.trick import Teacher, Trick


class ConfidentLearning(Trick):
    tasks = ("binary", "multiclass")
    needs_teacher = True

    inner_folds: Annotated[int, Field(ge=2, le=10)] = 3
    """Folds of the inner split. Each is one more training of the teacher."""
    share: Annotated[float, Field(gt=0, le=1)] = 0.1
    """The share of the rows that cleanlab flags to act on, the worst first."""
    weight: Annotated[float, Field(ge=0, lt=1)] = 0.0
    """The weight of those rows' loss; 0 drops them."""

    def upstream(self, teacher: Teacher) -> dict[str, Teacher]:
        splits = teacher.part.inner_splits(self.inner_folds)
        return {f"inner {k}": teacher.on_inner_split(part) for k, part in enumerate(splits)}

    def edit_rows(self, rows: Rows, run: Run, rng: np.random.Generator) -> Rows:
        assert run.fold is not None
        scores = np.empty((len(rows), *run.task.shape), dtype=np.float32)
        for k, part in enumerate(run.fold.inner_splits(self.inner_folds)):
            scores[np.searchsorted(run.fold.train, part.valid)] = run.upstream[f"inner {k}"].valid
        flagged = run.task.doubtful(run.fold.labels, run.task.link(scores))
        weights = rows.weights.copy()
        weights[flagged[: round(self.share * len(flagged))]] *= self.weight
        run.report["confident_learning.rows_flagged"] = len(flagged)
        fate = "reweighted" if self.weight else "dropped"
        run.report[f"confident_learning.rows_{fate}"] = int((weights < rows.weights).sum())
        return replace(rows, weights=weights)[weights > 0]
