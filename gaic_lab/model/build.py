"""Making a model: from scratch, or from a pretrained base."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from gaic_lab.errors import InputError, faults_in, first_line
from gaic_lab.model.adapter import AdaptedEncoder
from gaic_lab.model.base import Base
from gaic_lab.model.batch import Packer
from gaic_lab.model.encoder import Encoder, PackedEncoder, Shape
from gaic_lab.model.families import TOKEN_TYPES, WORDS, their_names
from gaic_lab.model.heads import activation_of, take_pair_head, take_token_head
from gaic_lab.model.matcher import MARKS, Matcher, Objective, PairHead
from gaic_lab.model.tokenizer import load_tokenizer, rows_by_frequency
from gaic_lab.model.used_words import grown
from gaic_lab.runtime.corpus import Corpus
from gaic_lab.runtime.vocabulary import Vocabulary
from gaic_lab.spec.settings import Model
from gaic_lab.tasks.binary import BINARY
from gaic_lab.tasks.task import Task

NEZHA_DISTANCE = 64
_STD = 0.02

_MOST_DRAWN_WORDS = 2**17
"""A checkpoint's table with more rows than this is not first filled at random, which would take seconds."""


def build_model(
    settings: Model,
    base: Base | None,
    corpus: Corpus,
    objective: Objective,
    pooling: str,
    task: Task = BINARY,
    *,
    takes_heads: bool = True,
) -> Matcher:
    """A model to train, from scratch or from `base`. New weights are drawn from torch's global generator.

    Without `takes_heads` it has the heads that release 0.1.0 gave it, so that the weights of then fit.
    """
    encoder, activation = _encoder(settings, base, corpus), activation_of(base, takes_heads)
    head = PairHead(encoder.hidden, pooling, settings.dropout, activation, task) if objective == "classify" else None
    model = Matcher(encoder, corpus.vocabulary, objective, head, settings.shared_mark)
    for part in model.children():
        if part is not encoder or base is None:
            part.apply(_initialise)
    if base is not None:
        _load_base(model, base, _unfolded_weights(settings, base), corpus.vocabulary, takes_heads)
        if corpus.vocabulary.words:
            _take_over_table(model, base, corpus.vocabulary, settings.embeddings or "frequency")
    return model


def _encoder(settings: Model, base: Base | None, corpus: Corpus) -> Encoder:
    if base is None:
        relative, hidden = settings.architecture == "nezha", settings.hidden
        positions = NEZHA_DISTANCE if relative else corpus.max_length
        shape = Shape(corpus.vocabulary.size, hidden, settings.layers or 1, settings.head_count, 4 * hidden, positions)
        return PackedEncoder(replace(shape, relative=relative), settings.dropout)
    if not base.is_packed:
        return AdaptedEncoder.from_checkpoint(base.folder, settings.layers, settings.dropout)
    shape = base.shape(settings.layers)
    return PackedEncoder(
        replace(shape, vocabulary=1) if shape.vocabulary > _MOST_DRAWN_WORDS else shape, settings.dropout
    )


def _initialise(module: nn.Module) -> None:
    if isinstance(module, nn.Linear | nn.Embedding):
        nn.init.normal_(module.weight, std=_STD)
    if isinstance(module, nn.Linear):
        nn.init.zeros_(module.bias)


