"""Train on a blend's predictions for train, test and unlabelled pairs (Hinton et al. 2015).

`study distil` stores them, apart for each fold: a fold's come only from models that did not train on that fold.
"""

import numpy as np

from gaic_lab.data.folds import among, unordered
from gaic_lab.spec.settings import Positive
from gaic_lab.training.rows import Rows
from gaic_lab.training.run import Run
from gaic_lab.training.trick import Trick

_SOFT_LABELS = "soft labels"


class Distillation(Trick):
    soft_labels: str = ""
    """The name under which `study distil` has stored the blend's predictions."""
    weight: Positive = 1.0
    """The weight of the loss of a test or unlabelled pair."""

    def stored_inputs(self) -> dict[str, str]:
        return {_SOFT_LABELS: self.soft_labels}

    def edit_rows(self, rows: Rows, run: Run, rng: np.random.Generator) -> Rows:
        outputs = run.upstream[_SOFT_LABELS].test  # NaN for a pair that this fold must not learn from.
        known = np.isfinite(outputs.reshape(len(outputs), -1)).all(axis=1)
        fold, pairs, weights = run.fold, run.corpus.pairs[known], np.full(len(known), self.weight)
        assert fold is not None
        weights[fold.train] = 1 if fold.weights is None else fold.weights
        # A true label would be learnt by heart, and take the student away from its teachers on new pairs.
        untaught = rows[~among(unordered(rows.pairs), unordered(pairs))]
        run.report["distillation.rows_taught"] = len(pairs)
        return untaught + Rows.labelled(pairs, run.task.link(outputs[known]), weights[known])
