"""How the tokens of one side turn into those of the other: their order, their letters and their numbers."""

import numpy as np
from rapidfuzz.distance import Indel, Levenshtein, Postfix, Prefix
from rapidfuzz.process import cpdist
from sklearn.feature_extraction.text import CountVectorizer

from gaic_lab.arrays import Floats, Ints
from gaic_lab.features.columns import cosines, either_side, ratio
from gaic_lab.features.grams import sentence_grams, split_grams
from gaic_lab.runtime.corpus import Corpus


class Edits:
    """Edit distances, and the lengths of the sides and of their common start and end."""

    def __init__(self, corpus: Corpus) -> None:
        self._corpus = corpus

    def __call__(self, pairs: Ints) -> list[Floats]:
        corpus, lengths = self._corpus, self._corpus.lengths[pairs].astype(np.float64)
        a, b = ([corpus.sentence(number).tolist() for number in side] for side in pairs.T.tolist())
        scorers = (Levenshtein.distance, Indel.distance, Prefix.similarity, Postfix.similarity)
        counts = [cpdist(a, b, scorer=scorer, dtype=np.float64) for scorer in scorers]
        unordered = cpdist(list(map(sorted, a)), list(map(sorted, b)), scorer=Indel.distance, dtype=np.float64)
        counts.append(counts[1] - unordered)  # The edits that only move a token.
        return [*either_side(*lengths.T), *counts, *(ratio(count, lengths.max(axis=1)) for count in counts)]


class Letters:
    """For plain text: the likeness of the words' spellings, and the numbers that the sides share or do not."""

    def __init__(self, corpus: Corpus, known: Ints) -> None:
        words = list(corpus.vocabulary.words)
        self._tokens = sentence_grams(corpus, (1,), width=len(words))
        self._is_number = np.array([any(map(str.isdigit, word)) for word in words], dtype=np.float64)
        spelt = CountVectorizer(analyzer="char_wb", ngram_range=(3, 3), dtype=np.float32).fit_transform(words)
        uses = self._tokens[np.unique(known)].sum(axis=0) @ spelt
        self._weighted = spelt.multiply(np.log((uses.sum() + 1) / (uses + 1))).tocsr()
        """Each word's trigrams of letters, the rare ones weighing most."""

    def __call__(self, pairs: Ints) -> list[Floats]:
        shared, a, b = split_grams(self._tokens, pairs)
        common, first, second = (part @ self._weighted for part in (shared, a, b))
        numbers = [shared @ self._is_number, *either_side(a @ self._is_number, b @ self._is_number)[:2]]
        return [cosines(common + first, common + second), cosines(first, second), *numbers]
