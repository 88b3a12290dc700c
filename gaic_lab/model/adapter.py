"""Any other Hugging Face encoder behind our interface.

It needs padded pairs. So a batch runs as a few groups of like length, which gives the same gradient for less padding.
"""

import inspect
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from gaic_lab.arrays import Ints
from gaic_lab.errors import InputError
from gaic_lab.model.batch import Batch, sum_by_pair
from gaic_lab.model.dropout import use_quick_dropout
from gaic_lab.model.encoder import Encoder

_DROPOUTS = ("hidden_dropout_prob", "attention_probs_dropout_prob", "dropout", "attention_dropout")
_GROUP_COST = {"cpu": 100, "cuda": 4000}
"""What one more pass over the weights costs, in tokens."""

Rectangles = tuple[list[tuple[Tensor, Tensor]], Tensor]
"""Rectangles of pairs, as each cell's token and whether it is real; and each token's cell, counted through them all."""


def length_groups(lengths: Ints, cost: int) -> list[Ints]:
    """The pairs in groups of like length. A group is halved wherever that saves more padding than it costs."""

    def split(members: Ints) -> list[Ints]:
        saved = np.arange(1, len(members) + 1) * (lengths[members[-1]] - lengths[members])
        cut = int(saved.argmax()) + 1
        return [members] if saved[cut - 1] <= cost else split(members[:cut]) + split(members[cut:])

    return split(np.argsort(lengths, kind="stable"))


def _rectangles(batch: Batch) -> Rectangles:
    lengths, device = sum_by_pair(torch.ones_like(batch.pair), batch)[:-1].cpu().numpy(), batch.pair.device
    starts, cells, taken = np.cumsum(lengths) - lengths, np.zeros(len(batch.pair), dtype=np.int64), 0
    groups = []
    for members in length_groups(lengths, _GROUP_COST[device.type]):
        steps = np.arange(lengths[members].max())
        is_real = steps < lengths[members, None]
        tokens = np.where(is_real, starts[members, None] + steps, 0)
        cells[tokens[is_real]] = taken + np.flatnonzero(is_real)
        taken += tokens.size
        groups.append((torch.from_numpy(tokens).to(device), torch.from_numpy(is_real).to(device)))
    return groups, torch.from_numpy(cells).to(device)


def _one_rectangle(batch: Batch) -> Rectangles:
    """All the pairs, as wide as the batch's grid. It asks the device for nothing, so a graph can capture it."""
    pairs, width, device = len(batch.first), batch.grid.shape[1], batch.pair.device
    tokens = (batch.first[:, None] + torch.arange(width, device=device)).clamp(max=len(batch.pair) - 1)
    is_real = batch.pair[tokens] == torch.arange(pairs, device=device)[:, None]
    return [(tokens, is_real)], batch.pair.clamp(max=pairs - 1) * width + batch.positions


class AdaptedEncoder(Encoder):
    """A transformers encoder that takes and returns packed tokens."""

    def __init__(self, body: Any) -> None:
        super().__init__()
        self.body, config = body, body.config
        self.hidden, self.depth = config.hidden_size, config.num_hidden_layers
        self.eps = getattr(config, "layer_norm_eps", getattr(config, "norm_eps", 1e-12))
        use_quick_dropout(body)
        takes_sides = "token_type_ids" in inspect.signature(body.forward).parameters
        self.has_sides = takes_sides and getattr(config, "type_vocab_size", 0) > 1

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        """An encoder with new weights."""
        from transformers import AutoConfig, AutoModel

        return cls(AutoModel.from_config(AutoConfig.for_model(**config), dtype=torch.float32, trust_remote_code=False))

    @classmethod
    def from_checkpoint(cls, folder: Path, layers: int | None, rate: float) -> Self:
        """The checkpoint's first `layers` layers, with the dropout `rate`."""
        from transformers import AutoConfig, AutoModel, logging

        logging.set_verbosity_error()
        logging.disable_progress_bar()
        config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
        config.num_hidden_layers = layers or config.num_hidden_layers
        if getattr(config, "layer_types", None):
            config.layer_types = config.layer_types[: config.num_hidden_layers]
        config.update({name: rate for name in _DROPOUTS if hasattr(config, name)})
        body, loading = AutoModel.from_pretrained(
            folder,
            config=config,
            dtype=torch.float32,
            trust_remote_code=False,
            weights_only=True,
            output_loading_info=True,
            ignore_mismatched_sizes=True,  # They are refused below, by name.
        )
        for key, found, expected in sorted(loading["mismatched_keys"]):
            raise InputError(f"{folder}: {key} has shape {tuple(found)}, not {tuple(expected)}")
        if missing := sorted(key for key in loading["missing_keys"] if "pooler" not in key):
            raise InputError(f"{folder}: the checkpoint lacks the encoder weight {missing[0]}")
        return cls(body)

    @property
    def words(self) -> nn.Embedding:
        return self.body.get_input_embeddings()

    def forward(self, batch: Batch, vectors: Tensor, read: Tensor | None = None) -> Tensor:
        groups, cells = _one_rectangle(batch) if self.fixed_shapes else _rectangles(batch)
        states = []
        for tokens, is_real in groups:
            sides = {"token_type_ids": batch.sides[tokens]} if self.has_sides else {}
            padded = vectors.index_select(0, tokens.flatten()).unflatten(0, tokens.shape)
            output = self.body(inputs_embeds=padded, attention_mask=is_real.long(), **sides)
            states.append(output.last_hidden_state.flatten(0, 1))
        return torch.cat(states).index_select(0, cells if read is None else cells[read])
