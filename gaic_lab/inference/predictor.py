"""Predicting with a stored model."""

from pathlib import Path

from gaic_lab.arrays import Ints, LogOdds
from gaic_lab.data.corpus import Corpus
from gaic_lab.inference.scoring import score_pairs
from gaic_lab.inference.stored_model import load_weights, read_description
from gaic_lab.model.device import Device


class Predictor:
    """A stored model, loaded strictly. It needs nothing but its file.

    >>> predictor = Predictor(path, Device("cpu", "fp32"))
    >>> corpus = predictor.description.tokenise(texts)
    >>> predictor.log_odds(corpus, corpus.pairs)
    """

    def __init__(self, path: Path, device: Device) -> None:
        self.description, self._device = read_description(path), device
        self.model = self.description.architecture.build(self.description.vocabulary)
        load_weights(self.model, path)
        self.model.to(device.name).eval()

    def log_odds(self, corpus: Corpus, pairs: Ints) -> LogOdds:
        """The log-odds of a match for `pairs` of a corpus that this model's description has tokenised."""
        return score_pairs(self.model, self._device, corpus, pairs, self.description.views)
