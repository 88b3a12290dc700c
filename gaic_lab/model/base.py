"""A pretrained checkpoint: telling its architecture, and reading its weights."""

import json
import re
from functools import cached_property
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor

from gaic_lab.errors import InputError
from gaic_lab.files import read_text
from gaic_lab.model.base_files import CONFIG_FILES, BaseFiles
from gaic_lab.model.encoder import Shape


class Base(BaseFiles):
    """A pretrained checkpoint that a model starts from."""

    @cached_property
    def config(self) -> dict[str, Any]:
        path = next((self.folder / name for name in CONFIG_FILES if (self.folder / name).is_file()), None)
        if path is None:
            raise InputError(f"{self.folder}: no {' or '.join(CONFIG_FILES)}")
        try:
            return dict(json.loads(read_text(path)))
        except (ValueError, TypeError) as error:
            raise InputError(f"{path}: not a JSON object: {error}") from None

    @property
    def has_marks(self) -> bool:
        """Whether this is our own export, with the shared mark folded into its token types."""
        return bool(self.config.get("gaic_lab_shared_mark"))

    @property
    def knows_ids(self) -> bool:
        """Whether this is our own export, with anonymous ids for a vocabulary."""
        return bool(self.config.get("gaic_lab_ids"))

    def weights(self) -> dict[str, Tensor]:
        """The checkpoint's weights under BertModel's names: no `bert.` or `nezha.` prefix, and no `gamma` or `beta`."""
        tensors: dict[str, Tensor] = {}
        for path in self.weight_files:
            try:
                is_safe = path.suffix == ".safetensors"
                part = load_file(path) if is_safe else torch.load(path, "cpu", weights_only=True)
            except Exception:  # Unpickling a damaged file can raise anything.
                part = None
            if not isinstance(part, dict) or not all(isinstance(value, Tensor) for value in part.values()):
                raise InputError(f"{path}: damaged, or holds more than plain weights")
            tensors |= part

        def modern(name: str) -> str:
            return re.sub(r"\.beta$", ".bias", re.sub(r"\.gamma$", ".weight", re.sub(r"^(bert|nezha)\.", "", name)))

        return {modern(name): tensor for name, tensor in tensors.items()}

    @cached_property
    def architecture(self) -> str:
        """The kind of model: `bert` or `nezha`, which our own encoder runs, or else transformers' name for it."""
        config = self.config
        kind = config.get("model_type", "bert")
        if kind not in ("bert", "nezha"):
            return kind
        if kind == "nezha" or config.get("use_relative_position"):
            return "nezha"
        names = self.weights().keys()  # NeZha checkpoints are often labelled as BERT.
        if any("positions_encoding" in name or "relative_positions" in name for name in names):
            return "nezha"
        if "max_relative_position" in config and config.get("use_relative_position") is not False:
            return "nezha"
        plain = config.get("position_embedding_type", "absolute") == "absolute" and not config.get("is_decoder")
        return "bert" if plain and config.get("hidden_act", "gelu") == "gelu" else "bert-variant"

    @property
    def is_packed(self) -> bool:
        return self.architecture in ("bert", "nezha")

    @property
    def depth(self) -> int:
        return self.config.get("num_hidden_layers") or self.config.get("n_layers") or 0

    @property
    def longest(self) -> int | None:
        """The most tokens that a pair can have. RoBERTa's family gives up two positions to padding."""
        positions = None if self.architecture == "nezha" else self.config.get("max_position_embeddings")
        return positions and positions - (2 if "roberta" in self.architecture else 0)

    def shape(self, layers: int | None) -> Shape:
        config, relative = self.config, self.architecture == "nezha"
        if config.get("hidden_act", "gelu") != "gelu":
            raise InputError(f"{self.folder}: NeZha with hidden_act = {config['hidden_act']!r} is not supported")
        try:
            return Shape(
                vocabulary=config["vocab_size"],
                hidden=config["hidden_size"],
                layers=layers or config["num_hidden_layers"],
                heads=config["num_attention_heads"],
                intermediate=config["intermediate_size"],
                positions=config.get("max_relative_position", 64) if relative else config["max_position_embeddings"],
                relative=relative,
                sides=2 if self.has_marks else config.get("type_vocab_size", 2),
                eps=config.get("layer_norm_eps", 1e-12),
            )
        except KeyError as error:
            raise InputError(f"{self.folder}: the configuration lacks {error}") from None
