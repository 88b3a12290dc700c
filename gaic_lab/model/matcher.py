"""The whole model: an encoder under a pair head, an MLM head, or both."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gaic_lab.model.batch import Batch, sum_by_pair
from gaic_lab.model.dropout import dropout
from gaic_lab.model.encoder import LAYER, Encoder
from gaic_lab.runtime.vocabulary import Vocabulary
from gaic_lab.tasks.binary import BINARY
from gaic_lab.tasks.task import Task

Objective = Literal["mlm", "classify", "joint"]
Activation = Literal["tanh", "relu", "gelu", "gelu, norm"]
MARKS = 3
JOINT_TASKS = (BINARY.name,)
"""The tasks that the joint objective's no and yes tokens can answer."""

_ACTIVATIONS: dict[Activation, Callable[[Tensor], Tensor]] = {
    "tanh": torch.tanh,
    "relu": F.relu,
    "gelu": F.gelu,
    "gelu, norm": lambda x: F.layer_norm(F.gelu(x), x.shape[1:]),
}


class Logits(NamedTuple):
    """The outputs of a model's heads."""

    pairs: Tensor | None  # [B, *task.shape] the task's outputs, always in fp32
    tokens: Tensor | None  # [M, vocabulary]
    task: Task = BINARY

    def detach(self) -> "Logits":
        pairs, tokens = (x if x is None else x.detach() for x in (self.pairs, self.tokens))
        return Logits(pairs, tokens, self.task)


class TokenHead(nn.Module):
    """BERT's MLM head. Its output matrix is the table of word vectors."""

    def __init__(self, encoder: Encoder) -> None:
        super().__init__()
        self.dense = nn.Linear(encoder.hidden, encoder.words.embedding_dim)
        self.norm = nn.LayerNorm(encoder.words.embedding_dim, encoder.eps)
        self.bias = nn.Parameter(torch.zeros(encoder.words.num_embeddings))

    def forward(self, x: Tensor) -> Tensor:
        return self.norm(F.gelu(self.dense(x)))


class PairHead(nn.Module):
    """BERT's pooler, and a layer that gives the task's outputs."""

    def __init__(self, hidden: int, pooling: str, rate: float, activation: Activation, task: Task) -> None:
        super().__init__()
        self.pooling, self.rate, self.activation, self.task = pooling, rate, activation, task
        self.dense = nn.Linear(hidden * (2 if pooling == "difference" else 1), hidden)
        self.out = nn.Linear(hidden, task.outputs)

    def forward(self, x: Tensor, batch: Batch) -> Tensor:
        if self.pooling != "cls":
            presence = batch.presence[:, None]
            pooled = [sum_by_pair(x * presence, batch)[:-1] / sum_by_pair(presence, batch)[:-1]]
            if self.pooling == "difference":  # Over the root of the count: more differences weigh more, within bounds.
                unshared = batch.unshared[:, None]
                pooled.append(sum_by_pair(x * unshared, batch)[:-1] * (sum_by_pair(unshared, batch)[:-1] + 1).rsqrt())
            x = torch.cat(pooled, dim=1)
        x = self.out(dropout(_ACTIVATIONS[self.activation](self.dense(x)), self.rate * self.training))
        task, x = self.task, x.view(-1, *self.task.shape)
        return x if (task.scale, task.centre) == (1, 0) else x * task.scale + task.centre


class Matcher(nn.Module):
    """An encoder with the heads that its objective needs."""

    word_rows: Tensor | None
    """Each token's row, where the table of word vectors holds only some. See `used_words`."""

    def __init__(
        self, encoder: Encoder, vocabulary: Vocabulary, objective: Objective, pair_head: PairHead | None, mark: bool
    ) -> None:
        super().__init__()
        self.encoder, self.pair_head, self.objective = encoder, pair_head, objective
        self.token_head = None if objective == "classify" else TokenHead(encoder)
        self.marks = nn.Embedding(MARKS, encoder.words.embedding_dim) if mark else None
        self.task = pair_head.task if pair_head else BINARY
        self._no, self._yes = vocabulary.no, vocabulary.yes
        self.register_buffer("word_rows", None)

    def rows_of(self, tokens: Tensor) -> Tensor:
        """The tokens' rows in the table of word vectors."""
        return tokens if self.word_rows is None else self.word_rows.index_select(0, tokens)

    def set_words(self, table: Tensor) -> None:
        """Replace the table of word vectors with one of any length."""
        self.encoder.words.weight, self.encoder.words.num_embeddings = nn.Parameter(table), len(table)

    def embed(self, batch: Batch) -> Tensor:
        """The tokens' vectors before any LayerNorm: what adversarial tricks perturb."""
        vectors = self.encoder.words.weight.index_select(0, self.rows_of(batch.tokens))
        return vectors if self.marks is None else vectors + self.marks.weight.index_select(0, batch.marks)

    def forward(self, batch: Batch, vectors: Tensor | None = None) -> Logits:
        vectors = self.embed(batch) if vectors is None else vectors
        return self.heads(batch, self.encoder(batch, vectors, self.read(batch)))

    def read(self, batch: Batch) -> Tensor | None:
        """The tokens whose last hidden states the heads need, or None for all."""
        if self.pair_head is not None:
            return batch.first if self.pair_head.pooling == "cls" else None
        return batch.masked if self.objective == "mlm" else torch.cat([batch.first, batch.masked])

    def heads(self, batch: Batch, hidden: Tensor) -> Logits:
        pairs = tokens = None
        words, count = self.encoder.words.weight, len(batch.first) if self.objective == "joint" else 0
        # bf16 holds only a thousand or so distinct scores, and ties cost AUC.
        with torch.autocast(hidden.device.type, enabled=False):
            if self.pair_head is not None:
                pairs = self.pair_head(hidden.float(), batch)
            elif self.token_head is not None and count:
                bias = self.token_head.bias
                pairs = self.token_head(hidden[:count].float()) @ (words[self._yes] - words[self._no])
                pairs = pairs + bias[self._yes] - bias[self._no]
        if self.token_head is not None and len(batch.masked):
            tokens = F.linear(self.token_head(hidden[count:]), words, self.token_head.bias)
        return Logits(pairs, tokens, self.task)

    def freeze(self, layers: int, *, words: bool) -> None:
        """Stop training the lowest layers and the embeddings; the table of word vectors only if `words`."""
        for name, parameter in self.named_parameters():
            if parameter is self.encoder.words.weight:
                parameter.requires_grad_(not words)
            elif (self.layers_above(name) or 0) > self.encoder.depth - layers:
                parameter.requires_grad_(False)

    def layers_above(self, name: str) -> int | None:
        """How far below the heads the named parameter lies; None for word vectors and marks."""
        if not name.startswith(("encoder.", "marks.")):
            return 0
        if name.startswith("marks.") or self.get_parameter(name) is self.encoder.words.weight:
            return None
        layer = LAYER.search(name)
        return self.encoder.depth - (int(layer[1]) if layer else -1)
