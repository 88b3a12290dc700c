"""The selected trial at a glance, under the list. It needs nothing but the trial's row."""

from collections.abc import Mapping

from rich.console import RenderableType
from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.widgets import Static

from gaic_lab.display import duration, number, plain, spread
from gaic_lab.store.live import Live, state_of
from gaic_lab.tui.columns import state_text
from gaic_lab.tui.drawing import Card, Whisker, axis_over, gain_colour, table
from gaic_lab.tui.standings import Standings, TrialRow
from gaic_lab.tui.themes import Ink, ink_of


def headline(row: TrialRow, standings: Standings, live: Mapping[int, Live], ink: Ink) -> Text:
    trial, metric = row.trial, standings.metric
    score = Text.assemble(f"{metric.label} ", (number(trial.score(metric), 5), "bold"))
    score.append(f" {spread(trial.fold_scores(metric))}".rstrip(), ink.muted)
    parts = [score, state_text(state_of(trial, live), ink)]
    if trial.state == "complete":
        parts.append(Text(f"rank {row.place:,} of {len(standings.by_state['complete']):,}"))
    return Text.assemble((" · ", ink.muted)).join([*parts, Text(duration(trial.seconds))])


class Preview(Horizontal):
    """Two cards on a large screen, and one line on a small one."""

    def compose(self) -> ComposeResult:
        with Horizontal(id="cards"):
            yield Card("", id="glance")
            yield Card("", id="against")
        yield Static(id="brief")

    def show(self, row: TrialRow | None, standings: Standings, live: Mapping[int, Live], tie: bool | None) -> None:
        self.visible = row is not None
        if row is None:
            return
        self.query_one("#cards").styles.height = min(max(len(standings.folds), 6), 10) + 2
        ink, trial, best = ink_of(self.app), row.trial, standings.best
        facts: dict[str, RenderableType] = {
            "score": headline(row, standings, live, ink),
            "standing": "" if tie is None else _standing(row is best, tie, ink),
            "tricks": plain(", ".join(row.tricks) or "none", ink.primary) if trial.has_recipe else "",
            "settings": row.settings,
            "finished": f"{trial.finished:%Y-%m-%d %H:%M}" if trial.finished else "",
            "failure": plain(trial.failure, ink.bad),
            "note": plain(trial.note, "italic"),
        }
        lines = [(Text(name, ink.muted), fact) for name, fact in facts.items() if fact]
        self.query_one("#glance", Card).show(table(["", ""], lines, ink, kinds="lw"), f"Trial {row.name}")

        runner_up = next(iter(standings.by_state.get("complete", [])[1:2]), None)
        rival = (runner_up if row is best else best) or row
        title = "Folds" if rival is row else f"Folds, against trial {rival.name}"
        self.query_one("#against", Card).show(_against(row, rival, standings, ink), title)

        folds = " ".join(map(number, trial.fold_scores(standings.metric)))
        brief = [(trial.failure, ink.bad), (folds and f"folds {folds}", ""), (trial.note, "italic")]
        line = Text("  ").join(
            plain(text, style) for text, style in [*brief, (row.own_settings or row.settings, ink.muted)] if text
        )
        self.query_one("#brief", Static).update(line)


def _standing(is_best: bool, tie: bool, ink: Ink) -> Text:
    if is_best:
        return Text("★ the best, and flattered by having been chosen", ink.accent)
    return Text("≈ cannot be told from the best", ink.accent) if tie else Text("behind the best by more than noise")


def _against(row: TrialRow, rival: TrialRow, standings: Standings, ink: Ink) -> RenderableType:
    metric = standings.metric
    own, theirs = row.trial.by_fold(metric), rival.trial.by_fold(metric)
    gaps = {fold: score - theirs[fold] for fold, score in own.items() if fold in theirs}
    reach = max(map(abs, axis_over(gaps.values()))) or 1
    lines: list[list[RenderableType]] = []
    for fold, score in own.items():
        gap = gaps.get(fold, 0.0)
        colour = gain_colour(gap * metric.sign, ink)
        whisker = Whisker(gap, min(gap, 0), max(gap, 0), (-reach, reach), colour, ink)
        more: list[RenderableType] = (
            ["", ""] if rival is row or fold not in gaps else [Text(number(gap, signed=True), colour), whisker]
        )
        lines.append([Text(f"fold {fold}", ink.muted), number(score, 5), *more])
    return table([""] * 4, lines, ink, kinds="lrrw") if lines else Text("No fold has finished.", ink.muted)
