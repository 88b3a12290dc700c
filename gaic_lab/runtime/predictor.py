"""Predicting with a shipped folder."""

from __future__ import annotations

import logging
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import batched, product
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .corpus import Corpus
from .errors import InputError
from .manifest import Manifest
from .network import Network
from .reader import Reader, Rectangle, rectangles
from .vocabulary import too_long

if TYPE_CHECKING:
    from gaic_lab.arrays import Floats, Mask

CHUNK = 4096
"""The pairs that are tokenised and sorted together."""
_BULK = 256
"""The fewest pairs whose batches run side by side."""

Pair = tuple[str, str]


class Scored(NamedTuple):
    """What a folder makes of some pairs."""

    predictions: Floats
    members: list[Floats]
    """Each member's own predictions."""
    corpora: list[Corpus]
    """The pairs as each of the folder's readings has them."""

    @property
    def is_cut(self) -> Mask:
        """Which pairs are longer than some model can read."""
        return np.any([corpus.tokens_cut(corpus.pairs) > 0 for corpus in self.corpora], axis=0)


class Predictor:
    """A folder that `gaic-lab ship` wrote. Load it once; several threads may then use it.

    >>> predictor = Predictor("shipped")
    >>> predictions = predictor.predict([("how old are you", "what is your age")])
    >>> predictor.answers(predictions)
    """

    def __init__(self, folder: Path | str, *, threads: int | None = None, manifest: Manifest | None = None) -> None:
        """By default it uses every core, and the folder's own `manifest`."""
        if threads is not None and threads < 1:
            raise InputError(f"threads = {threads}: should be at least 1")
        self.folder, self._threads = Path(folder), threads or _cores()
        self.manifest = manifest = manifest or Manifest.load(self.folder)
        self._readers = [Reader(self.folder, reading) for reading in manifest.readings]
        self._networks = [
            [Network(self.folder / name, self._threads if member.is_wide else 1) for name in member.models]
            for member in manifest.members
        ]
        self._ids = re.compile(manifest.id_pattern) if manifest.id_pattern else None

    def predict(self, pairs: Iterable[Sequence[str]]) -> Floats:
        """For each pair, the chance of a match, each class's chance, or the grade.

        A bad pair raises an InputError that gives its number. Pairs that are cut are counted in a logged warning.
        """
        parts, cut = [], 0
        for scored in self.stream(pairs):
            parts.append(scored.predictions)
            cut += int(scored.is_cut.sum())
        if cut:
            logging.getLogger("gaic_lab").warning(f"{cut:,} pair(s) were cut to {self.manifest.max_length} tokens.")
        classes = [len(self.manifest.labels)] if self.manifest.link.kind == "softmax" else []
        return np.concatenate(parts) if parts else np.empty((0, *classes))

    def answers(self, predictions: Floats) -> list[Any]:
        """What the contest wants: labels as the train file spells them, with None for NaN; or else the numbers."""
        manifest = self.manifest
        if not manifest.wants_labels:
            return predictions.tolist()
        classes, is_lacking = manifest.link.classes(predictions, manifest.threshold).tolist(), np.isnan(predictions)
        return [None if lacks.any() else manifest.labels[n] for n, lacks in zip(classes, is_lacking, strict=True)]

    def stream(self, pairs: Iterable[Sequence[str]]) -> Iterator[Scored]:
        """Score any number of pairs, in order, holding a few thousand at a time."""

        def cleaned() -> Iterator[Pair]:
            for number, pair in enumerate(pairs, 1):
                try:
                    yield self.clean(pair)
                except InputError as error:
                    raise InputError(f"pair {number}: {error}") from None

        return map(self.score, batched(cleaned(), CHUNK))

    def clean(self, pair: object) -> Pair:
        """The two texts as gaic-lab reads them from a file. An InputError says why they cannot be scored."""
        texts = list(pair) if isinstance(pair, list | tuple | np.ndarray) else []
        if len(texts) != 2 or not all(isinstance(text, str) for text in texts):
            raise InputError(f"expected two texts, as in [(a, b), …], but got {pair!r:.60}")
        # JSON can spell half of a surrogate pair, which no tokenizer takes.
        a, b = (unicodedata.normalize("NFC", text.encode(errors="replace").decode()).strip() for text in texts)
        self.check((a, b))
        return a, b

    def check(self, pair: Pair) -> None:
        for text in pair:
            if fault := too_long(text):
                raise InputError(fault)
            if self._ids and not self._ids.fullmatch(text):
                raise InputError(f"{text[:40]!r} is text, but the model was trained on token ids")

    def tokenise(self, pairs: Sequence[Pair]) -> list[Corpus]:
        """The pairs as each of the folder's readings has them."""
        sentences = [text for pair in pairs for text in pair]
        return [reader.tokenise(sentences) for reader in self._readers]

    def score(self, pairs: Sequence[Pair]) -> Scored:
        """Score one or more pairs that have been through `clean`."""
        manifest, corpora = self.manifest, self.tokenise(pairs)
        batches: dict[object, list[Rectangle]] = {}
        members = []
        for member, networks in zip(manifest.members, self._networks, strict=True):
            if (form := (member.reading, str(member.views))) not in batches:
                corpus = corpora[member.reading]
                batches[form] = rectangles(corpus, np.concatenate([corpus.pairs[:, view] for view in member.views]))
            outputs = _run(networks, batches[form], self._threads if len(pairs) >= _BULK else 1)
            by_view = outputs.reshape(len(networks), len(member.views), len(pairs), *outputs.shape[2:])
            members.append(manifest.link(by_view.mean(axis=1)).mean(axis=0))
        return Scored(manifest.mix(manifest.link, members), members, corpora)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _run(networks: list[Network], batches: list[Rectangle], threads: int) -> Any:
    """Each network's outputs for the rows of all the batches, as [networks, rows, …]. So many run at once."""
    if threads == 1:
        parts = [network(batch) for network, batch in product(networks, batches)]
    else:
        work = product([network.on_one_thread for network in networks], batches)
        with ThreadPoolExecutor(threads) as pool:
            parts = list(pool.map(Network.__call__, *zip(*work, strict=True)))
    outputs = np.concatenate(parts).reshape(len(networks), -1, *parts[0].shape[1:])
    return outputs[:, np.argsort(np.concatenate([batch.rows for batch in batches]))]
