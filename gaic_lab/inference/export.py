"""Writing a model as a folder that transformers loads, with the same outputs."""

import copy
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from gaic_lab.data.texts import Texts
from gaic_lab.errors import InputError, RunError
from gaic_lab.files import filled_whole
from gaic_lab.inference.stored_model import ModelDescription
from gaic_lab.model.adapter import AdaptedEncoder
from gaic_lab.model.batch import Packer
from gaic_lab.model.encoder import PackedEncoder
from gaic_lab.model.families import POSITIONS, TOKEN_TYPES, first_position, their_names, write_shape
from gaic_lab.model.heads import MODERNBERT, TOKEN_HEADS, token_head_names
from gaic_lab.model.matcher import MARKS, Matcher
from gaic_lab.model.tokenizer import as_tokenizer
from gaic_lab.runtime.corpus import Corpus

_TOLERANCE = 1e-3

_OUTPUTS = {
    "classify": "{task}",
    "joint": "The log-odds that the two texts match are `logits[:, 0, {yes}] - logits[:, 0, {no}]`.",
    "mlm": "It predicts masked tokens, and has not been trained on labels.",
}
_README = """# Exported by gaic-lab

Load this folder with `AutoTokenizer` and `{loader}`.
{outputs}
It was trained on pairs of at most {max_length} tokens.
"""
_MARK_README = """
## The shared mark

**The tokenizer's own `token_type_ids` give wrong results with this model**, and so does `pipeline`. It expects
`side * 3 + mark`. The mark is 1 for a token that is also on the pair's other side, 2 if so is a bigram around it,
and otherwise 0. This makes the inputs for one pair:

```python
import torch


def encode(tokenizer, a, b):
    inputs = tokenizer(a, b, truncation=True, max_length={max_length}, return_offsets_mapping=True, return_tensors="pt")
    sides, ids, spans = inputs.sequence_ids(), inputs["input_ids"][0].tolist(), inputs.pop("offset_mapping")[0].tolist()
    words = [None if side is None else {word} for n, side in enumerate(sides)]
    grams = {{(side, *words[n : n + size]) for n, side in enumerate(sides) for size in (1, 2)}}

    def shared(side, gram):
        return None not in gram and (1 - side, *gram) in grams

    types = [0] * (len(ids) - 1) + [3]
    for n, side in enumerate(sides):
        if side is not None:
            in_bigram = shared(side, words[n - 1 : n + 1]) or shared(side, words[n : n + 2])
            types[n] = side * 3 + shared(side, words[n : n + 1]) + in_bigram
    return {{**inputs, "token_type_ids": torch.tensor([types])}}
```
"""


def views_caveat(description: ModelDescription) -> str:
    """What a user of the exported folder must do to get the trial's predictions, if it averaged views of a pair."""
    if len(description.views) == 1:
        return ""
    *others, last = (f"({'ab'[first]}, {'ab'[second]})" for first, second in description.views)
    return f"To get the trial's predictions, average the model's outputs for {', '.join(others)} and {last}."


