"""The encoder interface, and our own padding-free BERT, which is also RoBERTa, DistilBERT, ELECTRA and NeZha."""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gaic_lab.model.attention import Attention, relative_waves
from gaic_lab.model.batch import Batch
from gaic_lab.model.dropout import dropout

LAYER = re.compile(r"\.layers?\.(\d+)\.")
"""The number of its layer in a weight's name."""


class Encoder(nn.Module, ABC):
    """A stack of transformer layers over packed tokens."""

    hidden: int
    depth: int
    eps: float
    has_sides: bool
    """Whether it has a token type for each side of a pair."""
    fixed_shapes = False
    """Whether its operations must follow from a batch's shapes alone, as they must in a CUDA graph."""

    @property
    @abstractmethod
    def words(self) -> nn.Embedding:
        """The table of word vectors."""

    @abstractmethod
    def forward(self, batch: Batch, vectors: Tensor, read: Tensor | None = None) -> Tensor:
        """From the tokens' word vectors, [T, ·], to the last hidden states of the `read` ones, or of all."""


@dataclass(frozen=True)
class Shape:
    """The sizes of a `PackedEncoder`."""

    vocabulary: int
    hidden: int
    layers: int
    heads: int
    intermediate: int
    positions: int
    relative: bool = False
    """Whether it is NeZha, which has no position embeddings.

    Then `positions` is the distance at which relative ones are clipped.
    """
    sides: int = 2
    """The number of token types. With one, both sides have it."""
    eps: float = 1e-12
    first_position: int = 0
    narrow: int | None = None
    """The width of the word vectors, where that is not `hidden`."""
    family: str = "bert"
    """The `model_type` that transformers knows it as."""


class Layer(nn.Module):
    """One transformer layer, with its LayerNorms after the residuals, as in BERT."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.qkv = nn.Linear(shape.hidden, 3 * shape.hidden)
        self.merge = nn.Linear(shape.hidden, shape.hidden)
        self.merge_norm = nn.LayerNorm(shape.hidden, shape.eps)
        self.up = nn.Linear(shape.hidden, shape.intermediate)
        self.down = nn.Linear(shape.intermediate, shape.hidden)
        self.down_norm = nn.LayerNorm(shape.hidden, shape.eps)

    def forward(self, x: Tensor, attention: Attention, rate: float, read: Tensor | None) -> Tensor:
        mixed = attention(x, self.qkv, rate, read)
        if read is not None:  # From here on tokens do not interact, so those that no head reads are dropped.
            x = x.index_select(0, read)
        x = self.merge_norm(x + dropout(self.merge(mixed), rate))
        return self.down_norm(x + dropout(self.down(F.gelu(self.up(x))), rate))


class PackedEncoder(Encoder):
    """BERT and its kin, with no padding in their matrix products."""

    waves: Tensor | None

    def __init__(self, shape: Shape, rate: float) -> None:
        super().__init__()
        self.shape, self.rate = shape, rate
        self.hidden, self.depth, self.eps = shape.hidden, shape.layers, shape.eps
        self.has_sides, width = shape.sides > 1, shape.narrow or shape.hidden
        self.word_embeddings = nn.Embedding(shape.vocabulary, width)
        self.side_embeddings = nn.Embedding(shape.sides, width) if shape.sides else None
        self.position_embeddings = None if shape.relative else nn.Embedding(shape.positions, width)
        self.embedding_norm = nn.LayerNorm(width, shape.eps)
        self.widen = nn.Linear(width, shape.hidden) if shape.narrow else None
        self.layers = nn.ModuleList(Layer(shape) for _ in range(shape.layers))
        waves = relative_waves(shape.positions, shape.hidden // shape.heads) if shape.relative else None
        self.register_buffer("waves", waves, persistent=False)

    @property
    def words(self) -> nn.Embedding:
        return self.word_embeddings

    def forward(self, batch: Batch, vectors: Tensor, read: Tensor | None = None) -> Tensor:
        return self.climb(batch, self.enter(batch, vectors), range(self.depth), read)

    def enter(self, batch: Batch, vectors: Tensor) -> Tensor:
        """The hidden states below the first layer."""
        x = vectors
        if self.side_embeddings is not None:
            sides = self.side_embeddings.weight
            x = x + (sides.index_select(0, batch.sides) if self.has_sides else sides)
        if self.position_embeddings is not None:
            # A late file's pairs may be longer than any that was trained on. Their ends share the last position.
            positions = (batch.positions + self.shape.first_position).clamp(max=self.shape.positions - 1)
            x = x + self.position_embeddings.weight.index_select(0, positions)
        x = dropout(self.embedding_norm(x), self.rate * self.training)
        return x if self.widen is None else self.widen(x).float()

    def climb(self, batch: Batch, x: Tensor, layers: range, read: Tensor | None = None) -> Tensor:
        """Pass hidden states through some of the layers."""
        device = x.device.type
        dtype = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else x.dtype
        attention = Attention(batch, self.shape.heads, self.waves, dtype)
        for n in layers:
            x = self.layers[n](x, attention, self.rate * self.training, read if n == layers[-1] else None)
        return x
