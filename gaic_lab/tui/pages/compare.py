"""Trials side by side: whether they differ by more than noise, and in what."""

from collections.abc import Hashable
from dataclasses import dataclass

from rich.console import Group, RenderableType
from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Container, Grid

from gaic_lab.display import interval, number, plain
from gaic_lab.errors import InputError
from gaic_lab.lab.browse import in_detail
from gaic_lab.lab.judge import Comparison, compare, mean_curve, picture, scores_by_epoch
from gaic_lab.lab.recipe_words import differing_parts, version_label
from gaic_lab.spec.params import differences, follows_its_switch, is_switch, show_value
from gaic_lab.store.tables import Trial
from gaic_lab.tasks.pictures import Picture
from gaic_lab.tui.drawing import Card, Whisker, axis_over, gain_colour, table
from gaic_lab.tui.pages.page import Page
from gaic_lab.tui.standings import Standings, TrialRow, View
from gaic_lab.tui.themes import Ink
from gaic_lab.tui.trial_charts import confusion_card, show_curves, show_pictures, trial_charts

MOST = 6
"""The most trials that can be compared: as many as have colours of their own."""


@dataclass(frozen=True)
class Compared:
    """All that the page shows about the chosen trials."""

    names: list[str]
    trials: list[Trial]
    comparisons: list[Comparison]
    """The first trial against each of the others."""
    scores: list[list[float]]
    """Each trial's mean score after each epoch."""
    pictures: list[Picture]


def _chosen(view: View) -> list[TrialRow]:
    """The marked trials. Short of two, the selected trial and then the best make up the pair."""
    rows = dict.fromkeys(view.marked)
    for row in (view.selected, *view.standings.by_state.get("complete", [])[:2]):
        if row and len(rows) < 2:
            rows[row] = None
    return sorted(rows, key=lambda row: row.place)


class ComparePage(Page[Compared]):
    def parts(self) -> ComposeResult:
        yield Card("", id="verdicts")
        with Container(classes="side-by-side"):
            yield Card("Where the recipes differ", id="recipes")
            yield Card("", id="by-fold")
        with Grid(classes="charts"):
            yield from trial_charts()
        yield confusion_card()

    def about(self, view: View) -> tuple[Hashable, Hashable]:
        rows, metric = _chosen(view), view.standings.metric
        return tuple(row.trial.id for row in rows), tuple((row.name, row.trial.score(metric)) for row in rows)

    def fetch(self, view: View) -> Compared:
        trials = in_detail(view.workspace, [row.trial for row in _chosen(view)[: MOST + 1]])
        if not 2 <= len(trials) <= MOST:
            raise InputError(f"Mark two to {MOST} trials on the leaderboard, with the space bar.")
        study = view.standings.study.name
        comparisons = [compare(view.workspace, study, trials[0].full_name, other.full_name) for other in trials[1:]]
        scores = [mean_curve(scores_by_epoch(view.workspace, trial, view.standings.metric)) for trial in trials]
        pictures = [picture(view.workspace, trial) for trial in trials]
        return Compared(list(map(view.standings.board.name_of, trials)), trials, comparisons, scores, pictures)

    def draw(self, view: View, found: Compared, ink: Ink) -> None:
        label, first = view.standings.metric.label, found.names[0]
        names = [plain(name, f"bold {ink.series(n)}") for n, name in enumerate(found.names)]
        verdicts = _verdicts(found, names, len(view.marked) > 1, ink)
        self.query_one("#verdicts", Card).show(verdicts, f"Difference in {label}")
        self.query_one("#recipes", Card).show(_recipes(found.trials, names, ink))
        title = f"{label} of trial {first} by fold, and its lead"
        self.query_one("#by-fold", Card).show(_by_fold(found, names, view.standings, ink), title)
        losses = [mean_curve([result.losses for result in trial.fold_results]) for trial in found.trials]
        curves = (dict(zip(found.names, own, strict=True)) for own in (found.scores, losses))
        show_curves(self, view.standings.metric, next(curves), next(curves), ink)
        show_pictures(self, dict(zip(found.names, found.pictures, strict=True)), ink)


def _verdicts(found: Compared, names: list[Text], marked: bool, ink: Ink) -> RenderableType:
    axis = axis_over(
        end for one in found.comparisons for end in (one.difference.delta, one.difference.low, one.difference.high)
    )
    rows: list[list[RenderableType]] = []
    for name, one in zip(names[1:], found.comparisons, strict=True):
        gap = one.difference
        colour = gain_colour(gap.delta * one.metric.sign * gap.is_clear, ink)
        pair, whisker = Text.assemble(names[0], " − ", name), Whisker(gap.delta, gap.low, gap.high, axis, colour, ink)
        delta = Text(number(gap.delta, signed=True), "bold")
        rows.append([pair, delta, interval(gap.low, gap.high), whisker, number(one.correlation, 3)])
    cautions = list(dict.fromkeys(caution for one in found.comparisons for caution in one.cautions))
    cautions += [] if marked else ["To choose what is compared, mark trials on the leaderboard with the space bar."]
    return Group(
        *(plain(one.verdict, "bold") for one in found.comparisons),
        Text(),
        table(["trials", "delta", "95 % interval", "", "correlation"], rows, ink, kinds="lrlwr"),
        *([Text()] if cautions else []),
        *(plain(caution, ink.muted) for caution in cautions),
    )


def _recipes(trials: list[Trial], names: list[Text], ink: Ink) -> RenderableType:
    def shown(key: str, value: object) -> Text:
        if is_switch(key):
            return Text("on", ink.primary) if value else Text("off", ink.muted)
        return plain(show_value(value))

    rows: list[list[RenderableType]] = []
    for key, found in differences([trial.params for trial in trials if trial.has_recipe]).items():
        if follows_its_switch(key, found):
            continue
        values = [shown(key, trial.params.get(key)) if trial.has_recipe else Text("–") for trial in trials]
        rows.append([key.removesuffix(".enabled").replace("tricks.", ""), *values])
    for part in differing_parts(trial.full_version for trial in trials):
        labels = (
            version_label(part, trial.full_version[part]) if part in trial.full_version else "–" for trial in trials
        )
        rows.append(["version", *labels])
    if len({tuple(trial.seeds) for trial in trials}) > 1:
        rows.append(["seeds", *(show_value(trial.seeds) for trial in trials)])
    if not all(trial.has_recipe for trial in trials):
        rows.append(["kind", *map(_kind, trials)])
    return table(["setting", *names], rows, ink, kinds="l" + "r" * len(names)) if rows else Text("Nowhere.", ink.muted)


def _kind(trial: Trial) -> str:
    return "neural" if trial.has_recipe else "reference" if trial.is_reference else "your own"


def _by_fold(found: Compared, names: list[Text], standings: Standings, ink: Ink) -> RenderableType:
    metric = standings.metric
    leads = [dict(zip(one.difference.folds, one.difference.fold_deltas, strict=True)) for one in found.comparisons]
    rows: list[list[RenderableType]] = []
    for fold, score in found.trials[0].by_fold(metric).items():
        gaps = [lead.get(fold) for lead in leads]
        shown = [Text(number(gap, signed=True), gain_colour((gap or 0) * metric.sign, ink)) for gap in gaps]
        rows.append([Text(str(fold), ink.muted), number(score, 5), *shown])
    titles = [Text("fold"), names[0], *(Text.assemble("over ", name) for name in names[1:])]
    return table(titles, rows, ink, kinds="r" * len(titles))
