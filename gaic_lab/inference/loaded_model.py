"""Predicting with a stored model."""

from dataclasses import replace
from pathlib import Path

from gaic_lab.arrays import Ints, Outputs
from gaic_lab.inference.scoring import score_pairs
from gaic_lab.inference.stored_model import load_weights, read_description
from gaic_lab.model.architecture import Architecture
from gaic_lab.model.device import Device
from gaic_lab.model.used_words import grown, lacks_words, restore_words, used_tokens
from gaic_lab.runtime.corpus import Corpus


class LoadedModel:
    """A stored model, loaded strictly. It needs nothing but its file and, for words that it left out, its base.

    >>> loaded = LoadedModel(path, Device("cpu", "fp32"))
    >>> corpus = loaded.description.tokenise(texts)
    >>> loaded.outputs(corpus, corpus.pairs)
    """

    def __init__(self, path: Path, device: Device) -> None:
        self.description, self._device = read_description(path), device
        self.model = self.description.architecture.build(self.description.vocabulary, self.description.task)
        load_weights(self.model, path)
        self.model.to(device.name).eval()

    def restore_words(self) -> None:
        """Give the model a vector for every token, so that it stands alone."""
        if (source := self.description.other_words) is not None:
            vocabulary = self.description.vocabulary
            restore_words(self.model, grown(source.table(), vocabulary.size, vocabulary.unk))
            self.description = replace(self.description, architecture=Architecture.of(self.model), other_words=None)

    def outputs(self, corpus: Corpus, pairs: Ints) -> Outputs:
        """The task's outputs for `pairs` of a corpus that this model's description has tokenised."""
        if lacks_words(self.model, used_tokens(corpus)):
            self.restore_words()
        return score_pairs(self.model, self._device, corpus, pairs, self.description.views)
