"""One trial: its recipe, folds and curves, what its tricks did, and the pairs that it got most wrong."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any, ClassVar

from rich.console import Group, RenderableType
from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Container, Grid

from gaic_lab.display import duration, lines, number, plain
from gaic_lab.errors import InputError
from gaic_lab.lab.browse import in_detail
from gaic_lab.lab.judge import mean_curve, roc_curve, worst_pairs
from gaic_lab.spec.params import in_effect, is_switch, show_value
from gaic_lab.store.tables import Trial
from gaic_lab.tasks.metrics import AUC, Metric
from gaic_lab.tui import keys
from gaic_lab.tui.background import EXPLAINED
from gaic_lab.tui.chart import Chart, Series, by_epoch, trial_charts
from gaic_lab.tui.drawing import Card, table
from gaic_lab.tui.pages.page import Page
from gaic_lab.tui.preview import headline
from gaic_lab.tui.standings import TrialRow, View, state_of
from gaic_lab.tui.themes import Ink

_LONGEST_TEXT = 300


@dataclass
class Detail:
    """All that the page shows about one trial."""

    row: TrialRow
    trial: Trial
    roc: tuple[list[float], list[float]] = field(default_factory=lambda: ([], []))
    worst: list[dict[str, Any]] = field(default_factory=list)
    fault: str = ""
    """Why the predictions could not be read."""


class TrialPage(Page[Detail]):
    BINDINGS: ClassVar = [*keys.TRIAL]

    def parts(self) -> ComposeResult:
        yield Card("", id="summary")
        with Container(classes="side-by-side"):
            yield Card("Recipe", id="recipe")
            yield Card("Folds", id="folds")
            yield Card("What the tricks did in a fold", id="did")
        with Grid(classes="charts"):
            yield from trial_charts()
            yield Chart("Pretraining loss by epoch", id="pretraining")
        yield Card("Worst-predicted pairs", id="worst")
        yield Card("Log", id="log")

    def about(self, view: View) -> tuple[Hashable, Hashable]:
        if (row := view.selected) is None:
            return None, None
        trial = row.trial
        return trial.id, (state_of(trial, view.live), trial.score(AUC), trial.note, row.place, len(view.standings.rows))

    def fetch(self, view: View) -> Detail:
        if view.selected is None or not (trials := in_detail(view.workspace, [view.selected.trial])):
            raise InputError("No trial is selected.")
        found = Detail(view.selected, trials[0])
        if found.trial.fold_results:
            try:
                found.roc = roc_curve(view.workspace, found.trial)
                found.worst = worst_pairs(view.workspace, found.trial, 30)
            except EXPLAINED as error:
                found.fault = str(error)
        return found

    def draw(self, view: View, found: Detail, ink: Ink) -> None:
        trial, standings = found.trial, view.standings
        summary = [headline(found.row, standings, view.live, ink)]
        summary[0].append_text(plain(f" · {trial.origin} {trial.precision}".rstrip(), ink.muted))
        remarks = (trial.failure, ink.bad), (found.fault, ink.bad), (trial.note, "italic")
        summary += [lines(text, style) for text, style in remarks if text]
        self.query_one("#summary", Card).show(Group(*summary), f"Trial {found.row.name}")
        self.query_one("#recipe", Card).show(_recipe(trial, standings.words.varied, ink))
        self.query_one("#folds", Card).show(_folds(trial, standings.metric, ink))
        self.query_one("#did", Card).show(_what_tricks_did(trial, ink))
        self.query_one("#worst", Card).show(_worst(found.worst, ink))
        self.query_one("#log", Card).show(lines(trial.log.rstrip()) if trial.log else None)

        folds = sorted({result.fold for result in trial.fold_results})
        for name in ("aucs", "losses"):
            curves = [
                mean_curve([getattr(result, name) for result in trial.fold_results if result.fold == fold])
                for fold in folds
            ]
            series = [
                by_epoch(curve, ink.series(n), f"{'' if n else 'fold '}{folds[n]}") for n, curve in enumerate(curves)
            ]
            self.query_one(f"#{name}", Chart).show(series)
        roc = [Series([0.0, 1.0], [0.0, 1.0], ink.faint), Series(*found.roc, ink.primary)]
        self.query_one("#roc", Chart).show(roc if found.roc[0] else [])
        self.query_one("#pretraining", Chart).show([by_epoch(trial.pretraining_losses, ink.primary)])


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


def _folds(trial: Trial, metric: Metric, ink: Ink) -> RenderableType | None:
    folds = sorted({result.fold for result in trial.fold_results})
    metrics = list(dict.fromkeys((metric, AUC)))
    rows: list[list[RenderableType]] = []
    for n, fold in enumerate(folds):
        fold_results = [result for result in trial.fold_results if result.fold == fold]
        scores = [number(next(iter(trial.fold_scores(one)[n:]), None), 5) for one in metrics]
        seeds = [" ".join(number(result.auc) for result in fold_results)] if len(trial.seeds) > 1 else []
        rows.append(
            [Text(str(fold), ink.series(n)), *scores, duration(sum(result.seconds for result in fold_results)), *seeds]
        )
    titles = ["fold", *(one.label for one in metrics), "time", *(["AUC by seed"] if len(trial.seeds) > 1 else [])]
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
        (Text(str(p["row"]), ink.muted), str(p["label"]), number(p["prediction"], 3), short(p["a"]), short(p["b"]))
        for p in pairs
    ]
    return table(["row", "label", "predicted", "a", "b"], rows, ink, kinds="rrrww") if rows else None
