"""What is running now, under every page."""

from rich.console import RenderableType
from rich.text import Text

from gaic_lab.display import duration, plain
from gaic_lab.store.live import Live
from gaic_lab.tui.drawing import Card, bar, table
from gaic_lab.tui.standings import Snapshot
from gaic_lab.tui.themes import ink_of


class LivePanel(Card):
    def __init__(self) -> None:
        super().__init__("", id="live")
        self.display = False

    def follow(self, snapshot: Snapshot) -> None:
        """The study on show if it is running or paused, and otherwise any that is running."""
        standings, live = snapshot.standings, snapshot.live
        if standings is None:
            return self.show(None)
        study = standings.study
        unfinished = sum(
            row.trial.study_id == study.id and not row.trial.is_external
            for row in standings.by_state.get("running", [])
        )
        paused = bool(unfinished) and study.id not in live
        self.set_class(paused, "-paused")
        if paused:
            advice = f"{unfinished} unfinished trial(s). Press R to go on, or run: gaic-lab study run {study.file}"
            return self.show(plain(advice), f"Paused: {study.name}")
        if running := next((one for one in (study, *snapshot.studies) if one.id in live), None):
            return self.show(self._progress(live[running.id]), f"Running: {running.name}")
        return self.show(None)

    def _progress(self, live: Live) -> RenderableType:
        ink, screen = ink_of(self.app), self.app.size
        most = 6 if screen.height >= 36 else 2

        def line(title: Text, share: float, seconds: float | None, colour: str) -> list[RenderableType]:
            left = "" if seconds is None else f"{duration(seconds)} left"
            title.truncate(32, overflow="ellipsis", pad=True)
            return [title, bar(share, max(screen.width - 58, 5), colour, ink), f"{share:4.0%}", Text(left, ink.muted)]

        title = Text(f"{live.count} trial{'s' * (live.count != '1')}", "bold")
        title.append(f", {len(live.jobs)} jobs" if len(live.jobs) > most else "")
        lines = [line(title, live.share, live.seconds_left, ink.good)]
        lines += [line(plain(job.title), job.done, job.seconds_left, ink.primary) for job in live.jobs[:most]]
        return table([""] * 4, lines, ink, kinds="llrr")
