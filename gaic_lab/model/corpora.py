"""Tokenising a study's pairs for a given model."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from gaic_lab.arrays import Ints
from gaic_lab.data.texts import Texts
from gaic_lab.model.base import Base
from gaic_lab.model.tokenizer import TokenizerFiles, encode, gives_no_sides, lacks_capitals, own_vocabulary
from gaic_lab.runtime.corpus import Corpus
from gaic_lab.runtime.vocabulary import SPECIAL_TOKENS, Vocabulary
from gaic_lab.spec.settings import MAX_PAIR_TOKENS, Tokenising

CORPUS_VERSION = 1
"""Part of a corpus's key. Raise it, with CORE_VERSION, when the same pairs come to give other tokens."""
LOWERCASE, ONE_SIDE = "lowercase", "one side"


def tokenizer_mends(base: Base) -> list[str]:
    """The ways in which text must be read for this base otherwise than for a plain BERT. They enter a corpus's key."""
    return [LOWERCASE] * lacks_capitals(base) + [ONE_SIDE] * gives_no_sides(base)


def reads_ids(texts: Texts, settings: Tokenising, base: Base | None) -> bool:
    """Whether the sentences are split at spaces alone. From scratch, a token such as `W104` is a plain word."""
    return settings.tokens == "ids" if settings.tokens else texts.are_ids if base else texts.are_numbers


def longest_pair(settings: Tokenising, base: Base | None) -> int:
    """The most tokens that a model will ever read of a pair: the user's limit, or else its own."""
    return min(settings.max_length or MAX_PAIR_TOKENS, (base and base.longest) or MAX_PAIR_TOKENS)


def default_max_length(sentence_lengths: Ints, pairs: Ints) -> int:
    """A length that is enough for 99.9 % of the pairs.

    Packing makes a long pair cheap, so little is gained by cutting more.
    """
    needed = np.quantile(sentence_lengths[pairs].sum(axis=1), 0.999, method="higher") + 4
    return min(int(-(-needed // 8) * 8), MAX_PAIR_TOKENS)


def build_vocabulary(sentences: Sequence[str], uses: Ints, ids: bool, min_count: int) -> tuple[Vocabulary, Ints, Ints]:
    """A vocabulary by frequency, with the sentences encoded in it. `uses` counts each sentence's appearances."""
    found: dict[str, int] = {}
    tokens, lengths = Vocabulary(len(SPECIAL_TOKENS), SPECIAL_TOKENS, ids).encode(sentences, found)
    words = [*SPECIAL_TOKENS, *found]
    counts = np.bincount(tokens, np.repeat(uses, lengths), minlength=len(words)).astype(float)
    counts[: len(SPECIAL_TOKENS)] = np.inf
    order = np.argsort(-counts, kind="stable")
    vocabulary = Vocabulary(int((counts >= min_count).sum()), [words[n] for n in order], ids)
    return vocabulary, np.argsort(order)[tokens], lengths


def build_corpus(texts: Texts, settings: Tokenising, base: Base | None, mends: Collection[str] = ()) -> Corpus:
    """Tokenise the pairs: plain text on a pretrained base with the base's tokenizer, and all else with our own."""
    ids = reads_ids(texts, settings, base)
    if base is not None and not ids:
        vocabulary = replace(own_vocabulary(base), lowercase=LOWERCASE in mends, has_sides=ONE_SIDE not in mends)
        tokens, lengths = encode(TokenizerFiles.of(base).load(vocabulary.lowercase), texts.sentences)
    else:
        uses = np.bincount(texts.pairs.ravel(), minlength=len(texts.sentences))
        vocabulary, tokens, lengths = build_vocabulary(texts.sentences, uses, ids, settings.min_count)
    max_length = min(settings.max_length or default_max_length(lengths, texts.pairs), longest_pair(settings, base))
    return Corpus(vocabulary, tokens, lengths, texts.pairs, texts.train_rows, texts.test_rows, max_length)