def encoder_weights(encoder: PackedEncoder, weights: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """A checkpoint's weights under the encoder's names. One that is missing or misshapen is an error.

    The table of word vectors may have any length.
    """
    state = {}
    for name, parameter in encoder.state_dict().items():
        theirs = their_names(name, encoder.shape.family)
        for key in theirs:
            if key not in weights:
                raise InputError(f"the checkpoint lacks the encoder weight {key}")
            expected = (len(weights[key]) if key == WORDS else len(parameter) // len(theirs), *parameter.shape[1:])
            if weights[key].shape != expected:
                raise InputError(f"{key} has shape {tuple(weights[key].shape)}, not {expected}")
        state[name] = torch.cat([weights[key] for key in theirs]) if theirs[1:] else weights[theirs[0]]
    return state


def _unfolded_weights(settings: Model, base: Base) -> dict[str, Tensor]:
    """The base's weights. Where an export folded the shared mark into the token types, the two are parted again."""
    weights = base.weights()
    if not base.has_marks:
        return weights
    if not base.is_packed:
        raise InputError(f"{base.folder}: only one of BERT's kin can be a model.base once it has the shared mark")
    if not settings.shared_mark:
        raise InputError(f"{base.folder} was trained with the shared mark; set model.shared_mark = true")
    types = weights[TOKEN_TYPES]
    return weights | {TOKEN_TYPES: types[::MARKS], "marks": types[:MARKS] - types[0]}


@torch.no_grad()
def _load_base(
    model: Matcher, base: Base, weights: dict[str, Tensor], vocabulary: Vocabulary, takes_heads: bool
) -> None:
    """The encoder must be there whole; a head that the checkpoint lacks stays new."""
    table: Tensor = model.encoder.words.weight
    if isinstance(model.encoder, PackedEncoder):
        with faults_in(base.folder):
            state = encoder_weights(model.encoder, weights)
        model.encoder.load_state_dict(state | {"word_embeddings.weight": table})
        table = state["word_embeddings.weight"].float()  # Uncopied, only the rows that are read take up memory.
    model.set_words(table if vocabulary.words else grown(table, vocabulary.size, vocabulary.unk))
    if model.marks is not None:
        model.marks.load_state_dict({"weight": weights.get("marks", torch.zeros_like(model.marks.weight))})
    if model.pair_head is not None:
        take_pair_head(model.pair_head, base, weights, takes_heads)
    if model.token_head is not None:
        model.token_head.bias = nn.Parameter(torch.zeros(model.encoder.words.num_embeddings))
        take_token_head(model.token_head, weights)


@torch.no_grad()
def _take_over_table(model: Matcher, base: Base, vocabulary: Vocabulary, how: str) -> None:
    """Replace the table of word vectors with one for our own vocabulary."""
    words, size = model.encoder.words, vocabulary.size
    table, bias = torch.randn(size, words.embedding_dim) * _STD, torch.zeros(size)
    if how == "frequency":
        if base.knows_ids:  # It has learnt these very ids, so each takes its own row.
            numbers = load_tokenizer(base).get_vocab()
            taken = {n: numbers[word] for n, word in enumerate(vocabulary.words[:size]) if word in numbers}
        else:
            taken = dict(enumerate(rows_by_frequency(base)[:size].tolist()))
        taken = {ours: theirs for ours, theirs in taken.items() if theirs < len(words.weight)}
        ours, theirs = list(taken), list(taken.values())
        table[ours] = words.weight[theirs]
        if model.token_head is not None:
            bias.fill_(model.token_head.bias[theirs].min())[ours] = model.token_head.bias[theirs]
    model.set_words(table)
    if model.token_head is not None:
        model.token_head.bias = nn.Parameter(bias)


def check_base(settings: Model, base: Base) -> None:
    """Refuse, before any training, a base that could not be loaded."""
    if settings.layers and base.depth and settings.layers > base.depth:
        raise InputError(f"model.layers = {settings.layers}, but {settings.base} has only {base.depth}")
    if base.config.get("is_encoder_decoder"):
        raise InputError(f"model.base = {settings.base!r} has a decoder; only encoders can be trained")
    weights = _unfolded_weights(settings, base)
    if base.is_packed:
        with torch.device("meta"):
            encoder = PackedEncoder(base.shape(settings.layers), 0)
        with faults_in(base.folder):
            encoder_weights(encoder, weights)


def try_adapter(settings: Model, base: Base, corpus: Corpus) -> None:
    """Refuse an encoder that transformers cannot load, or that fails on the longest of the pairs."""
    pairs = corpus.pairs[np.argsort(corpus.pair_lengths(corpus.pairs))[[0, -1]]]
    try:
        with torch.random.fork_rng(devices=[]), torch.no_grad():
            build_model(settings, base, corpus, "classify", "cls")(Packer(corpus.vocabulary)(corpus.join(pairs)))
    except InputError:
        raise
    except Exception as error:  # It is another library's code, for any of a hundred architectures.
        cause = f"{type(error).__name__}: {first_line(error)}"
        raise InputError(f"{base.folder}: transformers cannot run this {base.architecture} on pairs: {cause}") from None
