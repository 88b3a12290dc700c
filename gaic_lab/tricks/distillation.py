"""Train also on a blend's predictions for train, test and unlabelled pairs (Hinton et al. 2015).

`study distil` stores them, apart for each fold: a fold's come only from models that did not train on that fold.
"""

import numpy as np

from gaic_lab.spec.settings import Positive
from gaic_lab.training.rows import Rows
from gaic_lab.training.run import Run
from gaic_lab.training.trick import Trick

_SOFT_LABELS = "soft labels"


class Distillation(Trick):
    soft_labels: str = ""
    """The name under which `study distil` has stored the blend's predictions."""
    weight: Positive = 1.0
    """The weight of the loss of a row that the blend has labelled."""

    def stored_inputs(self) -> dict[str, str]:
        return {_SOFT_LABELS: self.soft_labels}

    def edit_rows(self, rows: Rows, run: Run, rng: np.random.Generator) -> Rows:
        outputs = run.upstream[_SOFT_LABELS].test  # NaN for a pair that this fold must not learn from.
        known = np.isfinite(run.task.by_class(outputs)).all(axis=1)
        run.report["distillation.rows_added"] = int(known.sum())
        return rows + Rows.labelled(run.corpus.pairs[known], run.task.link(outputs[known]), self.weight)
