"""Asking what to submit, and having it written."""

from typing import TYPE_CHECKING, ClassVar, NamedTuple

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import Checkbox

from gaic_lab.display import plain
from gaic_lab.execution.options import Options, Reporter
from gaic_lab.store.tables import Trial
from gaic_lab.tui.background import IMPORTING
from gaic_lab.tui.dialogs import ChoiceDialog
from gaic_lab.tui.standings import View

if TYPE_CHECKING:
    from gaic_lab.lab.submit import Method

_BLENDS: dict["Method", str] = {
    "hill": "fitted weights",
    "mean": "equal weights",
    "rank": "mean of ranks",
    "stack": "stacker",
    "best": "as a run would",
}


class SubmitRequest(NamedTuple):
    """What the user has chosen to submit."""

    trials: list[Trial]
    method: "Method | None"
    zipped: bool = False
    refit: bool = False


class SubmitDialog(ChoiceDialog[SubmitRequest]):
    """A dialog that offers the selected trial and the blends."""

    BINDINGS: ClassVar = [Binding("z", "tick('zip')"), Binding("f", "tick('refit')")]

    def __init__(self, view: View) -> None:
        options: list[tuple[Text, SubmitRequest]] = []
        if view.selected:
            options.append((plain(f"Trial {view.selected.name}"), SubmitRequest([view.selected.trial], None)))
        marked = [row.trial for row in view.marked] if len(view.marked) > 1 else []
        current = len(options) if marked else 0
        members = f"the {len(marked)} marked trials" if marked else "the best trials"
        by_rank = view.standings.metric in view.standings.study.task.rank_metrics
        methods = [method for method in _BLENDS if by_rank or method != "rank"]
        options += [(Text(f"Blend of {members}: {_BLENDS[way]}"), SubmitRequest(marked, way)) for way in methods]
        super().__init__("Write a submission", options, current)

    def extras(self) -> ComposeResult:
        yield Checkbox("Zip it, as Tianchi wants (z)", id="zip", compact=True)
        yield Checkbox("Train again on every labelled row (f)", id="refit", compact=True)

    def action_tick(self, name: str) -> None:
        self.query_one(f"#{name}", Checkbox).toggle()

    def answer(self, value: SubmitRequest | None) -> None:
        zipped, refit = (box.value for box in self.query(Checkbox))
        super().answer(value and value._replace(zipped=zipped, refit=refit))


class _Warnings(Reporter):
    """Collects warnings, to show them with the outcome."""

    def __init__(self) -> None:
        self.lines: list[str] = []

    def warn(self, line: str) -> None:
        self.lines.append(f"Warning: {line}")


def submit(view: View, request: SubmitRequest) -> str:
    """Write the submission, which can be slow, and return what to tell the user."""
    with IMPORTING:
        from gaic_lab.lab.submit import submit

    standings, warnings = view.standings, _Warnings()
    submitted = submit(
        view.workspace,
        standings.study.name,
        [trial.full_name for trial in request.trials],
        Options(reporter=warnings),
        blend=request.method,
        across=standings.across,
        zipped=request.zipped,
    )
    return " ".join([*submitted.summary(), *warnings.lines])
