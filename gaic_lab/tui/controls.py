"""The actions that start, stop and delete work."""

from collections.abc import Callable
from functools import partial

from rich.text import Text
from textual.screen import Screen

from gaic_lab.display import plain
from gaic_lab.lab import background
from gaic_lab.spec.params import Params
from gaic_lab.store.tables import Study
from gaic_lab.store.workspace import Workspace
from gaic_lab.tui.background import EXPLAINED, IMPORTING, Change, in_thread, tell
from gaic_lab.tui.dialogs import ChoiceDialog
from gaic_lab.tui.standings import TrialRow, View
from gaic_lab.tui.submitting import SubmitRequest
from gaic_lab.tui.variant_form import VariantForm


class Controls:
    """Asks the user, and then has `lab` do it. The work runs in its own process, so quitting does not stop it."""

    def __init__(self, screen: Screen[None], workspace: Workspace) -> None:
        self._screen, self._workspace = screen, workspace

    def run(self, studies: list[Study], shown: Study | None) -> None:
        with IMPORTING:
            files = background.study_files(self._workspace, studies)
        if not files:
            return tell(self._screen, "There is no study file; make one with `gaic-lab study init`.", error=True)

        def chosen(file: str | None) -> None:
            if file:
                self._start(files[file], partial(background.start_run, self._workspace, files[file], file))

        current = next((n for n, file in enumerate(files) if shown and file == shown.file), 0)
        options = [(plain(file), file) for file in files]
        self._screen.app.push_screen(ChoiceDialog("Start or resume a study", options, current), chosen)
        return None

    def stop(self, study: Study) -> None:
        def stop() -> str:
            background.stop(self._workspace, study.name)
            return f"Stopping {study.name}. Finished work is kept."

        self._confirm(f"Stop {study.name}?", "Stop it; it can be resumed", stop)

    def vary(self, study: Study, row: TrialRow) -> None:
        def chosen(changes: Params | None) -> None:
            if changes:
                self._start("a variant", partial(background.start_variant, self._workspace, study, row.trial, changes))

        if row.trial.has_recipe:
            self._screen.app.push_screen(VariantForm(row.name, row.trial), chosen)
        else:
            tell(self._screen, f"Trial {row.name} has no recipe to vary.", error=True)

    def refit(self, view: View, request: SubmitRequest) -> None:
        method = [f"--method={request.method}"] if request.method else []
        options = [*method, *["--zip"] * request.zipped, *["--across"] * view.standings.across]
        start = partial(background.start_refit, self._workspace, view.standings.study, request.trials, *options)
        self._start("the refit", start)

    def drop(self, row: TrialRow) -> None:
        def drop() -> str:
            with IMPORTING:
                from gaic_lab.lab.cleanup import drop_trial

            drop_trial(self._workspace, row.trial.study.name, row.trial.name)
            return f"Dropped trial {row.name}."

        self._confirm(f"Drop trial {row.name}?", "Delete it, with its predictions", drop)

    def _confirm(self, question: str, yes: str, change: Callable[[], str]) -> None:
        def chosen(wanted: bool | None) -> None:
            if wanted:
                self._screen.post_message(Change(change))

        self._screen.app.push_screen(ChoiceDialog(question, [(Text("No"), False), (Text(yes), True)]), chosen)

    def _start(self, what: str, start: Callable[[], background.Started]) -> None:
        async def see_through() -> None:
            try:
                started = await in_thread(start)
                tell(
                    self._screen,
                    f"Started {what}. It goes on if you quit; its log is {self._workspace.shorten(started.log)}.",
                )
                tell(self._screen, await in_thread(started.outcome))
            except EXPLAINED as error:
                tell(self._screen, error, error=True)

        self._screen.run_worker(see_through)  # type: ignore[arg-type]
