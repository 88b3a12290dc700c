"""A pretrained checkpoint: telling its architecture, and reading its weights."""

import json
import re
from dataclasses import replace
from functools import cached_property
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor

from gaic_lab.errors import InputError
from gaic_lab.files import read_text
from gaic_lab.model.base_files import CONFIG_FILES, BaseFiles
from gaic_lab.model.encoder import LAYER, Shape
from gaic_lab.model.families import FAMILIES, first_position, read_shape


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
        """The checkpoint's weights, with the encoder's under no prefix such as `bert.`, and no `gamma` or `beta`."""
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
            # RoBERTa's pooler has never been trained, and its own classifier does without it.
            name = re.sub(r"^(bert|nezha)\.|^(roberta|distilbert|electra)\.(?!pooler)", "", name)
            return re.sub(r"\.beta$", ".bias", re.sub(r"\.gamma$", ".weight", name))

        return {modern(name): tensor for name, tensor in tensors.items()}

    @cached_property
    def weight_names(self) -> list[str]:
        return list(self.weights())

    @cached_property
    def architecture(self) -> str:
        """transformers' name for the kind of model, or `nezha`."""
        config = self.config
        kind = config.get("model_type", "bert")
        if kind != "bert":
            return kind
        is_relative = config.get("use_relative_position")
        if is_relative or ("max_relative_position" in config and is_relative is not False):
            return "nezha"
        names = self.weight_names  # NeZha checkpoints are often labelled as BERT.
        return "nezha" if any("positions_encoding" in name or "relative_positions" in name for name in names) else kind

    @property
    def is_packed(self) -> bool:
        """Whether our own encoder runs it."""
        config, family = self.config, FAMILIES.get(self.architecture)
        if family is None or self.architecture == "nezha":
            return family is not None
        is_plain = config.get("position_embedding_type", "absolute") == "absolute" and not config.get("is_decoder")
        return is_plain and config.get(family.activation, "gelu") == "gelu"

    @property
    def depth(self) -> int:
        return self.config.get("num_hidden_layers") or self.config.get("n_layers") or 0

    @property
    def has_own_layers(self) -> bool:
        """Whether each layer has weights of its own that can be told apart, as ALBERT's have not."""
        return self.is_packed or any(LAYER.search(f".{name}") for name in self.weight_names)

    @property
    def width(self) -> int:
        return self.config.get("hidden_size", self.config.get("dim", 768))

    @property
    def dropout(self) -> float | None:
        """The dropout on hidden states that it was trained with, if its configuration says."""
        names = ("hidden_dropout_prob", "dropout", "mlp_dropout")
        return next((self.config[name] for name in names if name in self.config), None)

    @property
    def longest(self) -> int | None:
        """The most tokens that a pair can have."""
        positions = None if self.architecture == "nezha" else self.config.get("max_position_embeddings")
        return positions and positions - first_position(self.config)

    def shape(self, layers: int | None) -> Shape:
        if self.config.get("hidden_act", "gelu") != "gelu":
            raise InputError(f"{self.folder}: NeZha with hidden_act = {self.config['hidden_act']!r} is not supported")
        try:
            shape = read_shape(self.architecture, self.config)
        except KeyError as error:
            raise InputError(f"{self.folder}: the configuration lacks {error}") from None
        return replace(shape, layers=layers or shape.layers, sides=2 if self.has_marks else shape.sides)
