"""What the application has read from the workspace, and how it keeps that fresh."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from gaic_lab.display import marks
from gaic_lab.lab import browse
from gaic_lab.lab.browse import Leaderboard
from gaic_lab.lab.recipe_words import LEADERS, RecipeWords
from gaic_lab.spec.params import is_switch, trick_name, tricks_on
from gaic_lab.store.live import Live
from gaic_lab.store.tables import Study, Submission, Trial
from gaic_lab.store.workspace import Workspace


class TrialRow:
    """A trial in the list. Of thousands, few are ever drawn, so its words are made on demand."""

    def __init__(self, standings: "Standings", trial: Trial, place: int) -> None:
        self._board, self._words = standings.board, standings.words
        self.trial, self.place = trial, place

    @cached_property
    def name(self) -> str:
        return self._board.name_of(self.trial)

    @cached_property
    def marks(self) -> list[str]:
        return marks(self.trial.params)

    @cached_property
    def tricks(self) -> list[str]:
        return tricks_on(self.trial.params)

    @cached_property
    def settings(self) -> str:
        """The versions and settings that vary in the study."""
        return " ".join(self._words(self.trial, in_full=True))

    @cached_property
    def own_settings(self) -> str:
        """Those among them that are not the usual ones."""
        return " ".join(self._words(self.trial))

    @cached_property
    def text(self) -> str:
        """What a filter searches, besides the tricks."""
        return f"{self.name} {self.settings} {self.trial.note} {self.trial.failure}".casefold()


class Standings:
    """A leaderboard, with what it takes to lay it out."""

    def __init__(self, board: Leaderboard, across: bool, submissions: list[Submission]) -> None:
        self.board, self.across, self.submissions = board, across, submissions
        self.study, self.metric = board.study, board.metric
        self.folds: list[int] = board.study.folds
        recipes = [trial.params for trial in board.trials[:LEADERS] if trial.has_recipe]
        self.marks = sorted({mark for recipe in recipes for mark in marks(recipe)})
        self.longest_marks = max((" ".join(marks(recipe)) for recipe in recipes), key=len, default="")
        self.words = RecipeWords(board.trials)
        self.rows = [TrialRow(self, trial, place) for place, trial in enumerate(board.trials, 1)]
        self.by_state: dict[str, list[TrialRow]] = {}
        for row in self.rows:
            self.by_state.setdefault(row.trial.state, []).append(row)
        self.best = next(iter(self.by_state.get("complete", [])), None)

    @cached_property
    def switches(self) -> dict[str, tuple[str, str]]:
        """Each trick's switch, with the trick's name and mark."""
        keys = filter(is_switch, set().union(*(trial.params for trial in self.board.trials)))
        return {key: (trick_name(key), marks({key: True})[0]) for key in keys}


@dataclass(frozen=True)
class Snapshot:
    """The workspace at one moment."""

    stamp: object = None
    studies: list[Study] = field(default_factory=list)
    standings: Standings | None = None
    live: Mapping[int, Live] = field(default_factory=dict)
    """The progress of each running study, by its id."""
    is_running: bool = False
    """Whether a command that can be stopped is running the study on show."""


@dataclass(frozen=True)
class View:
    """What a page is asked to show."""

    workspace: Workspace
    standings: Standings
    live: Mapping[int, Live]
    selected: TrialRow | None
    marked: list[TrialRow]
    """The marked trials, best first."""


def read(workspace: Workspace, name: str | None, across: bool, last: Snapshot) -> Snapshot:
    """The database is opened only if it has changed since `last`, so that watching does not hold up a run."""
    change = browse.last_change(workspace)
    running = last.standings.by_state.get("running", []) if last.standings else []
    if last.stamp != (change, name, across) or any(browse.has_lost_its_script(workspace, row.trial) for row in running):
        studies, standings = browse.studies(workspace), None
        if studies:
            board = browse.leaderboard(workspace, name, across=across)
            standings = Standings(board, across, browse.submissions(workspace, board.study.name, across=across))
            name = board.study.name
        last = Snapshot((change, name, across), studies, standings)
    live = browse.running_studies(workspace, last.studies)
    return replace(last, live=live, is_running=bool(last.standings and workspace.runner_of(last.standings.study.name)))
