"""Making a model: from scratch, or from a pretrained base."""

from collections.abc import Callable
from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gaic_lab.data.corpus import Corpus
from gaic_lab.errors import InputError
from gaic_lab.model.adapter import AdaptedEncoder
from gaic_lab.model.base import Base
from gaic_lab.model.encoder import Encoder, PackedEncoder, Shape
from gaic_lab.model.matcher import Matcher, Objective, PairHead
from gaic_lab.model.names import TOKEN_HEADS, bert_names, token_head_names
from gaic_lab.model.tokenizer import rows_by_frequency
from gaic_lab.spec.settings import Model

NEZHA_DISTANCE = 64
_STD = 0.02

# The pair head follows each architecture's own classifier, so that an exported model gives the same outputs.
_POOLER_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "distilbert": F.relu,
    "electra": F.gelu,
    "deberta": F.gelu,
    "deberta-v2": F.gelu,
}


def build_model(settings: Model, base: Base | None, corpus: Corpus, objective: Objective, pooling: str) -> Matcher:
    """New weights are drawn from torch's global generator."""
    encoder = _encoder(settings, base, corpus)
    activation = _POOLER_ACTIVATIONS.get(base.architecture if base else "", torch.tanh)
    head = PairHead(encoder.hidden, pooling, settings.dropout, activation) if objective == "classify" else None
    model = Matcher(encoder, corpus.vocabulary, objective, head, settings.shared_mark)
    for part in model.children():
        if part is not encoder or base is None:
            part.apply(_initialise)
    if base is not None:
        _load_base(model, base, pooling)
        if corpus.vocabulary.words:
            _take_over_table(model, base, corpus.vocabulary.size, settings.embeddings or "frequency")
    return model


def _encoder(settings: Model, base: Base | None, corpus: Corpus) -> Encoder:
    if base is None:
        relative, hidden = settings.architecture == "nezha", settings.hidden
        positions = NEZHA_DISTANCE if relative else corpus.max_length
        shape = Shape(corpus.vocabulary.size, hidden, settings.layers or 1, settings.head_count, 4 * hidden, positions)
        return PackedEncoder(replace(shape, relative=relative), settings.dropout)
    if base.is_packed:
        return PackedEncoder(base.shape(settings.layers), settings.dropout)
    return AdaptedEncoder(base.folder, settings.layers, settings.dropout)


def _initialise(module: nn.Module) -> None:
    if isinstance(module, nn.Linear | nn.Embedding):
        nn.init.normal_(module.weight, std=_STD)
    if isinstance(module, nn.Linear):
        nn.init.zeros_(module.bias)


def encoder_weights(encoder: PackedEncoder, base: Base, weights: dict[str, Tensor]) -> dict[str, Tensor]:
    """The base's weights under the encoder's names. One that is missing or misshapen is an error."""
    state = {}
    for name, parameter in encoder.state_dict().items():
        theirs = bert_names(name)
        expected = (len(parameter) // len(theirs), *parameter.shape[1:])
        for key in theirs:
            if key not in weights:
                raise InputError(f"{base.folder}: the checkpoint lacks the encoder weight {key}")
            if weights[key].shape != expected:
                raise InputError(f"{base.folder}: {key} has shape {tuple(weights[key].shape)}, not {expected}")
        state[name] = torch.cat([weights[key] for key in theirs])
    return state


def _load_base(model: Matcher, base: Base, pooling: str) -> None:
    """The encoder must be there whole; a head that the checkpoint lacks stays new."""
    weights = base.weights()
    if isinstance(model.encoder, PackedEncoder):
        model.encoder.load_state_dict(encoder_weights(model.encoder, base, weights))
    if model.marks is not None:
        nn.init.zeros_(model.marks.weight)
    if model.pair_head is not None and pooling == "cls" and "pooler.dense.weight" in weights:
        model.pair_head.dense.load_state_dict({kind: weights[f"pooler.dense.{kind}"] for kind in ("weight", "bias")})
    for names in map(token_head_names, TOKEN_HEADS):
        if model.token_head is not None and all(name in weights for name in names.values()):
            model.token_head.load_state_dict({ours: weights[theirs] for ours, theirs in names.items()})


@torch.no_grad()
def _take_over_table(model: Matcher, base: Base, size: int, how: str) -> None:
    """Replace the table of word vectors with one for our own vocabulary."""
    words = model.encoder.words
    table, bias = torch.randn(size, words.embedding_dim) * _STD, torch.zeros(size)
    if how == "frequency":
        rows = torch.from_numpy(rows_by_frequency(base)[:size])
        table[: len(rows)] = words.weight[rows]
        if model.token_head is not None:
            bias.fill_(model.token_head.bias[rows].min())[: len(rows)] = model.token_head.bias[rows]
    words.weight, words.num_embeddings = nn.Parameter(table), size
    if model.token_head is not None:
        model.token_head.bias = nn.Parameter(bias)


def check_base(settings: Model, base: Base) -> None:
    """Refuse, before any training, a base that could not be loaded."""
    if settings.layers and base.depth and settings.layers > base.depth:
        raise InputError(f"model.layers = {settings.layers}, but {settings.base} has only {base.depth}")
    weights = base.weights()
    if base.is_packed:
        with torch.device("meta"):
            encoder = PackedEncoder(base.shape(settings.layers), 0)
        encoder_weights(encoder, base, weights)
        return
    try:
        AdaptedEncoder(base.folder, settings.layers, 0)
    except (OSError, ValueError, RuntimeError, AttributeError) as error:
        raise InputError(f"{base.folder}: transformers cannot load it: {str(error).strip().splitlines()[0]}") from None
