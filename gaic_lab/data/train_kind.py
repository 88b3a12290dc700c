"""What a train file's pairs are like, by which a file of another kind is refused."""

import re
from dataclasses import dataclass
from typing import Self

from gaic_lab.data.column_names import Names
from gaic_lab.data.pairs import Pairs, are_ids, id_pattern
from gaic_lab.data.sides import SAMPLE_ROWS, share_like
from gaic_lab.errors import InputError

# A file is refused where this many rows, and this much more of it than of the train file, have an empty side.
_FEWEST_EMPTY, _MOST_EMPTY = 10, 0.25
_ONE_NUMBER = re.compile(r"[-+]?\d*[.,]?\d+(e[-+]?\d+)?", re.IGNORECASE)
_ONE_KEY = re.compile(r"[A-Za-z_-]+\d[\w-]*", re.ASCII)
_IDS = re.compile(r"[0-9\s]+")


@dataclass(frozen=True)
class TrainKind:
    """It holds none of the pairs themselves, so a shipped folder can carry it."""

    columns: Names
    id_pattern: str | None
    """What each text matches, if they are anonymous tokens."""
    numbers: list[float]
    """For each side, the share of its texts that are a single number."""
    keys: list[float]
    """For each side, the share of its texts that are a single key, such as `q104`."""
    half_empty: float
    numeric_tokens: float

    @classmethod
    def of(cls, train: Pairs) -> Self:
        numbers, keys = ([share_like(own, side) for side in (train.a, train.b)] for own in (_ONE_NUMBER, _ONE_KEY))
        pattern = id_pattern(train.a + train.b).pattern if train.holds_ids else None
        numeric = share_like(_IDS, " ".join(train.a[:SAMPLE_ROWS]).split())
        return cls(dict(train.columns), pattern, numbers, keys, train.half_empty / len(train), numeric)

    def check(self, pairs: Pairs, *, tokens_are_stated: bool) -> None:
        """Refuse a file that does not hold this kind of pairs."""
        path = pairs.places.path
        for n, (side, cells) in enumerate((("a", pairs.a), ("b", pairs.b))):
            column = f"column {pairs.columns[side]!r}"
            are_numbers = share_like(_ONE_NUMBER, cells) == 1 and (len(cells) > 2 or not are_ids(cells))
            if are_numbers and self.numbers[n] < 0.5:
                raise InputError(f"{path}: {column} holds a single number a row, not texts; is it a submission?")
            if len(cells) > 2 and share_like(_ONE_KEY, cells) == 1 and self.keys[n] < 0.5:
                raise InputError(f"{path}: {column} holds ids, not texts; see data.columns and data.lookup")
        if pairs.half_empty >= max(_FEWEST_EMPTY, (_MOST_EMPTY + self.half_empty) * len(pairs)):
            raise InputError(f"{path}: too many rows lack a text ({pairs.describe()}); see data.columns")
        if self.id_pattern and not tokens_are_stated:
            fits = re.compile(self.id_pattern).fullmatch
            rows = enumerate(zip(pairs.a, pairs.b, strict=True), 1)
            if row := next((n for n, (a, b) in rows if not (fits(a) and fits(b))), None):
                raise InputError(f"{path}: row {row} is text, but the train file holds token ids; see data.tokens")
        if share_like(_IDS, pairs.a + pairs.b) > 0.9 and self.numeric_tokens <= 0.5:
            raise InputError(f"{path}: it holds token ids, but the train file holds text")
