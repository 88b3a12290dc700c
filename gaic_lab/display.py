"""Values as `Text`, for the commands and the application alike. Users' text is never read as markup or escape codes."""

import re
from collections.abc import Iterable, Mapping, Sequence
from statistics import stdev
from typing import Any

from rich.text import Text

from gaic_lab.spec.params import tricks_on
from gaic_lab.tricks import TRICKS

# Control characters, line separators, and the marks that reorder text.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """The text with its control characters spelt out."""
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def plain(value: object, style: str = "") -> Text:
    """The value as text on one line."""
    return Text(printable(str(value)), style)


def lines(text: str, style: str = "") -> Text:
    """The text with its line breaks kept."""
    return Text("\n".join(map(printable, text.split("\n"))), style)


def marks(params: Mapping[str, Any]) -> list[str]:
    """The tricks that are on; `mlm:fgm` is one in pretraining."""
    stages = (name.rpartition(".") for name in tricks_on(params))
    return [
        ("mlm:" if stage else "") + (TRICKS[name].short_name if name in TRICKS else name) for stage, _, name in stages
    ]


def short_names(recipes: Iterable[Mapping[str, Any]]) -> dict[str, str]:
    """What the recipes' marks stand for, where that is not plain."""
    stages = [name.rpartition(".") for recipe in recipes for name in tricks_on(recipe)]
    names = {TRICKS[name].short_name: name for _, _, name in stages if name in TRICKS}
    pretraining = {"mlm:X": "X in pretraining"} if any(stage for stage, _, _ in stages) else {}
    return {mark: name for mark, name in names.items() if mark != name} | pretraining


def number(value: float | None, digits: int = 4, *, signed: bool = False) -> str:
    return "–" if value is None else f"{value:{'+' if signed else ''}.{digits}f}"


def spread(scores: Sequence[float]) -> str:
    """The standard deviation over the folds."""
    return f"±{stdev(scores):.4f}" if len(scores) > 1 else ""


def interval(low: float | None, high: float | None) -> str:
    return "–" if low is None or high is None else f"{low:+.4f} to {high:+.4f}"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return "–"
    whole, sign = round(abs(seconds)), "-" if seconds <= -0.5 else ""
    if whole < 100:
        return f"{sign}{whole} s"
    return f"{sign}{whole / 60:.{int(whole < 600)}f} min" if whole < 6000 else f"{sign}{whole / 3600:.1f} h"


def size(count: float) -> str:
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{count / 1e6:.1f} MB"


def answer(value: object) -> str:
    """A label or a prediction, which is a class's word or a number."""
    return f"{round(value, 3):g}" if isinstance(value, float) else str(value)


def slice_cells(one: Any) -> list[str]:
    """A slice of the validation rows as a row of a table: what it is, its shares, and its score with its margin."""
    shares = ["" if share is None else f"{share:.0%}" for share in (one.share, one.test_share)]
    return [one.by, one.value, *shares, number(one.score), "" if one.margin is None else f"±{one.margin:.3f}"]
