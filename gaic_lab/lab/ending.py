"""A run's submission: kept up to date while a budget runs, and written for good at the end."""

import time
from contextlib import suppress
from dataclasses import dataclass

from gaic_lab.analysis.selection import best_entry, can_submit
from gaic_lab.errors import InputError, RunError, faults_in
from gaic_lab.execution.options import Reporter
from gaic_lab.lab.freshness import StudyNow
from gaic_lab.lab.submit import Submitted, write_submission
from gaic_lab.search.budget import Budget
from gaic_lab.store.edits import withdraw_submission
from gaic_lab.store.outputs import Outputs
from gaic_lab.store.queries import Leaderboard, leaderboard
from gaic_lab.store.workspace import Workspace


class _Silence(Reporter):
    def warn(self, line: str) -> None:
        """The last submission gives the warnings that still hold."""


@dataclass
class Ending:
    """Submits the best that a study has: a trial, a reference or, if it `blends` and that is better, a blend."""

    workspace: Workspace
    study: str
    reporter: Reporter
    budget: Budget
    wanted: bool
    blends: bool
    _latest: Submitted | None = None

    def update(self) -> None:
        """Replace the run's submission with the best so far, so that it may be stopped at any moment."""
        began, board = time.monotonic(), leaderboard(self.workspace, self.study)
        if self.wanted and can_submit(board):
            with suppress(InputError, RunError):  # What is still wrong at the end is reported then.
                written, earlier = self._write(board, _Silence())
                if not earlier or earlier.submission.id != written.submission.id:
                    self.reporter.say(f"  So far: {written.submission.file}, {written.score_words()}")
        self.budget.ending = time.monotonic() - began

    def finish(self, board: Leaderboard) -> None:
        """Write the run's last submission, if it has a test file and any predictions."""
        if self.wanted and can_submit(board):
            with faults_in("the study has run, but `gaic-lab submit` must write its submission"):
                written, _ = self._write(board, self.reporter)
                for line in written.summary()[: 2 if written.selection.blend else 1]:
                    self.reporter.say(line)

    def _write(self, board: Leaderboard, reporter: Reporter) -> tuple[Submitted, Submitted | None]:
        """The new submission, and the run's earlier one, which it replaces."""
        StudyNow(self.workspace, board.study).require(["train", "test", "sample_submission"], reporter)
        outputs, earlier = Outputs(self.workspace), self._latest
        written = write_submission(outputs, board, best_entry(self.workspace, board, blends=self.blends), reporter)
        if earlier and earlier.submission.id == written.submission.id:
            return written, earlier
        if earlier and withdraw_submission(self.workspace, earlier.submission):
            outputs.remove(self.workspace.root / earlier.submission.file)
        self._latest = written if written.is_new else None
        return written, earlier
