"""The vocabulary, and joining, packing and masking pairs."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from gaic_lab.data.masking import choose_masked, hide
from gaic_lab.data.packing import pack
from gaic_lab.model.corpora import build_vocabulary
from gaic_lab.runtime.corpus import Corpus
from gaic_lab.runtime.vocabulary import SPECIAL_TOKENS, Vocabulary, split_tokens

VOCABULARY = Vocabulary(1000)
SENTENCES = st.lists(st.integers(7, 12), max_size=9)
PAIRS = st.lists(st.tuples(SENTENCES, SENTENCES), min_size=1, max_size=6)


def join(pairs, max_length=64):
    sentences = [sentence for pair in pairs for sentence in pair]
    tokens = np.array([token for sentence in sentences for token in sentence], dtype=np.int64)
    rows = np.arange(len(sentences)).reshape(-1, 2)
    return Corpus(VOCABULARY, tokens, np.array(list(map(len, sentences))), rows, len(rows), 0, max_length).join(rows)


def test_chinese_goes_by_character_and_english_by_word():
    assert split_tokens("打开WiFi, Please", ids=False) == ["打", "开", "wifi", ",", "please"]


def test_vocabulary_is_by_falling_count_and_rare_tokens_stay_apart():
    vocabulary, tokens, _ = build_vocabulary(["5 9 8", "9 4"], np.array([1, 2]), True, 2)
    assert vocabulary.words[: vocabulary.size] == [*SPECIAL_TOKENS, "9", "4"]
    assert tokens.tolist() == [9, 7, 10, 7, 8]
    assert vocabulary.rows(tokens).tolist() == [1, 7, 1, 7, 8]


@given(PAIRS, st.integers(6, 24))
def test_the_longer_side_is_cut_first(pairs, max_length):
    expected = []
    for a, b in pairs:
        while len(a) + len(b) + 3 > max_length:
            a, b = (a[:-1], b) if len(a) > len(b) else (a, b[:-1])
        expected += [VOCABULARY.cls, *a, VOCABULARY.sep, *b, VOCABULARY.sep]
    assert join(pairs, max_length).tokens.tolist() == expected


def test_shared_marks():
    assert join([([7, 8, 9, 10], [10, 7, 8]), ([9], [])]).shared().tolist() == [0, 2, 2, 0, 1, 0, 1, 2, 2, 0] + [0] * 4


@given(st.lists(st.integers(1, 16), min_size=1, max_size=40))
def test_packed_runs_neither_overlap_nor_wrap(lengths):
    starts, rows = pack(np.array(lengths), 16)
    cells = [start + n for start, length in zip(starts, lengths, strict=True) for n in range(length)]
    assert len(set(cells)) == len(cells)
    assert (starts % 16 + lengths <= 16).all()
    assert max(cells) // 16 == rows - 1 <= 2 * len(cells) // 16


@given(PAIRS, st.floats(0.01, 0.99), st.booleans())
def test_masking_spends_its_budget_on_ordinary_tokens(pairs, rate, ngrams):
    sequences, rng = join(pairs), np.random.default_rng(0)
    at, ordinary = choose_masked(sequences, rate, ngrams, rng), sequences.ordinary.sum()
    assert len(set(at)) == len(at)
    assert abs(len(at) - rate * ordinary) <= 1
    assert sequences.ordinary[at].all()
    assert set(np.flatnonzero(hide(sequences, at, VOCABULARY, rng).tokens != sequences.tokens)) <= set(at)


def test_hiding_is_80_10_10():
    sequences = join([([7] * 20, [7] * 20)] * 200)
    at = np.flatnonzero(sequences.ordinary)
    tokens = hide(sequences, at, VOCABULARY, np.random.default_rng(0)).tokens[at]
    shares = [(tokens == VOCABULARY.mask).mean(), (tokens == 7).mean(), (tokens > 7).mean()]
    np.testing.assert_allclose(shares, [0.8, 0.1, 0.1], atol=0.02)
