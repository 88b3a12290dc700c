"""How a test file differs from the train file. It uses no label."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gaic_lab.analysis.intervals import margin, row_noise
from gaic_lab.arrays import Floats, Ints
from gaic_lab.data.fold_rows import deal_rows
from gaic_lab.data.folds import among, assign_folds, group_rows, unordered
from gaic_lab.data.split import Split
from gaic_lab.data.texts import Texts
from gaic_lab.hashing import some_rows, stream
from gaic_lab.runtime.corpus import Corpus
from gaic_lab.runtime.vocabulary import SPECIAL_TOKENS, Vocabulary
from gaic_lab.tasks.binary import BINARY
from gaic_lab.tasks.measures import auc

_MOST_ROWS = 20_000
"""The rows of each kind that are looked at."""
_PARTS, _FEWEST_ROWS, _TELLING_TOKENS = 3, 30, 8
_NOTABLE_AUC, _NOTABLE_SHARE, _NOTABLE_RATIO = 0.55, 0.05, 1.15


class Profile(NamedTuple):
    """What some pairs are like, to the model that predicts them."""

    length: float
    """The mean number of tokens in a pair."""
    longest: float
    """The 99th percentile of that."""
    overlap: float
    """The mean share of a pair's distinct tokens that both of its texts have."""
    unknown: float
    """The share of the tokens that no training row has."""
    shared_sentences: float
    """The share of the pairs that have a sentence of a training row."""
    repeated_pairs: float
    """The share of the pairs that are a training row, in either order."""


_PROFILE_WORDS = {
    "tokens in a pair": ".1f",
    "tokens in the longest 1 %": ".0f",
    "tokens that both texts have": ".1%",
    "tokens that training lacks": ".1%",
    "pairs with a sentence of training's": ".1%",
    "pairs that training has": ".1%",
}
"""What each of a profile's facts is called, with its format."""


@dataclass(frozen=True)
class Drift:
    """The validation rows against the test rows."""

    valid: Profile
    test: Profile
    auc: float | None
    """How well a classifier tells the two apart, on rows that it has not seen. None where they are too few."""
    margin: float
    """The half-width of that AUC's 95 % interval."""
    test_tokens: list[str]
    """The tokens that speak most for the test file."""

    @property
    def is_told_apart(self) -> bool:
        return self.auc is not None and self.auc - self.margin > 0.5 and self.auc >= _NOTABLE_AUC

    def table(self) -> list[tuple[str, str, str]]:
        """Each fact in words, with its value in validation and in the test."""
        facts = zip(_PROFILE_WORDS.items(), self.valid, self.test, strict=True)
        return [(name, format(valid, form), format(test, form)) for (name, form), valid, test in facts]

    def findings(self) -> list[str]:
        """What could set the public score apart from the validation score, in sentences."""
        valid, test, found = self.valid, self.test, []
        if self.auc is not None:
            doubt = "can hardly" if self.auc < _NOTABLE_AUC else "may, on these few rows,"
            can = "can" if self.is_told_apart else doubt
            found.append(
                f"A classifier {can} tell test rows from validation rows: AUC {self.auc:.3f} ± {self.margin:.3f}."
            )
        if self.is_told_apart and self.test_tokens:
            found.append(f"These tokens speak most for the test: {' '.join(self.test_tokens)}")
        if not 1 / _NOTABLE_RATIO < (test.length + 1) / (valid.length + 1) < _NOTABLE_RATIO:
            found.append(f"The test pairs are {'longer' if test.length > valid.length else 'shorter'}.")
        if test.unknown - valid.unknown > _NOTABLE_SHARE / 2:
            found.append("The test has more unknown tokens, which lowers the public score; pretraining on it may help.")
        if abs(gap := test.shared_sentences - valid.shared_sentences) > _NOTABLE_SHARE:
            more, effect = ("More", "higher") if gap > 0 else ("Fewer", "lower")
            found.append(f"{more} test rows share a sentence with training, so the public score may be {effect}.")
        return found

    def record(self) -> dict[str, Any]:
        return vars(self) | {"valid": self.valid._asdict(), "test": self.test._asdict(), "findings": self.findings()}


