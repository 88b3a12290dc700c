"""One trial: its recipe, folds and curves, what its tricks did, and the pairs that it got most wrong."""

import time
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any, ClassVar

from rich.console import Group, RenderableType
from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Container, Grid

from gaic_lab.display import answer, duration, lines, number, plain
from gaic_lab.errors import InputError
from gaic_lab.lab.browse import Curves, in_detail, read_curves
from gaic_lab.lab.judge import mean_curve, picture, scores_by_epoch, worst_pairs
from gaic_lab.lab.recipe_words import ORIGINS
from gaic_lab.spec.params import in_effect, is_switch, show_value
from gaic_lab.store.live import state_of
from gaic_lab.store.tables import Trial
from gaic_lab.tasks.metrics import Metric
from gaic_lab.tasks.pictures import Picture
from gaic_lab.tui import keys
from gaic_lab.tui.background import EXPLAINED
from gaic_lab.tui.chart import Chart, by_epoch
from gaic_lab.tui.drawing import Card, table
from gaic_lab.tui.pages.page import Page
from gaic_lab.tui.preview import headline
from gaic_lab.tui.standings import TrialRow, View
from gaic_lab.tui.themes import Ink
from gaic_lab.tui.trial_charts import confusion_card, show_curves, show_logged, show_pictures, trial_charts

_LONGEST_TEXT = 300
_PRETRAINING = "Pretraining loss by epoch"


@dataclass
class Detail:
    """All that the page shows about one trial."""

    row: TrialRow
    trial: Trial
    scores: list[list[float]]
    """For each of its fold results, the score after each epoch."""
    picture: Picture | None = None
    worst: list[dict[str, Any]] = field(default_factory=list)
    fault: str = ""
    """Why the predictions could not be read."""
    logged: Curves = field(default_factory=dict)
    """The points that its script has logged."""


class TrialPage(Page[Detail]):
    BINDINGS: ClassVar = [*keys.TRIAL]

    def parts(self) -> ComposeResult:
        yield Card("", id="summary")
        with Container(classes="side-by-side"):
            yield Card("Folds", id="folds")
            yield Card("Recipe", id="recipe")
            yield Card("What the tricks did in a fold", id="did")
        with Grid(classes="charts"):
            yield from trial_charts()
            yield Chart("", id="pretraining")
        yield confusion_card()
        yield Card("Worst-predicted pairs", id="worst")
        yield Card("Log", id="log")

    def about(self, view: View) -> tuple[Hashable, Hashable]:
        if (row := view.selected) is None:
            return None, None
        trial = row.trial
        score = trial.score(view.standings.metric), len(trial.folds)
        is_logging = trial.is_external and trial.state == "running"
        return trial.id, (
            is_logging and int(time.monotonic()),
            state_of(trial, view.live),
            score,
            trial.note,
            row.place,
            len(view.standings.rows),
        )

    def fetch(self, view: View) -> Detail:
        if view.selected is None or not (trials := in_detail(view.workspace, [view.selected.trial])):
            raise InputError("No trial is selected.")
        found = Detail(view.selected, trials[0], scores_by_epoch(view.workspace, trials[0], view.standings.metric))
        found.logged = read_curves(view.workspace, found.trial)
        if found.trial.fold_results:
            try:
                found.picture = picture(view.workspace, found.trial)
                found.worst = worst_pairs(view.workspace, found.trial, 30)
            except EXPLAINED as error:
                found.fault = str(error)
        return found

    def draw(self, view: View, found: Detail, ink: Ink) -> None:
        trial, standings = found.trial, view.standings
        summary = [headline(found.row, standings, view.live, ink)]
        summary.append(plain(", in ".join(filter(None, (ORIGINS[trial.origin], trial.precision))), ink.muted))
        remarks = (trial.failure, ink.bad), (found.fault, ink.bad), (trial.note, "italic")
        summary += [lines(text, style) for text, style in remarks if text]
        self.query_one("#summary", Card).show(Group(*summary), f"Trial {found.row.name}")
        self.query_one("#recipe", Card).show(_recipe(trial, standings.words.varied, ink))
        self.query_one("#folds", Card).show(_folds(found, standings.board.metrics, ink))
        self.query_one("#did", Card).show(_what_tricks_did(trial, ink))
        self.query_one("#worst", Card).show(_worst(found.worst, ink))
        self.query_one("#log", Card).show(lines(trial.log.rstrip()) if trial.log else None)

        scores, losses = (
            {
                f"{'' if n else 'fold '}{fold}": mean_curve(own)
                for n, (fold, own) in enumerate(_by_fold(trial, curves).items())
            }
            for curves in (found.scores, [result.losses for result in trial.fold_results])
        )
        show_curves(self, standings.metric, scores, losses, ink)
        show_pictures(self, {"": found.picture} if found.picture else {}, ink)
        self.query_one("#pretraining", Chart).show([by_epoch(trial.pretraining_losses, ink.primary)], _PRETRAINING)
        if trial.origin == "track":
            show_logged(self, found.logged, ink)