def check_export_folder(folder: Path) -> None:
    """Refuse a folder that already holds something."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} already exists; export to a new or empty folder")


def export_model(model: Matcher, description: ModelDescription, probe: Texts, folder: Path) -> None:
    """Write `model`, its tokenizer and a README into a new or empty folder, and check them on the `probe` pairs."""
    from transformers import AutoModelForMaskedLM, AutoModelForSequenceClassification, logging

    check_export_folder(folder)
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    model = copy.deepcopy(model).cpu().eval()
    corpus = replace(description.tokenise(probe), max_length=description.trained_length)
    loader = AutoModelForMaskedLM if model.pair_head is None else AutoModelForSequenceClassification
    converted = _convert(model, corpus, loader)
    tokenizer = _tokenizer(model, description, corpus)

    try:
        with filled_whole(folder) as scratch:
            converted.save_pretrained(scratch)
            tokenizer.save_pretrained(scratch)
            (scratch / "README.md").write_text(_readme(model, description, loader.__name__), encoding="utf-8")
            _check_outputs(model, loader.from_pretrained(scratch, trust_remote_code=False), corpus)
            check_export_folder(folder)
    except (OSError, SafetensorError) as error:
        raise RunError(f"{folder}: could not be written: {getattr(error, 'strerror', None) or error}") from None


def _cannot(reason: str) -> InputError:
    return InputError(f"this model cannot be exported for transformers: {reason}; `gaic-lab ship` takes any model")


def _tokenizer(model: Matcher, description: ModelDescription, corpus: Corpus) -> Any:
    """A tokenizer that gives the sides where the model reads them. ALBERT's own does so only when it is asked."""
    pretrained, vocabulary = description.tokenizer, corpus.vocabulary
    tokenizer = (
        copy.deepcopy(pretrained.load(vocabulary.lowercase))
        if pretrained
        else as_tokenizer(vocabulary, corpus.max_length)
    )
    with_sides = model.marks is not None or model.encoder.has_sides
    tokenizer.model_input_names = ["input_ids", *["token_type_ids"] * with_sides, "attention_mask"]
    tokenizer.init_kwargs["model_input_names"] = tokenizer.model_input_names  # Only what is named here is saved.
    return tokenizer


def _body(model: Matcher) -> tuple[Any, dict[str, Tensor]]:
    """The encoder's configuration and weights, as transformers has them."""
    from transformers import AutoConfig

    encoder = model.encoder
    if isinstance(encoder, AdaptedEncoder):
        return copy.deepcopy(encoder.body.config), encoder.body.state_dict()
    assert isinstance(encoder, PackedEncoder)
    shape = encoder.shape
    if shape.relative:
        raise _cannot("transformers has had no NeZha since version 5")
    config = AutoConfig.for_model(**write_shape(shape, encoder.rate))
    weights: dict[str, Tensor] = {}
    for name, tensor in encoder.state_dict().items():
        theirs = their_names(name, shape.family)
        weights.update(zip(theirs, tensor.chunk(len(theirs)), strict=True))
    return config, weights


@torch.no_grad()
def _convert(model: Matcher, corpus: Corpus, loader: Any) -> Any:
    if model.pair_head is not None and model.pair_head.pooling != "cls":
        raise _cannot(f'transformers\' classifiers read [CLS], but finetune.pooling = "{model.pair_head.pooling}"')
    (config, weights), vocabulary = _body(model), corpus.vocabulary
    if model.marks is not None:
        if TOKEN_TYPES not in weights:
            raise _cannot(f"{config.model_type} has no token types to hold the mark of model.shared_mark = true")
        sides = weights[TOKEN_TYPES][[0, int(model.encoder.has_sides and vocabulary.has_sides)]]
        weights[TOKEN_TYPES] = (sides[:, None] + model.marks.weight).flatten(0, 1)
        config.type_vocab_size = 2 * MARKS
    before, after = (first_position(config.to_dict() | pad) for pad in ({}, {"pad_token_id": vocabulary.pad}))
    if before != after:  # Its positions count from the padding token's number, which ids change.
        weights[POSITIONS] = weights[POSITIONS].roll(after - before, 0)
    if config.model_type == MODERNBERT:
        config.classifier_bias, config.classifier_pooling = True, "cls"
    config.vocab_size, config.pad_token_id = len(model.encoder.words.weight), vocabulary.pad
    config.gaic_lab_shared_mark, config.gaic_lab_ids = model.marks is not None, vocabulary.ids
    task = model.task
    config.tie_word_embeddings, config.num_labels = True, task.outputs
    config.problem_type = None if task.words else "regression"  # Or `pipeline` would take a grade for a logit.
    if task.shape:
        config.id2label = dict(enumerate(task.words))
        config.label2id = {word: n for n, word in config.id2label.items()}

    no_head = _cannot(f"transformers has no head like ours for {config.model_type}")
    try:
        converted = loader.from_config(config, dtype=torch.float32, trust_remote_code=False)
    except ValueError:
        raise no_head from None
    converted.base_model.load_state_dict(weights, strict=False)
    if model.pair_head is not None:
        # Whatever an architecture calls them, its classifier is the two linear layers that follow the encoder.
        inside = {module for name, module in converted.base_model.named_modules() if "pooler" not in name}
        theirs = [module for module in converted.modules() if isinstance(module, nn.Linear) and module not in inside]
        ours = [model.pair_head.dense, model.pair_head.out]
        if [layer.weight.shape for layer in theirs] != [layer.weight.shape for layer in ours]:
            raise no_head
        for target, source in zip(theirs, ours, strict=True):
            target.load_state_dict(source.state_dict())
        theirs[-1].weight.mul_(task.scale)
        theirs[-1].bias.mul_(task.scale).add_(task.centre)
    elif model.token_head is not None:
        known = converted.state_dict().keys()
        heads = map(token_head_names, TOKEN_HEADS)
        names = next((names for names in heads if known >= {names["dense.weight"], names["bias"]}), None)
        if names is None:
            raise no_head
        head = {names[name]: tensor for name, tensor in model.token_head.state_dict().items()}
        if names["norm.bias"] not in known:  # The output's bias can stand in for it.
            head[names["bias"]] = head[names["bias"]] + model.encoder.words.weight @ head[names["norm.bias"]]
        converted.load_state_dict(head, strict=False)
    return converted


