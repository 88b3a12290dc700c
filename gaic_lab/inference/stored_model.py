"""A model as one file that stands alone. Its format is described in docs/architecture.md."""

import json
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Self

import numpy as np
import torch
from pydantic import PlainValidator, TypeAdapter
from safetensors import safe_open
from safetensors.torch import load_file
from torch import Tensor

from gaic_lab.data.texts import Texts
from gaic_lab.errors import InputError, RunError
from gaic_lab.hashing import digest
from gaic_lab.inference.scoring import View
from gaic_lab.model.architecture import Architecture
from gaic_lab.model.base import Base
from gaic_lab.model.build import encoder_weights
from gaic_lab.model.corpora import longest_pair
from gaic_lab.model.encoder import PackedEncoder
from gaic_lab.model.matcher import Matcher
from gaic_lab.model.tensor_file import save_tensors
from gaic_lab.model.tokenizer import TokenizerFiles, encode
from gaic_lab.model.used_words import WordSource, words_name
from gaic_lab.runtime.corpus import Corpus
from gaic_lab.runtime.vocabulary import SPECIAL_TOKENS, Vocabulary
from gaic_lab.spec.settings import Tokenising
from gaic_lab.tasks.choice import restore_task
from gaic_lab.tasks.task import Task

FORMAT = 1

# Beside the weights, the file holds these as tensors of bytes.
_DESCRIPTION = "gaic-lab/model.json"
_TOKENIZER = "gaic-lab/tokenizer/"
_ADAPTED = "encoder.body."


class DamagedModelError(RunError):
    """A file of weights does not hold the model that it should."""

    def __init__(self, path: Path, fault: str) -> None:
        super().__init__(f"{path}: {fault}. Restore the file, or delete it to have the model trained again")


@dataclass(frozen=True)
class ModelDescription:
    """Everything but the weights that it takes to go from two texts to a prediction."""

    task: Annotated[Task, PlainValidator(restore_task)]
    architecture: Architecture
    vocabulary: Vocabulary
    tokenizer: TokenizerFiles | None
    """A pretrained base's tokenizer. Without one, the vocabulary holds the words."""
    trained_length: int
    """The length that pairs were cut to in training."""
    max_length: int
    """The length that new pairs are cut to. It is longer where the trained one was only inferred from the data."""
    views: list[View]
    other_words: WordSource | None = None
    """Where the vectors are of the tokens that the model has none for."""

    @classmethod
    def of(cls, model: Matcher, base: Base | None, tokenising: Tokenising, corpus: Corpus, views: list[View]) -> Self:
        tokenizer = TokenizerFiles.of(base) if base and not corpus.vocabulary.words else None
        lengths = corpus.max_length, longest_pair(tokenising, base)
        return cls(model.task, Architecture.of(model), corpus.vocabulary, tokenizer, *lengths, views)

    @cached_property
    def reading_key(self) -> str:
        """A digest that is equal where two models turn any text into the same tokens."""
        return digest(asdict(self.vocabulary), self.tokenizer and asdict(self.tokenizer), self.max_length)

    def tokenise(self, texts: Texts) -> Corpus:
        """The pairs as this model reads them."""
        if self.tokenizer:
            tokens, lengths = encode(self.tokenizer.load(self.vocabulary.lowercase), texts.sentences)
        else:
            tokens, lengths = self.vocabulary.encode(texts.sentences)
        return Corpus(self.vocabulary, tokens, lengths, texts.pairs, texts.train_rows, texts.test_rows, self.max_length)


def _as_tensor(content: bytes) -> Tensor:
    return torch.from_numpy(np.frombuffer(content, dtype=np.uint8).copy())


def save_model(path: Path, model: Matcher, description: ModelDescription) -> None:
    facts, files = asdict(description) | {"task": description.task.record()}, {}
    if description.tokenizer:
        files = {_TOKENIZER + name: content for name, content in facts["tokenizer"].pop("files")}
    files[_DESCRIPTION] = json.dumps({"format": FORMAT, **facts}).encode()
    save_tensors(path, model.state_dict() | {name: _as_tensor(content) for name, content in files.items()})


