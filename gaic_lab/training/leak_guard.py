"""The one place where tricks' rows are kept from carrying a label for a validation pair."""

from dataclasses import replace

import numpy as np

from gaic_lab.training.rows import Rows
from gaic_lab.training.run import Run

REMOVED, UNLABELLED = "leak_guard.rows_removed", "leak_guard.labels_removed_in_epochs"
"""The entries of a fold's report that count such rows."""


def without_validation_pairs(run: Run, rows: Rows, *, keep_places: bool = False) -> Rows:
    """The rows, less those that have a label and are one of the fold's validation pairs.

    With `keep_places` they only lose their labels, for an epoch whose number of steps is fixed.
    """
    if run.fold is None or not (leaks := run.fold.holds_out(rows.pairs) & (rows.weights != 0)).any():
        return rows
    entry = UNLABELLED if keep_places else REMOVED
    run.report[entry] = run.report.get(entry, 0) + int(leaks.sum())
    if keep_places:
        return replace(rows, targets=np.where(leaks, 0, rows.targets.T).T, weights=np.where(leaks, 0, rows.weights))
    return rows[~leaks]
