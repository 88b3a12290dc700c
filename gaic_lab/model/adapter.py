"""Any other Hugging Face encoder behind our interface. It runs on padded pairs, so it gains little from packing."""

import inspect
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn

from gaic_lab.errors import InputError
from gaic_lab.model.batch import Batch
from gaic_lab.model.encoder import Encoder

_DROPOUTS = ("hidden_dropout_prob", "attention_probs_dropout_prob", "dropout", "attention_dropout")


class AdaptedEncoder(Encoder):
    """A transformers encoder that takes and returns packed tokens."""

    def __init__(self, body: Any) -> None:
        super().__init__()
        self.body, config = body, body.config
        self.hidden, self.depth = config.hidden_size, config.num_hidden_layers
        self.eps = getattr(config, "layer_norm_eps", 1e-12)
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
        pairs, width, device = len(batch.first), batch.grid.shape[1], vectors.device
        token = (batch.first[:, None] + torch.arange(width, device=device)).clamp(max=len(vectors) - 1)  # [B, W]
        real = batch.pair[token] == torch.arange(pairs, device=device)[:, None]
        sides = {"token_type_ids": batch.sides[token]} if self.has_sides else {}
        hidden = self.body(inputs_embeds=vectors[token], attention_mask=real.long(), **sides).last_hidden_state
        cells = batch.pair.clamp(max=pairs - 1) * width + batch.positions
        return hidden.flatten(0, 1).index_select(0, cells if read is None else cells[read])
