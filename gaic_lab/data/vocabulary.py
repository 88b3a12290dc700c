"""Tokens and their numbers."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np

from gaic_lab.arrays import Ints

SPECIAL_TOKENS = ("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "[NO]", "[YES]")

# Scripts written without spaces go a character at a time, other scripts a word at a time.
UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
_WORD = re.compile(rf"[^\W{UNSPACED}]+|\S")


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

    def encode(self, sentences: Iterable[str]) -> tuple[Ints, Ints]:
        """All the sentences' tokens end to end, and each sentence's length. Unseen tokens get new numbers."""
        return _number(sentences, self.words, self.ids)[1:]


def _number(sentences: Iterable[str], known: Sequence[str], ids: bool) -> tuple[list[str], Ints, Ints]:
    # The data's own "[SEP]" is an ordinary token, so the special ones are left out of the look-up.
    special = len(SPECIAL_TOKENS)
    numbers = defaultdict(count(len(known)).__next__, zip(known[special:], count(special), strict=False))
    lengths = []

    def tokens() -> Iterator[str]:
        for sentence in sentences:
            words = split_tokens(sentence, ids)
            lengths.append(len(words))
            yield from words

    numbered = np.fromiter(map(numbers.__getitem__, tokens()), dtype=np.int64)
    return [*SPECIAL_TOKENS, *numbers], numbered, np.array(lengths, dtype=np.int64)


def build_vocabulary(sentences: Sequence[str], uses: Ints, ids: bool, min_count: int) -> tuple[Vocabulary, Ints, Ints]:
    """A vocabulary by frequency, with the sentences encoded in it. `uses` counts each sentence's appearances."""
    words, tokens, lengths = _number(sentences, SPECIAL_TOKENS, ids)
    counts = np.bincount(tokens, np.repeat(uses, lengths), minlength=len(words)).astype(float)
    counts[: len(SPECIAL_TOKENS)] = np.inf
    order = np.argsort(-counts, kind="stable")
    vocabulary = Vocabulary(int((counts >= min_count).sum()), [words[n] for n in order], ids)
    return vocabulary, np.argsort(order)[tokens], lengths