def is_stored_model(path: Path) -> bool:
    """Whether the file describes its model, unlike the bare weights of release 0.1.0."""
    with safe_open(path, "np") as file:
        return _DESCRIPTION in file.keys()  # noqa: SIM118


def read_description(path: Path) -> ModelDescription:
    """Read what a stored model is, and none of its weights."""
    with safe_open(path, "np") as file:
        names = sorted(name for name in file.keys() if name.startswith(_TOKENIZER))  # noqa: SIM118
        files = [(name.removeprefix(_TOKENIZER), file.get_tensor(name).tobytes()) for name in names]
        text = file.get_tensor(_DESCRIPTION).tobytes()
    try:
        facts = json.loads(text)
        if facts["format"] > FORMAT:
            raise InputError(f"{path} was written by a newer gaic-lab (model format {facts['format']}); upgrade it")
        facts["tokenizer"] = facts["tokenizer"] and facts["tokenizer"] | {"files": files}
        return TypeAdapter(ModelDescription).validate_python(facts)
    except (ValueError, KeyError, TypeError, AttributeError):
        raise DamagedModelError(path, "its description is damaged") from None


def load_weights(model: Matcher, path: Path, *, new_heads: bool = False, vocabulary: Vocabulary | None = None) -> None:
    """Load the file's weights into `model`. A weight that is missing, left over or misshapen is an error.

    With `new_heads`, the file is a pretraining's: the pair head stays new, and an unused MLM head is left out. Given
    the model's `vocabulary`, that pretraining was on other pairs.
    """
    stored = {name: tensor for name, tensor in load_file(path).items() if not name.startswith("gaic-lab/")}
    if isinstance(model.encoder, PackedEncoder) and any(name.startswith(_ADAPTED) for name in stored):
        stored = _packed(stored, model.encoder, path)
    own = model.state_dict()
    if new_heads:
        stored = {name: tensor for name, tensor in stored.items() if name in own or not name.startswith("token_head.")}
        stored |= {name: tensor for name, tensor in own.items() if name.startswith("pair_head.")}
    if vocabulary is not None:
        stored |= _carried_over(stored, model, path, vocabulary)
    for name in [*own, *stored]:
        if name not in stored or name not in own:
            raise DamagedModelError(path, f"the weight {name} is {'missing' if name in own else 'unknown'}")
        if stored[name].shape != own[name].shape:
            raise DamagedModelError(path, f"{name} has shape {tuple(stored[name].shape)}, not {tuple(own[name].shape)}")
    model.load_state_dict(stored)


def _carried_over(stored: dict[str, Tensor], model: Matcher, path: Path, vocabulary: Vocabulary) -> dict[str, Tensor]:
    """The tables that follow the data, at the model's sizes. A new word or position keeps the model's own row."""
    before, own = read_description(path).vocabulary if is_stored_model(path) else None, model.state_dict()
    if before is None or bool(before.words) != bool(vocabulary.words):
        raise InputError("the trial that model.base names reads text in another way than this study does")
    known, special = {word: row for row, word in enumerate(before.words[: before.size])}, len(SPECIAL_TOKENS)
    words = {row: known[word] for row, word in enumerate(vocabulary.words[: vocabulary.size]) if word in known}
    words |= {row: row for row in range(special)}
    tables = {}
    if vocabulary.words:
        tables = dict.fromkeys((words_name(model, own), "token_head.bias"), words)
    if (name := "encoder.position_embeddings.weight") in own:
        tables[name] = {row: row for row in range(min(len(own[name]), len(stored[name])))}
    carried = {name: own[name].clone() for name in own if name in tables}
    for name, table in carried.items():
        table[list(tables[name])] = stored[name][list(tables[name].values())]
    return carried


def _packed(stored: dict[str, Tensor], encoder: PackedEncoder, path: Path) -> dict[str, Tensor]:
    """The weights of an encoder that release 0.1.0 ran through transformers, under the names of ours."""
    try:
        ours = encoder_weights(encoder, {name.removeprefix(_ADAPTED): tensor for name, tensor in stored.items()})
    except InputError as error:
        raise DamagedModelError(path, str(error)) from None
    heads = {name: tensor for name, tensor in stored.items() if not name.startswith(_ADAPTED)}
    return heads | {f"encoder.{name}": tensor for name, tensor in ours.items()}
