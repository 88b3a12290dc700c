"""The contest's write-up, as one HTML file that needs nothing else."""

from datetime import date
from importlib.metadata import version
from pathlib import Path
from shlex import quote
from typing import Any, NamedTuple

from jinja2 import Environment, StrictUndefined

from gaic_lab import display
from gaic_lab.analysis.curves import best_so_far
from gaic_lab.analysis.effects import effects
from gaic_lab.analysis.rows import worst_pairs
from gaic_lab.analysis.selection import Answering, best_entry
from gaic_lab.analysis.submission_log import agreement, is_refit, made_of
from gaic_lab.errors import InputError
from gaic_lab.execution.options import Reporter
from gaic_lab.lab.browse import submissions
from gaic_lab.lab.check import check_study
from gaic_lab.lab.freshness import StudyNow
from gaic_lab.lab.recipe_words import RecipeWords
from gaic_lab.plots import Axis
from gaic_lab.spec.params import in_effect, tricks_on
from gaic_lab.store.outputs import Outputs
from gaic_lab.store.queries import Leaderboard, leaderboard, load_trials
from gaic_lab.store.tables import Submission, Trial
from gaic_lab.store.workspace import Workspace

_LEADERS, _WORST = 20, 15


class _Entry(NamedTuple):
    """The contest entry that a report describes."""

    method: str
    score: float
    threshold: float | None
    members: list[tuple[Trial, float]]
    submission: Submission | None = None
    refit: bool = False
    dropped: int = 0
    """The number of its members that have been deleted since."""


def write_report(workspace: Workspace, name: str, out: Path, reporter: Reporter, *, across: bool, force: bool) -> None:
    """Write the report of a study and, if `across`, of those on the same folds."""
    board, outputs = leaderboard(workspace, name, across=across), Outputs(workspace, force)
    outputs.check(out)
    if change := StudyNow(workspace, board.study).change(["train"]):
        reporter.warn(f"{change} has changed since the study ran; the report is about it as it was then.")
    # Users' text is escaped wherever it stands, and its control characters are spelt out.
    pages = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True, finalize=_shown
    )
    template = pages.from_string((Path(__file__).parent / "templates" / "report.html").read_text(encoding="utf-8"))
    outputs.write({out: template.render(_facts(workspace, board, across)).encode()})


def _shown(value: object) -> object:
    return display.lines(value).plain if type(value) is str else value


def _facts(workspace: Workspace, board: Leaderboard, across: bool) -> dict[str, Any]:
    study, metric = board.study, board.metric
    log = submissions(workspace, study.name, across=across)
    entry = _entry(workspace, board, log)
    shown = [trial for trial in board.trials if not trial.is_reference][:_LEADERS]
    shown += [trial for trial in board.trials if trial.is_reference]
    heaviest = max(entry.members, key=lambda member: member[1])[0] if entry.members else None
    texts, split = workspace.artifacts.texts(study.data_key), workspace.artifacts.split(study.data_key)
    checked = check_study(workspace, study, texts, heaviest, {})
    if checked.trial is None:
        raise InputError(f"the study {study.name!r} has no finished trial to report on")
    return {
        "study": study,
        "metric": metric,
        "board": board,
        "task": split.task.describe(split.labels),
        "entry": entry,
        "shown": shown,
        "words": RecipeWords(shown),
        "effects": effects(workspace, board),
        "progress": best_so_far(board),
        "log": log,
        "agreement": agreement(log),
        "checked": checked,
        "worst": worst_pairs(workspace, checked.trial, _WORST),
        "today": date.today(),
        "release": version("gaic-lab"),
        **{helper.__name__: helper for helper in (Axis, in_effect, made_of, quote, tricks_on)},
        "display": display,
    }


def _entry(workspace: Workspace, board: Leaderboard, log: list[Submission]) -> _Entry:
    """The submission with the best public score, or else the last, or else the best entry that there could be."""
    study, metric = board.study, board.metric
    own = [one for one in log if (one.split_key, one.metric_name) == (study.data.split_key, metric.name)]
    if not own:
        best = best_entry(workspace, board, blends=True, test=Answering.NOTHING)
        return _Entry(best.blend.method if best.blend else "trial", best.score, best.threshold, best.members)
    chosen = max(own, key=lambda one: (one.public is not None, metric.sign * (one.public or 0), one.written))
    weights = {member["id"]: member["weight"] for member in chosen.members}
    members = [(trial, weights[trial.id]) for trial in load_trials(workspace, Trial.id.in_(weights), detail=True)]
    return _Entry(
        chosen.method, chosen.score, chosen.threshold, members, chosen, is_refit(chosen), len(weights) - len(members)
    )