def _recipe(trial: Trial, varied: list[str], ink: Ink) -> RenderableType | None:
    """A line for each table of the study file, the tricks first. Settings that vary in the study stand out."""
    sections: dict[str, list[Text]] = {}
    for key, value in sorted(in_effect(trial.params).items(), key=lambda item: "tricks." not in item[0]):
        section, _, name = key.rpartition(".")
        settings = sections.setdefault(section, [])
        if not is_switch(key):
            shown = plain(show_value(value), f"bold {ink.accent}" if key in varied else "")
            settings.append(Text.assemble(plain(f"{name}=", ink.muted), shown))
    rows = [
        (
            plain(name.replace("tricks.", ""), ink.primary if "tricks." in name else "bold"),
            Text(" ").join(words) or "on",
        )
        for name, words in sections.items()
    ]
    return table(["", ""], rows, ink, kinds="lw") if rows else None


def _by_fold[T](trial: Trial, values: Sequence[T]) -> dict[int, list[T]]:
    """Values that go with the trial's fold results, as each fold's over the seeds."""
    folds: dict[int, list[T]] = defaultdict(list)
    for result, value in zip(trial.fold_results, values, strict=True):
        folds[result.fold].append(value)
    return folds


def _folds(found: Detail, metrics: list[Metric], ink: Ink) -> RenderableType | None:
    trial, curves = found.trial, _by_fold(found.trial, found.scores)
    rows: list[list[RenderableType]] = []
    for n, (fold, results) in enumerate(_by_fold(trial, trial.fold_results).items()):
        scores = [number(trial.by_fold(one).get(fold), 5) for one in metrics]
        seeds = [" ".join(number(curve[-1]) for curve in curves[fold] if curve)] if len(trial.seeds) > 1 else []
        rows.append([Text(str(fold), ink.series(n)), *scores, duration(sum(one.seconds for one in results)), *seeds])
    titles = [
        "fold",
        *(one.label for one in metrics),
        "time",
        *[f"{metrics[0].label} by seed"] * (len(trial.seeds) > 1),
    ]
    return table(titles, rows, ink, kinds="r" * len(titles)) if rows else None


def _what_tricks_did(trial: Trial, ink: Ink) -> RenderableType | None:
    counts: dict[str, list[float]] = defaultdict(list)
    for result in trial.fold_results:
        for key, value in result.report.items():
            counts[key].append(value)
    rows, last = [], ""
    for key, values in counts.items():
        (trick, _, what), mean = key.rpartition("."), fmean(values)
        amount = f"{mean:,.0f}" if abs(mean) >= 100 else f"{mean:.3g}"
        rows.append((plain("" if trick == last else trick, ink.primary), amount, what.replace("_", " ")))
        last = trick
    return table([""] * 3, rows, ink, kinds="lrl") if rows else None


def _worst(pairs: list[dict[str, Any]], ink: Ink) -> RenderableType | None:
    def short(text: str) -> str:
        return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}…"

    rows = [
        (Text(str(p["row"]), ink.muted), answer(p["label"]), answer(p["prediction"]), short(p["a"]), short(p["b"]))
        for p in pairs
    ]
    return table(["row", "label", "predicted", "a", "b"], rows, ink, kinds="rrrww") if rows else None
