"""A pretrained checkpoint: finding it, telling its architecture, and reading its weights."""

import json
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor

from gaic_lab.errors import InputError
from gaic_lab.files import read_text
from gaic_lab.hashing import digest
from gaic_lab.model.encoder import Shape
from gaic_lab.spec.settings import Model

_CONFIGS = ("config.json", "bert_config.json")
_TOKENIZER_FILES = ["*.txt", "*.model", "tokenizer*.json", "vocab.json", "special_tokens_map.json", "added_tokens.json"]
_WEIGHTS = ("model*.safetensors", "pytorch_model*.bin")


@dataclass(frozen=True)
class Base:
    name: str
    """A folder's full path, or a Hugging Face name."""
    counts: Path | None = None
    corpus: Path | None = None

    @classmethod
    def locate(cls, model: Model, study_folder: Path) -> "Base":
        def beside(name: str | None) -> Path | None:
            if name and not (study_folder / name).is_file():
                raise InputError(f"{study_folder / name}: no such file, for model.counts or model.corpus")
            return (study_folder / name).resolve() if name else None

        local = study_folder / model.base
        return cls(str(local.resolve()) if local.is_dir() else model.base, beside(model.counts), beside(model.corpus))

    def __reduce__(self) -> tuple[Any, ...]:
        # A worker on another machine has its own download cache, so what was looked up here stays here.
        return Base, (self.name, self.counts, self.corpus)

    @cached_property
    def folder(self) -> Path:
        if Path(self.name).is_absolute() and Path(self.name).is_dir():
            return Path(self.name)
        from huggingface_hub import snapshot_download

        fault = "it has no weights"
        for offline in (True, False):  # A copy in the cache is used as it is, so a study's revision stays put.
            for weights in _WEIGHTS:
                wanted = [*_CONFIGS, *_TOKENIZER_FILES, weights, f"{weights}.index.json"]
                try:
                    folder = Path(snapshot_download(self.name, allow_patterns=wanted, local_files_only=offline))
                except Exception as error:  # The hub's client raises its own errors and those of its HTTP library.
                    fault = str(error).strip().partition("\n")[0]
                    break
                if any(folder.glob(weights)):
                    return folder
        raise InputError(f"model.base = {self.name!r} is neither a folder nor a model that can be downloaded: {fault}")

    @cached_property
    def _weight_files(self) -> list[Path]:
        for pattern in _WEIGHTS:
            if files := sorted(self.folder.glob(pattern)):
                return files
        raise InputError(f"{self.folder}: no model.safetensors or pytorch_model.bin")

    @cached_property
    def key(self) -> str:
        texts = sorted({file for pattern in [*_CONFIGS, *_TOKENIZER_FILES] for file in self.folder.glob(pattern)})
        return digest(self._weight_files, texts, self.counts, self.corpus)

    @cached_property
    def config(self) -> dict[str, Any]:
        path = next((self.folder / name for name in _CONFIGS if (self.folder / name).is_file()), None)
        if path is None:
            raise InputError(f"{self.folder}: no {' or '.join(_CONFIGS)}")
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
        """Under BertModel's names: no `bert.` or `nezha.` prefix, and no `gamma` or `beta`."""
        tensors: dict[str, Tensor] = {}
        for path in self._weight_files:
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
        """`bert` or `nezha`, which our own encoder runs, or else transformers' name for the model."""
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
