"""The dark and the light look: as themes for the stylesheet, and as inks for `Text`."""

from dataclasses import dataclass
from typing import Any

from textual.app import App
from textual.theme import Theme


@dataclass(frozen=True)
class Ink:
    """The theme's colours, by what they mean."""

    muted: str
    faint: str
    primary: str
    accent: str
    good: str
    bad: str
    more: tuple[str, ...]

    def series(self, n: int) -> str:
        """The colour of a chart's nth line."""
        colours = (self.primary, self.accent, self.good, *self.more, self.bad)
        return colours[n % len(colours)]


_DARK = Ink("#8b93b3", "#454c6b", "#7aa2f7", "#f0b060", "#8fd07a", "#f7768e", ("#c09af7", "#56d0d8"))
_LIGHT = Ink("#666d85", "#b9bfd0", "#2557c7", "#a85a00", "#1f7a35", "#c22a48", ("#7d3cc8", "#00788a"))


def _theme(name: str, ink: Ink, foreground: str, background: str, panel: str, cursor: str) -> Theme:
    return Theme(
        name=name,
        dark=ink is _DARK,
        primary=ink.primary,
        accent=ink.accent,
        warning=ink.accent,
        success=ink.good,
        error=ink.bad,
        foreground=foreground,
        background=background,
        surface=background,
        panel=panel,
        variables={
            "muted": ink.muted,
            "faint": ink.faint,
            "cursor": cursor,
            "footer-background": panel,
            "footer-key-foreground": ink.primary,
            "block-cursor-background": cursor,
            "block-cursor-foreground": foreground,
            "scrollbar": ink.faint,
            "scrollbar-background": background,
        },
    )


DARK = _theme("lab-dark", _DARK, foreground="#d8dcf0", background="#14161f", panel="#212536", cursor="#2b3558")
LIGHT = _theme("lab-light", _LIGHT, foreground="#20242f", background="#fbfbfd", panel="#e9ecf4", cursor="#d8e3fb")


def ink_of(app: App[Any]) -> Ink:
    return _DARK if app.current_theme.dark else _LIGHT
