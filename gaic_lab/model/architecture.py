"""A model's architecture as plain data, from which the model can be built again with no checkpoint or settings."""

import json
from dataclasses import dataclass, replace
from typing import Any, Self

import torch
from torch import nn

from gaic_lab.model.adapter import AdaptedEncoder
from gaic_lab.model.encoder import Encoder, PackedEncoder, Shape
from gaic_lab.model.matcher import Activation, Matcher, Objective, PairHead
from gaic_lab.runtime.vocabulary import Vocabulary
from gaic_lab.tasks.task import Task


@dataclass(frozen=True)
class Architecture:
    """The structure of a `Matcher`, without its weights."""

    encoder: Shape | dict[str, Any]
    """The shape of our packed encoder, or the configuration of a transformers one."""
    word_vectors: int
    objective: Objective
    pooling: str
    activation: Activation
    dropout: float
    shared_mark: bool
    word_rows: int | None = None
    """The number of tokens, where the table has vectors for only some."""

    @classmethod
    def of(cls, model: Matcher) -> Self:
        encoder, head, words = model.encoder, model.pair_head, model.encoder.words.num_embeddings
        if isinstance(encoder, PackedEncoder):
            body, dropout = replace(encoder.shape, vocabulary=words), encoder.rate
        else:
            assert isinstance(encoder, AdaptedEncoder)
            body, dropout = json.loads(encoder.body.config.to_json_string()), head.rate if head else 0.0
        pooling, activation = (head.pooling, head.activation) if head else ("cls", "tanh")
        tokens = None if model.word_rows is None else len(model.word_rows)
        return cls(body, words, model.objective, pooling, activation, dropout, model.marks is not None, tokens)

    def build(self, vocabulary: Vocabulary, task: Task) -> Matcher:
        """A model whose weights are yet to be loaded."""
        encoder: Encoder
        if isinstance(self.encoder, Shape):
            encoder = PackedEncoder(self.encoder, self.dropout)
        else:
            encoder = AdaptedEncoder.from_config(self.encoder)
            words = encoder.words
            words.weight = nn.Parameter(words.weight.new_empty(self.word_vectors, words.embedding_dim))
            words.num_embeddings = self.word_vectors
        classifies = self.objective == "classify"
        head = PairHead(encoder.hidden, self.pooling, self.dropout, self.activation, task) if classifies else None
        model = Matcher(encoder, vocabulary, self.objective, head, self.shared_mark)
        model.word_rows = torch.empty(self.word_rows, dtype=torch.int32) if self.word_rows else None
        return model
