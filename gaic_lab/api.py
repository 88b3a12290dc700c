"""gaic-lab from Python, for notebooks and scripts.

>>> lab = Lab()
>>> lab.run("studies/oppo.toml")
>>> lab.leaderboard("oppo").head()
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd

from gaic_lab.analysis.blend import Method
from gaic_lab.analysis.compare import compare
from gaic_lab.analysis.effects import effects
from gaic_lab.analysis.predictions import mean_probability
from gaic_lab.analysis.rows import out_of_fold_columns, suspect_labels
from gaic_lab.analysis.selection import choose, write_submission
from gaic_lab.analysis.submission_log import submission_record
from gaic_lab.errors import InputError, RunError
from gaic_lab.execution.options import Options, Reporter
from gaic_lab.store import queries
from gaic_lab.store.outputs import flatten
from gaic_lab.store.tables import Trial
from gaic_lab.store.workspace import Workspace

__all__ = ["InputError", "Lab", "Options", "Reporter", "RunError"]

TrialName = int | str | None
"""A number, `"lexical"`, `"other-study:7"`, or None for the best."""


class Lab:
    """A workspace. Relative paths are taken from its folder. A fault in the input raises `InputError`."""

    def __init__(self, folder: Path | str = ".") -> None:
        self._workspace = Workspace(folder)

    def run(
        self,
        file: Path | str | None = None,
        *,
        trials: int | None = None,
        minutes: float | None = None,
        options: Options | None = None,
    ) -> pd.DataFrame:
        """Run or resume a study file, or the demo, and return its leaderboard."""
        from gaic_lab.lab.demo import write_demo
        from gaic_lab.lab.run import run_study

        workspace = self._workspace
        path = queries.study_file(workspace, workspace.root / file) if file else write_demo(workspace)
        return self.leaderboard(run_study(workspace, path, options or Options(), trials, minutes).name)

    def try_recipe(
        self, study: str, changes: Mapping[str, Any], *, start: TrialName = None, options: Options | None = None
    ) -> int:
        """Run the `start` trial's recipe with changes, such as `{"tricks.fgm.epsilon": 0.3}`. Returns its number."""
        from gaic_lab.lab.experiments import try_recipe

        found = queries.find_study(self._workspace, study)
        return try_recipe(self._workspace, found, self._trial(study, start), changes, options or Options()).number

    def leaderboard(self, study: str | None = None, *, across: bool = False) -> pd.DataFrame:
        """Best first, with a column for each setting. `across` takes in the studies with the same data and folds."""
        return pd.DataFrame(map(flatten, queries.leaderboard(self._workspace, study, across=across).records()))

    def out_of_fold(self, study: str, trial: TrialName = None) -> pd.DataFrame:
        """`row`, `fold`, `label` and `prediction`, in the train file's order."""
        columns = out_of_fold_columns(self._workspace, self._trial(study, trial))
        return pd.DataFrame(columns).astype({"prediction": float})

    def test_predictions(self, study: str, trial: TrialName = None) -> pd.DataFrame:
        """`row` and `prediction`, the mean of the folds' models, in the test file's order."""
        board = queries.leaderboard(self._workspace, study)
        found = choose(self._workspace, board, [] if trial is None else [self._trial(study, trial)], None).best_single
        predictions = mean_probability(self._workspace.artifacts, [result.job for result in found.fold_results])
        return pd.DataFrame({"row": range(len(predictions)), "prediction": predictions})

    def compare(self, study: str, a: TrialName, b: TrialName) -> dict[str, Any]:
        """A − B: `delta`, its 95 % interval from `low` to `high`, a `verdict`, and more."""
        metric = queries.find_study(self._workspace, study).metric
        return compare(self._workspace, self._trial(study, a), self._trial(study, b), metric).record()

    def effects(self, study: str, *, across: bool = False) -> pd.DataFrame:
        """A row for each trick: `delta`, `low`, `high`, and the `seconds` that it adds."""
        board = queries.leaderboard(self._workspace, study, across=across)
        return pd.DataFrame(map(asdict, effects(self._workspace, board)))

    def labels(self, study: str) -> pd.DataFrame:
        """The train rows most likely to be mislabelled, the likeliest first."""
        return pd.DataFrame(suspect_labels(self._workspace, queries.leaderboard(self._workspace, study)))

    def submit(
        self,
        study: str,
        trials: Sequence[TrialName] = (),
        *,
        blend: Method | None = None,
        test: Path | str | None = None,
        out: Path | str | None = None,
        zipped: bool = False,
        options: Options | None = None,
    ) -> dict[str, Any]:
        """Write the best of `trials` (by default, of all) or their `blend`. Returns its entry in the log."""
        workspace = self._workspace
        named = [self._trial(study, trial) for trial in trials]
        selection = choose(workspace, queries.leaderboard(workspace, study), named, blend, late=test is not None)
        late = None
        if test is not None:
            from gaic_lab.lab.models import score_late

            late = score_late(workspace, selection, workspace.root / test, None, options or Options())
        path = None if out is None else workspace.root / out
        return submission_record(write_submission(workspace, selection, path, zipped=zipped, late=late))

    def _trial(self, study: str, name: TrialName) -> Trial:
        return queries.find_trial(self._workspace, queries.find_study(self._workspace, study), name)
