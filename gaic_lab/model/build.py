"""Making a model: from scratch, or from a pretrained base."""

from dataclasses import replace

import torch
from torch import Tensor, nn

from gaic_lab.data.corpus import Corpus
from gaic_lab.data.vocabulary import Vocabulary
from gaic_lab.errors import InputError
from gaic_lab.model.adapter import AdaptedEncoder
from gaic_lab.model.base import Base
from gaic_lab.model.encoder import Encoder, PackedEncoder, Shape
from gaic_lab.model.matcher import MARKS, Activation, Matcher, Objective, PairHead
from gaic_lab.model.names import TOKEN_HEADS, TOKEN_TYPES, bert_names, token_head_names
from gaic_lab.model.tokenizer import load_tokenizer, rows_by_frequency
from gaic_lab.spec.settings import Model
from gaic_lab.tasks.binary import BINARY
from gaic_lab.tasks.task import Task

NEZHA_DISTANCE = 64
_STD = 0.02

# The pair head follows each architecture's own classifier, so that an exported model gives the same outputs.
_POOLER_ACTIVATIONS: dict[str, Activation] = {
    "distilbert": "relu",
    "electra": "gelu",
    "deberta": "gelu",
    "deberta-v2": "gelu",
}


def build_model(
    settings: Model, base: Base | None, corpus: Corpus, objective: Objective, pooling: str, task: Task = BINARY
) -> Matcher:
    """A model to train, from scratch or from `base`. New weights are drawn from torch's global generator."""
    encoder = _encoder(settings, base, corpus)
    activation = _POOLER_ACTIVATIONS.get(base.architecture if base else "", "tanh")
    head = PairHead(encoder.hidden, pooling, settings.dropout, activation, task) if objective == "classify" else None
    model = Matcher(encoder, corpus.vocabulary, objective, head, settings.shared_mark)
    for part in model.children():
        if part is not encoder or base is None:
            part.apply(_initialise)
    if base is not None:
        _load_base(model, base, _unfolded_weights(settings, base), pooling)
        if corpus.vocabulary.words:
            _take_over_table(model, base, corpus.vocabulary, settings.embeddings or "frequency")
    return model


def _encoder(settings: Model, base: Base | None, corpus: Corpus) -> Encoder:
    if base is None:
        relative, hidden = settings.architecture == "nezha", settings.hidden
        positions = NEZHA_DISTANCE if relative else corpus.max_length
        shape = Shape(corpus.vocabulary.size, hidden, settings.layers or 1, settings.head_count, 4 * hidden, positions)
        return PackedEncoder(replace(shape, relative=relative), settings.dropout)
    if base.is_packed:
        return PackedEncoder(base.shape(settings.layers), settings.dropout)
    return AdaptedEncoder.from_checkpoint(base.folder, settings.layers, settings.dropout)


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


def _unfolded_weights(settings: Model, base: Base) -> dict[str, Tensor]:
    """The base's weights. Where an export folded the shared mark into the token types, the two are parted again."""
    weights = base.weights()
    if not base.has_marks:
        return weights
    if not base.is_packed:
        raise InputError(f"{base.folder}: only a BERT that was exported with the shared mark can be a model.base")
    if not settings.shared_mark:
        raise InputError(f"{base.folder} was trained with the shared mark; set model.shared_mark = true")
    types = weights[TOKEN_TYPES]
    return weights | {TOKEN_TYPES: types[::MARKS], "marks": types[:MARKS] - types[0]}


def _load_base(model: Matcher, base: Base, weights: dict[str, Tensor], pooling: str) -> None:
    """The encoder must be there whole; a head that the checkpoint lacks stays new."""
    if isinstance(model.encoder, PackedEncoder):
        model.encoder.load_state_dict(encoder_weights(model.encoder, base, weights))
    if model.marks is not None:
        model.marks.load_state_dict({"weight": weights.get("marks", torch.zeros_like(model.marks.weight))})
    if model.pair_head is not None and pooling == "cls" and "pooler.dense.weight" in weights:
        model.pair_head.dense.load_state_dict({kind: weights[f"pooler.dense.{kind}"] for kind in ("weight", "bias")})
    for names in map(token_head_names, TOKEN_HEADS):
        if model.token_head is not None and all(name in weights for name in names.values()):
            model.token_head.load_state_dict({ours: weights[theirs] for ours, theirs in names.items()})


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
        ours, theirs = list(taken), list(taken.values())
        table[ours] = words.weight[theirs]
        if model.token_head is not None:
            bias.fill_(model.token_head.bias[theirs].min())[ours] = model.token_head.bias[theirs]
    words.weight, words.num_embeddings = nn.Parameter(table), size
    if model.token_head is not None:
        model.token_head.bias = nn.Parameter(bias)


def check_base(settings: Model, base: Base) -> None:
    """Refuse, before any training, a base that could not be loaded."""
    if settings.layers and base.depth and settings.layers > base.depth:
        raise InputError(f"model.layers = {settings.layers}, but {settings.base} has only {base.depth}")
    weights = _unfolded_weights(settings, base)
    if base.is_packed:
        with torch.device("meta"):
            encoder = PackedEncoder(base.shape(settings.layers), 0)
        encoder_weights(encoder, base, weights)
        return
    try:
        AdaptedEncoder.from_checkpoint(base.folder, settings.layers, 0)
    except (OSError, ValueError, RuntimeError, AttributeError) as error:
        raise InputError(f"{base.folder}: transformers cannot load it: {str(error).strip().splitlines()[0]}") from None
