"""Tokens and their numbers."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from gaic_lab.arrays import Ints

MAX_CHARACTERS = 100_000
"""The longest text that is taken."""
SPECIAL_TOKENS = ("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "[NO]", "[YES]")

# Scripts written without spaces go a character at a time, other scripts a word at a time.
UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
_WORD = re.compile(rf"[^\W{UNSPACED}]+|\S")


def too_long(text: str) -> str | None:
    """The reason to refuse the text, if it has too many characters."""
    if len(text) > MAX_CHARACTERS:
        return f"a text of {len(text):,} characters; the limit is {MAX_CHARACTERS:,}"
    return None


def split_tokens(sentence: str, ids: bool) -> list[str]:
    return sentence.split() if ids else _WORD.findall(sentence.casefold())


@dataclass(frozen=True)
class Vocabulary:
    """The numbers of a model's tokens."""

    size: int
    """The number of rows of the embedding table.

    Tokens numbered from here on embed as `unk`, yet can still be told apart.
    """
    words: Sequence[str] = ()
    """The special tokens, then the data's by falling count. Empty when a model's own tokenizer is used."""
    ids: bool = False
    pad: int = 0
    unk: int = 1
    cls: int = 2
    sep: int = 3
    mask: int = 4
    no: int = 5
    yes: int = 6
    middle_seps: int = 1
    """The number of separators between the two sides. RoBERTa's family has two."""
    lowercase: bool = False
    """Whether a pretrained tokenizer is made to lower the case, against its own configuration."""
    has_sides: bool = True
    """Whether the second side's tokens have a type of their own, in a model that has one."""

    def rows(self, tokens: Ints) -> Ints:
        """Each token's row in the embedding table."""
        return np.where(tokens < self.size, tokens, self.unk)

    @cached_property
    def _numbers(self) -> dict[str, int]:
        # The data's own "[SEP]" is an ordinary token, so the special ones are left out of the look-up.
        return {word: number for number, word in enumerate(self.words) if number >= len(SPECIAL_TOKENS)}

    def encode(self, sentences: Iterable[str], new: dict[str, int] | None = None) -> tuple[Ints, Ints]:
        """All the sentences' tokens end to end, and each sentence's length. Unseen tokens get numbers, in `new`."""
        known, unseen, first, lengths = self._numbers, {} if new is None else new, len(self.words), []

        def numbers() -> Iterator[int]:
            for sentence in sentences:
                words = split_tokens(sentence, self.ids)
                lengths.append(len(words))
                for word in words:
                    yield known.get(word) or unseen.get(word) or unseen.setdefault(word, first + len(unseen))

        return np.fromiter(numbers(), dtype=np.int64), np.array(lengths, dtype=np.int64)
