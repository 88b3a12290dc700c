"""Predicting with a stored model."""

from pathlib import Path

from gaic_lab.arrays import Ints, Outputs
from gaic_lab.data.corpus import Corpus
from gaic_lab.inference.scoring import score_pairs
from gaic_lab.inference.stored_model import load_weights, read_description
from gaic_lab.model.device import Device


class Predictor:
    """A stored model, loaded strictly. It needs nothing but its file.

    >>> predictor = Predictor(path, Device("cpu", "fp32"))
    >>> corpus = predictor.description.tokenise(texts)
    >>> predictor.outputs(corpus, corpus.pairs)
    """

    def __init__(self, path: Path, device: Device) -> None:
        self.description, self._device = read_description(path), device
        self.model = self.description.architecture.build(self.description.vocabulary, self.description.task)
        load_weights(self.model, path)
        self.model.to(device.name).eval()

    def outputs(self, corpus: Corpus, pairs: Ints) -> Outputs:
        """The task's outputs for `pairs` of a corpus that this model's description has tokenised."""
        return score_pairs(self.model, self._device, corpus, pairs, self.description.views)