@torch.no_grad()
def _check_outputs(model: Matcher, loaded: Any, corpus: Corpus) -> None:
    """Run some pairs through both models."""
    sequences = corpus.join(corpus.pairs)
    # Some architectures take one token's number for padding, so the unknown token is always tried.
    every, lengths = np.arange(len(sequences.tokens)), sequences.lengths.tolist()
    sequences = replace(sequences, tokens=np.where(every == 1, corpus.vocabulary.unk, sequences.tokens))
    batch = Packer(corpus.vocabulary)(sequences, masked=every, answers=sequences.tokens)

    def padded(values: Tensor, fill: int = 0) -> Tensor:
        return pad_sequence(list(values[: len(every)].split(lengths)), batch_first=True, padding_value=fill)

    real = padded(torch.ones_like(batch.tokens))
    inputs = {"input_ids": padded(batch.tokens, corpus.vocabulary.pad), "attention_mask": real}
    if model.marks is not None:
        inputs["token_type_ids"] = padded(torch.from_numpy(sequences.side) * MARKS + batch.marks[: len(every)])
    elif model.encoder.has_sides:
        inputs["token_type_ids"] = padded(batch.sides)
    ours, theirs = model(batch), loaded(**inputs).logits
    if ours.tokens is None:
        gap = (ours.pairs - theirs.view_as(ours.pairs)) / model.task.scale
    else:
        gap = ours.tokens[: len(every)] - theirs[real.bool()]
    if not gap.abs().max() <= _TOLERANCE:
        raise _cannot(f"transformers' {type(loaded).__name__} gives outputs that differ by {gap.abs().max():.2g}")


def _readme(model: Matcher, description: ModelDescription, loader: str) -> str:
    vocabulary = description.vocabulary
    # With our own vocabulary, rare words share the unknown token's number but are still told apart for the mark.
    word = "(a, b)[side][slice(*spans[n])].casefold()" if vocabulary.words else "ids[n]"
    outputs = _OUTPUTS[model.objective].format(yes=vocabulary.yes, no=vocabulary.no, task=model.task.describe_outputs())
    outputs = "\n".join(filter(None, (outputs, views_caveat(description))))
    text = _README if model.marks is None else _README + _MARK_README
    return text.format(loader=loader, outputs=outputs, max_length=description.trained_length, word=word)
