"""Tokenising a study's pairs for a given model."""

import numpy as np

from gaic_lab.data.corpus import Corpus, default_max_length
from gaic_lab.data.dataset import Texts
from gaic_lab.data.vocabulary import build_vocabulary
from gaic_lab.model.base import Base
from gaic_lab.model.tokenizer import encode, load_tokenizer, own_vocabulary
from gaic_lab.spec.settings import MAX_PAIR_TOKENS, Tokenising

CORPUS_VERSION = 1
"""Part of a corpus's key. Raise it, with CORE_VERSION, when the same pairs come to give other tokens."""


def reads_ids(texts: Texts, settings: Tokenising) -> bool:
    return settings.tokens == "ids" if settings.tokens else texts.are_ids


def build_corpus(texts: Texts, settings: Tokenising, base: Base | None) -> Corpus:
    """Plain text on a pretrained base takes the base's tokenizer; anything else, a vocabulary of its own."""
    ids = reads_ids(texts, settings)
    if base is not None and not ids:
        vocabulary, (tokens, lengths) = own_vocabulary(base), encode(load_tokenizer(base), texts.sentences)
    else:
        uses = np.bincount(texts.pairs.ravel(), minlength=len(texts.sentences))
        vocabulary, tokens, lengths = build_vocabulary(texts.sentences, uses, ids, settings.min_count)
    longest = (base and base.longest) or MAX_PAIR_TOKENS
    max_length = min(settings.max_length or default_max_length(lengths, texts.pairs), longest)
    return Corpus(vocabulary, tokens, lengths, texts.pairs, texts.train_rows, texts.test_rows, max_length)
