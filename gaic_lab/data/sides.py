"""Seeing that a file's two sides are texts: looking keys up in a table, and refusing what is no text."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from gaic_lab.data.column_names import KEY, are_unlike
from gaic_lab.data.columns import find_column, no_column
from gaic_lab.data.formats.any_form import read_table
from gaic_lab.data.header import Hints
from gaic_lab.data.pairs import Pairs, read_pairs, stream_pairs
from gaic_lab.data.table import usual_width
from gaic_lab.errors import InputError
from gaic_lab.runtime.vocabulary import too_long
from gaic_lab.spec.settings import FileSettings, Lookup

SAMPLE_ROWS = 2000
_FEWEST_ROWS = 4
_MOST_CODES = 200
"""A side with more distinct keys than this is no set of intents or topics, which a model could learn by their codes."""
_STRUCTURE = re.compile(r"""\[\s*[\[{"'].*\]|\{\s*["'].*\}""", re.DOTALL)


def share_like(pattern: re.Pattern[str], cells: Sequence[str]) -> float:
    """The share of the filled cells that match, in a sample of them."""
    sample = list(filter(None, cells[:: len(cells) // SAMPLE_ROWS + 1]))
    return sum(bool(pattern.fullmatch(cell)) for cell in sample) / max(len(sample), 1)


class PairReader:
    """Reads files of pairs under one study's settings, with their keys looked up."""

    def __init__(self, settings: FileSettings, folder: Path) -> None:
        self.settings, self.folder = settings, folder

    def read(self, path: Path, labelled: bool | None, hints: Hints) -> Pairs:
        return self._as_texts(read_pairs(path, self.settings, labelled=labelled, hints=hints), hints)

    def stream(self, path: Path, hints: Hints) -> Iterator[Pairs]:
        """A file without labels, a part at a time."""
        return (self._as_texts(pairs, hints) for pairs in stream_pairs(path, self.settings, hints))

    def _as_texts(self, pairs: Pairs, hints: Hints) -> Pairs:
        path = pairs.places.path
        if self.settings.lookup:
            pairs = self._looked_up(pairs, self.settings.lookup, is_train=not hints.columns)
        elif self.settings.tokens is None and not hints.columns:  # Other files are checked against the train file.
            _refuse_keys(pairs)
        for side in ("a", "b") if self.settings.tokens is None else ():
            if share_like(_STRUCTURE, getattr(pairs, side)) > 0.5:
                fault = f"column {pairs.columns[side]!r} holds lists or objects, not texts"
                raise InputError(f"{path}: {fault}; give each pair a row of its own, or set data.tokens to text")
        return pairs

    @cached_property
    def _texts(self) -> dict[str, str]:
        """The table's texts by their keys. A header among them does no harm, so it is never guessed at."""
        lookup = self.settings.lookup
        assert lookup is not None
        table = read_table(self.folder / lookup.file, self.settings.encoding)
        width = usual_width(table.rows)
        start = next(n for n, row in enumerate(table.rows) if len(row) >= width)
        header = tuple(map(str.strip, table.rows[start]))

        def column(name: str, given: str | int | None, usual: int | None) -> int:
            if given is not None and (usual := find_column(given, header, width)) is None:
                raise no_column(table, header, width, given, f"data.lookup.{name}")
            if usual is None:
                raise InputError(f"{table.path}: it has {width} column(s); set data.lookup.text")
            return usual

        key = column("key", lookup.key, 0)
        text = column("text", lookup.text, 1 - key if width == 2 else None)
        texts: dict[str, str] = {}
        for n, row in enumerate(table.rows[start:], start):
            if len(row) <= max(key, text) or "".join(row[width:]).strip():
                raise table.ragged(n, width)
            if fault := too_long(cell := row[text].strip()):
                raise table.fault(n, fault)
            if texts.setdefault(row[key].strip(), cell) != cell:
                raise table.fault(n, f"the key {row[key].strip()!r} is repeated, with another text")
        return texts | {"": ""}

    def _looked_up(self, pairs: Pairs, lookup: Lookup, *, is_train: bool) -> Pairs:
        """The pairs with texts for keys. One side may be text already, as a query is beside a document's id."""
        texts, sides = self._texts, [pairs.a, pairs.b]
        keyed = [
            2 * sum(map(bool, map(texts.get, cells))) > len(cells) or share_like(KEY, cells) > 0.9 for cells in sides
        ]
        if (
            all(keyed)
            and are_unlike(pairs.columns)
            and sum(texts.get(str(pairs.columns[side])) is not None for side in "ab") == 1
        ):
            names = f"{pairs.columns['a']!r} and {pairs.columns['b']!r}"
            raise InputError(
                f"{pairs.places.path}: {names} both hold keys, but {lookup.file} has the texts of only one"
            )
        for n in [n for n in range(2) if keyed[n] or (is_train and not any(keyed))]:
            if (lost := next((row for row, key in enumerate(sides[n]) if key not in texts), None)) is not None:
                raise pairs.places.fault(lost, f"the key {sides[n][lost][:40]!r} is not in {lookup.file}")
            sides[n] = list(map(texts.__getitem__, sides[n]))
        return replace(pairs, a=sides[0], b=sides[1])


def _refuse_keys(pairs: Pairs) -> None:
    keyed = {side: cells for side, cells in (("a", pairs.a), ("b", pairs.b)) if share_like(KEY, cells) > 0.95}
    if len(pairs) < _FEWEST_ROWS or not any(
        len(keyed) == 2 or len(set(cells)) > min(_MOST_CODES, len(cells) / 2) for cells in keyed.values()
    ):
        return
    names = " and ".join(repr(pairs.columns[side]) for side in keyed)
    raise InputError(
        f"{pairs.places.path}: column {names} holds row numbers or ids, such as {next(iter(keyed.values()))[-1]!r}, "
        "not texts. If they are keys into a table of texts, set data.lookup; to train on them, set data.tokens"
    )