class PairTraits:
    """Facts about a study's pairs, as plain words and ids split them."""

    def __init__(self, texts: Texts, split: Split) -> None:
        from gaic_lab.features.grams import sentence_grams

        words: dict[str, int] = {}
        vocabulary = Vocabulary(len(SPECIAL_TOKENS), SPECIAL_TOKENS, texts.are_ids)
        corpus = Corpus(vocabulary, *vocabulary.encode(texts.sentences, words), texts.pairs, 0, 0, 0)
        self._texts, self._split, self._corpus, self._words = texts, split, corpus, [*SPECIAL_TOKENS, *words]
        self._grams = sentence_grams(corpus, (1,), len(self._words))
        every = np.flatnonzero(split.validates), texts.train_rows + np.arange(texts.test_rows)
        self.valid, self.test = (some_rows(rows, _MOST_ROWS, stream("rows to look at")) for rows in every)

    def lengths(self, rows: Ints) -> Ints:
        return self._corpus.lengths[self._texts.pairs[rows]].sum(axis=1)

    def overlaps(self, rows: Ints) -> Floats:
        a, b = (self._grams[side] for side in self._texts.pairs[rows].T)
        shared = a.multiply(b).sum(axis=1)
        return shared / np.maximum(a.sum(axis=1) + b.sum(axis=1) - shared, 1)

    def _familiarity(self, rows: Ints, trained: Ints) -> Floats:
        """[rows, 4] each row's distinct tokens, its unknown ones, and whether training has a sentence of it, or all."""
        pairs, known = self._texts.pairs[rows], self._texts.pairs[trained]
        is_new = np.asarray(self._grams[np.unique(known)].sum(axis=0) == 0, dtype=np.float32)
        tokens, unknown = (own[pairs].sum(axis=1) for own in (self._grams.sum(axis=1), self._grams @ is_new))
        ours, theirs = self._texts.identities[pairs], self._texts.identities[known]
        repeats = among(unordered(ours), unordered(theirs))
        return np.stack([tokens, unknown, np.isin(ours, theirs).any(axis=1), repeats], axis=1)

    def _profile(self, rows: Ints, familiarity: Floats) -> Profile:
        lengths, (tokens, unknown, shared, repeated) = self.lengths(rows), familiarity.mean(axis=0)
        facts = lengths.mean(), np.quantile(lengths, 0.99), self.overlaps(rows).mean(), unknown / (tokens or 1)
        return Profile(*map(float, (*facts, shared, repeated)))

    def drift(self) -> tuple[Drift, Floats | None]:
        """The differences, and for each validation row how much it is like the test's, if that can be told."""
        parts = deal_rows(self._texts, self._split).values()
        by_fold = [self._familiarity(np.intersect1d(part.valid, self.valid), part.train) for part in parts]
        by_model = [self._familiarity(self.test, part.train) for part in parts]
        profiles = (
            self._profile(self.valid, np.concatenate(by_fold)),
            self._profile(self.test, np.concatenate(by_model)),
        )
        if min(len(self.valid), len(self.test)) < _FEWEST_ROWS:
            return Drift(*profiles, None, 0, []), None
        return self._told_apart(*profiles)

    def _told_apart(self, valid: Profile, test: Profile) -> tuple[Drift, Floats | None]:
        """Fit a linear classifier in grouped parts, since a repeated sentence would give a row's file away."""
        from scipy.sparse import csr_array, hstack

        rows = np.concatenate([self.valid, self.test])
        pairs, is_test = self._texts.pairs[rows], (rows >= self._texts.train_rows).astype(np.int64)
        numbers = np.stack([np.log1p(self.lengths(rows)), self.overlaps(rows)], axis=1)
        features = hstack([self._grams[pairs[:, 0]] + self._grams[pairs[:, 1]], csr_array(3 * numbers)], format="csr")
        identities, no_match = self._texts.identities[pairs], np.zeros(len(rows), dtype=bool)
        groups = group_rows(identities, no_match, len(rows) // _PARTS, self._texts.empty)[0]
        parts = assign_folds(groups, is_test, [1 / _PARTS] * _PARTS, stream("drift"))
        scores, slopes = np.zeros(len(rows)), np.zeros(features.shape[1])
        for part in range(_PARTS):
            if not np.ptp(known := is_test[parts != part]):
                return Drift(valid, test, None, 0, []), None
            own, intercept = BINARY.fit_linear(features[parts != part], known, None)
            scores[parts == part], slopes = features[parts == part] @ own + intercept, slopes + own
        score, influence = auc(is_test == 1, scores)
        half = margin(row_noise(influence, groups))
        telling = np.argsort(-slopes[: len(self._words)])[:_TELLING_TOKENS]
        drift = Drift(valid, test, score, half, [self._words[n] for n in telling if slopes[n] > 0])
        return drift, scores[: len(self.valid)] if drift.is_told_apart else None
