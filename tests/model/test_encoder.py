"""Our encoder and the adapter against transformers."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from transformers import (
    AlbertForPreTraining,
    AlbertModel,
    AutoModel,
    AutoModelForMaskedLM,
    AutoModelForSequenceClassification,
    BertModel,
)

from gaic_lab.model import adapter
from gaic_lab.model.families import their_names
from gaic_lab.tasks.binary import BINARY
from gaic_lab.tasks.multiclass import Multiclass
from tests.checkpoints import KIN, NEZHA_FORMS, TOKENS, scramble, write_bert, write_nezha, write_other
from tests.model.support import IDS, assert_close, hidden_states, make, packed, tokenised

NEZHA = load_file(Path(__file__).parents[1] / "fixtures" / "nezha.safetensors")


@pytest.mark.parametrize("fixed_width", [None, 32])
def test_outputs_and_gradients_match_bert(bert, fixed_width):
    model, _, corpus = make(bert)
    reference, (inputs, real) = BertModel.from_pretrained(bert), tokenised(bert)
    ours, theirs = hidden_states(model, corpus, fixed_width), reference(**inputs).last_hidden_state[real]
    assert_close(ours, theirs)

    direction = torch.randn_like(ours) / 4
    (ours * direction).sum().backward()
    (theirs * direction).sum().backward()
    for name, parameter in model.encoder.named_parameters():
        assert_close(parameter.grad, torch.cat([reference.get_parameter(key).grad for key in their_names(name)]))


def test_classifier_starts_from_berts_pooler_and_has_its_gradients(bert):
    model, _, corpus = make(bert)
    reference = BertModel.from_pretrained(bert)
    ours, theirs = model(packed(corpus)).pairs, model.pair_head.out(reference(**tokenised(bert)[0]).pooler_output)[:, 0]
    assert_close(ours, theirs)
    (ours.sum() + theirs.sum()).mul(20).backward()
    assert_close(model.encoder.words.weight.grad, reference.get_input_embeddings().weight.grad)


@pytest.mark.parametrize("saved", [AlbertModel, AlbertForPreTraining])
def test_classifier_starts_from_alberts_pooler(tmp_path, saved):
    folder = write_other(tmp_path, "albert")
    saved.from_pretrained(folder).save_pretrained(folder)
    model, _, corpus = make(folder)
    theirs = AlbertModel.from_pretrained(folder)(**tokenised(folder)[0]).pooler_output
    assert_close(model(packed(corpus)).pairs, model.pair_head.out(theirs)[:, 0])


def test_joint_score_is_yes_against_no_at_cls(bert):
    model, _, corpus = make(bert, objective="joint")
    inputs, real = tokenised(bert)
    ours, theirs = model(packed(corpus)), AutoModelForMaskedLM.from_pretrained(bert)(**inputs).logits
    assert_close(ours.tokens[: real.sum()], theirs[real])
    assert_close(ours.pairs, theirs[:, 0, TOKENS.index("yes")] - theirs[:, 0, TOKENS.index("no")])


def test_fewer_layers_are_the_first_ones(bert):
    model, _, corpus = make(bert, layers=1)
    inputs, real = tokenised(bert)
    theirs = BertModel.from_pretrained(bert)(**inputs, output_hidden_states=True).hidden_states[1]
    assert_close(hidden_states(model, corpus), theirs[real])


def test_a_new_shared_mark_leaves_a_pretrained_model_as_it_was(bert):
    (plain, _, corpus), (marked, _, _) = make(bert), make(bert, shared_mark=True)
    assert_close(hidden_states(marked, corpus), hidden_states(plain, corpus))


@pytest.mark.parametrize("form", NEZHA_FORMS)
def test_every_form_of_nezha_matches_the_last_transformers_that_had_it(tmp_path, form):
    weights = {name.removeprefix("weights."): tensor for name, tensor in NEZHA.items() if name.startswith("weights.")}
    model, base, corpus = make(write_nezha(tmp_path, form, weights))
    lengths = NEZHA["lengths"].numpy()
    pairs = np.arange(len(lengths)).reshape(-1, 2)
    corpus = replace(corpus, tokens=NEZHA["tokens"].numpy(), lengths=lengths, pairs=pairs, max_length=128)
    distance = base.config.get("max_relative_position", 64)
    assert corpus.pair_lengths(pairs).max() > distance + 1
    assert_close(hidden_states(model, corpus), NEZHA[f"hidden.{distance}"])


@pytest.mark.parametrize("architecture", ["bert", "nezha"])
@pytest.mark.parametrize("pooling", ["cls", "mean", "difference"])
def test_a_pairs_score_does_not_depend_on_its_batch(architecture, pooling):
    model, _, corpus = make(None, IDS, pooling=pooling, architecture=architecture, shared_mark=True)
    scramble(model)
    alone = [model(packed(replace(corpus, pairs=pair[None]))).pairs for pair in corpus.pairs]
    assert_close(model(packed(corpus, fixed_width=32)).pairs, torch.cat(alone))


@pytest.mark.parametrize("architecture", ["bert", "nezha"])
@pytest.mark.parametrize("read", [[], [0], [9, 2, 2, 20]])
def test_reading_a_few_tokens_equals_picking_them_from_all(architecture, read):
    model, _, corpus = make(None, IDS, architecture=architecture)
    scramble(model)
    batch, read = packed(corpus), torch.tensor(read, dtype=torch.int64)
    batch.presence[3] = 0.5
    few = model.encoder(batch, model.embed(batch), read)
    picked = model.encoder(batch, model.embed(batch))[read]
    torch.testing.assert_close(few, picked, atol=1e-5, rtol=1e-4)
    direction, weights = torch.randn_like(few), list(model.encoder.parameters())
    ours, theirs = (torch.autograd.grad(states, weights, direction) for states in (few, picked))
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=1e-4)


def test_every_family_has_the_outputs_and_the_gradient_of_transformers(other, monkeypatch):
    monkeypatch.setitem(adapter._GROUP_COST, "cpu", 0)  # So that even these few pairs run in groups.
    model, base, corpus = make(other)
    assert base.is_packed == (base.architecture in KIN)
    reference, (inputs, real) = AutoModel.from_pretrained(other), tokenised(other)
    ours, theirs = hidden_states(model, corpus), reference(**inputs).last_hidden_state[real]
    assert_close(ours, theirs)
    direction = torch.randn_like(ours) / 4
    ((ours + theirs) * direction).sum().backward()
    assert_close(model.encoder.words.weight.grad, reference.get_input_embeddings().weight.grad)


def test_every_family_keeps_its_mlm_head(other):
    model, _, corpus = make(other, objective="mlm")
    inputs, real = tokenised(other)
    theirs = AutoModelForMaskedLM.from_pretrained(other)(**inputs).logits[real]
    assert_close(model(packed(corpus)).tokens[: len(theirs)], theirs)


def test_bert_with_another_activation_goes_through_the_adapter(tmp_path):
    model, base, corpus = make(write_bert(tmp_path, hidden_act="relu"))
    inputs, real = tokenised(tmp_path)
    assert not base.is_packed
    assert_close(hidden_states(model, corpus), BertModel.from_pretrained(tmp_path)(**inputs).last_hidden_state[real])


def test_groups_save_padding_only_where_that_pays():
    lengths = np.array([100, 10, 11, 12, 98, 10])
    assert [group.tolist() for group in adapter.length_groups(lengths, 50)] == [[1, 5, 2, 3], [4, 0]]
    assert len(adapter.length_groups(lengths, 400)) == 1


@pytest.mark.parametrize("kind", ["bert", "roberta", "distilbert", "electra", "albert", "deberta-v2", "modernbert"])
def test_a_cross_encoder_starts_from_its_own_classifier(tmp_path, kind):
    folder = write_other(tmp_path, kind, classes=["Neutral", "entailment", "contradiction"])
    theirs = AutoModelForSequenceClassification.from_pretrained(folder)(**tokenised(folder)[0]).logits
    model, _, corpus = make(folder, task=Multiclass(words=("contradiction", "entailment", "neutral")))
    assert_close(model(packed(corpus)).pairs, theirs.flip(1))
    assert make(folder, task=Multiclass(words=("a", "b", "c")))[0].pair_head.out.weight.abs().max() < 0.1


@pytest.mark.parametrize(("classes", "mix"), [(["x"], [1]), (["a", "b"], [-1, 1]), (["match", "no match"], [1, -1])])
def test_a_classifier_of_one_or_two_labels_gives_the_log_odds(tmp_path, classes, mix):
    folder = write_other(tmp_path, "bert", classes=classes)
    theirs = AutoModelForSequenceClassification.from_pretrained(folder)(**tokenised(folder)[0]).logits
    model, _, corpus = make(folder, task=BINARY)
    assert_close(model(packed(corpus)).pairs, theirs @ torch.tensor(mix).float())


def test_the_second_side_has_no_type_where_the_tokenizer_gives_none(tmp_path):
    folder = write_other(tmp_path, "roberta")
    config = json.loads((folder / "config.json").read_text())
    write_bert(folder, vocab_size=config["vocab_size"])
    (folder / "tokenizer_config.json").write_text('{"tokenizer_class": "RobertaTokenizer"}')
    model, _, corpus = make(folder)
    inputs, real = tokenised(folder)
    assert_close(hidden_states(model, corpus), BertModel.from_pretrained(folder)(**inputs).last_hidden_state[real])
