"""A run's submission: kept up to date while a budget runs, and written a last time at the end."""

import time
from contextlib import suppress
from dataclasses import dataclass

from gaic_lab.analysis.selection import best_entry, can_submit
from gaic_lab.errors import InputError, RunError, faults_in
from gaic_lab.execution.options import Reporter
from gaic_lab.lab.freshness import SUBMITTED_INPUTS, StudyNow
from gaic_lab.lab.submit import Submitted, write_submission
from gaic_lab.search.budget import Budget
from gaic_lab.store.outputs import Outputs
from gaic_lab.store.queries import Leaderboard, leaderboard
from gaic_lab.store.workspace import Workspace


class _Silence(Reporter):
    """A reporter for a submission that is not the run's last, which gives any warnings that still hold."""

    def warn(self, line: str) -> None:
        pass


@dataclass
class RunSubmission:
    """Submits the best that a study has: a trial, a reference or, if it `blends` and that is better, a blend."""

    workspace: Workspace
    study: str
    reporter: Reporter
    budget: Budget
    wanted: bool
    blends: bool
    _latest: Submitted | None = None

    def update(self) -> None:
        """Write the best submission so far, so that the run may be stopped at any moment."""
        began, earlier = time.monotonic(), self._latest
        if self.wanted and can_submit(board := leaderboard(self.workspace, self.study)):
            with suppress(InputError, RunError, OSError):  # What is still wrong at the end is reported then.
                if (written := self._write(board, _Silence())).submission.id != (earlier and earlier.submission.id):
                    score = f"{board.metric.label} {written.selection.score:.5f}"
                    self.reporter.say(f"  So far: {written.submission.file}, {score}")
        self.budget.submitting = time.monotonic() - began

    def finish(self, board: Leaderboard) -> None:
        """Write the run's last submission, if it has a test file and any predictions."""
        if self.wanted and can_submit(board):
            with faults_in("the study has run, but `gaic-lab submit` must write its submission"):
                written = self._write(board, self.reporter)
            for line in written.summary()[: 2 if written.selection.blend else 1]:
                self.reporter.say(line)

    def _write(self, board: Leaderboard, reporter: Reporter) -> Submitted:
        """Write the best entry, and set aside the one of this run that it replaces."""
        StudyNow(self.workspace, board.study).require(SUBMITTED_INPUTS, reporter)
        outputs, earlier = Outputs(self.workspace), self._latest
        self._latest = write_submission(outputs, board, best_entry(self.workspace, board, blends=self.blends), reporter)
        if earlier and earlier.submission.id != self._latest.submission.id:
            outputs.set_aside(earlier.submission)
        return self._latest
