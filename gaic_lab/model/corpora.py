"""Tokenising a study's pairs for a given model."""

from dataclasses import replace

import numpy as np

from gaic_lab.data.corpus import Corpus, default_max_length
from gaic_lab.data.dataset import Texts
from gaic_lab.data.vocabulary import build_vocabulary
from gaic_lab.model.base import Base
from gaic_lab.model.tokenizer import encode, own_vocabulary
from gaic_lab.spec.settings import MAX_PAIR_TOKENS, Tokenising


def reads_ids(texts: Texts, settings: Tokenising) -> bool:
    return settings.tokens == "ids" if settings.tokens else texts.are_ids


def build_corpus(texts: Texts, settings: Tokenising, base: Base | None) -> Corpus:
    """Plain text on a pretrained base takes the base's tokenizer; anything else, a vocabulary of its own."""
    ids = reads_ids(texts, settings)
    if base is not None and not ids:
        vocabulary, (tokens, lengths) = own_vocabulary(base), encode(base, texts.sentences)
    else:
        uses = np.bincount(texts.pairs.ravel(), minlength=len(texts.sentences))
        vocabulary, tokens, lengths = build_vocabulary(texts.sentences, uses, ids, settings.min_count)
    longest = (base and base.longest) or MAX_PAIR_TOKENS
    max_length = min(settings.max_length or default_max_length(lengths, texts.pairs), longest)
    return Corpus(vocabulary, tokens, lengths, texts.pairs, texts.train_rows, texts.test_rows, max_length)


def retokenise(texts: Texts, like: Corpus, base: Base | None) -> Corpus:
    """Other pairs, in the vocabulary and at the length of an existing corpus."""
    if base is not None and not like.vocabulary.words:
        tokens, lengths = encode(base, texts.sentences)
    else:
        tokens, lengths = like.vocabulary.encode(texts.sentences)
    return replace(
        like, tokens=tokens, lengths=lengths, pairs=texts.pairs, train_rows=texts.train_rows, test_rows=texts.test_rows
    )
