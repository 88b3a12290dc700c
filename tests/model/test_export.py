"""Exported folders, used as their README says, and as a base."""

import re

import pytest
import torch
from transformers import AutoModelForMaskedLM, AutoModelForSequenceClassification, AutoTokenizer

from gaic_lab.data.pairs import Pairs
from gaic_lab.data.texts import Texts
from gaic_lab.errors import InputError, RunError
from gaic_lab.inference.export import export_model
from gaic_lab.inference.scoring import PLAIN
from gaic_lab.inference.stored_model import ModelDescription
from gaic_lab.model.base import Base
from gaic_lab.model.build import check_base
from gaic_lab.spec.settings import Model, Tokenising
from tests.checkpoints import scramble, write_other
from tests.model.support import IDS, TEXT, assert_close, make, packed

AWKWARD = Pairs(["Straße, it's 3.5 ΟΔΟΣ a_b", "天气abc好 नमस्ते", ""] * 2, ["strasse οδος", "😀 ABC天气", "rare"] * 2)


def write(folder, model, base, corpus, pairs=TEXT):
    export_model(
        model, ModelDescription.of(model, base, Tokenising(), corpus, [PLAIN]), Texts.gather([], pairs), folder
    )


def export(folder, base, pairs=TEXT, *args, **settings):
    model, base, corpus = make(base, pairs, *args, **settings)
    write(folder, scramble(model), base, corpus, pairs)
    return model, corpus


def assert_same_outputs(folder, model, corpus, pairs):
    readme = (folder / "README.md").read_text()
    loader = AutoModelForSequenceClassification if model.objective == "classify" else AutoModelForMaskedLM
    assert loader.__name__ in readme
    scope = {"encode": lambda tokenizer, a, b: tokenizer(a, b, return_tensors="pt")}
    if model.marks is not None:
        exec(re.search(r"```python\n(.*?)```", readme, re.S)[1], scope)
    loaded, tokenizer = loader.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)
    logits = [loaded(**scope["encode"](tokenizer, a, b)).logits for a, b in zip(pairs.a, pairs.b, strict=True)]
    ours, theirs = model(packed(corpus)), torch.cat([each[0] for each in logits])
    assert_close(ours.pairs if model.objective == "classify" else ours.tokens[: len(theirs)], theirs)
    if model.objective == "joint":
        score = re.search(r"`(logits.*?)`", readme)[1]
        assert_close(ours.pairs, torch.cat([eval(score, {"logits": each}) for each in logits]))


@pytest.mark.parametrize("mark", [False, True])
@pytest.mark.parametrize(("pairs", "objective"), [(IDS, "classify"), (TEXT, "mlm"), (AWKWARD, "joint")])
def test_from_scratch(tmp_path, pairs, objective, mark):
    model, corpus = export(tmp_path, None, pairs, objective, shared_mark=mark)
    assert_same_outputs(tmp_path, model, corpus, pairs)


@pytest.mark.parametrize(("pairs", "objective", "mark"), [(TEXT, "classify", True), (IDS, "joint", False)])
def test_from_bert(bert, tmp_path, pairs, objective, mark):
    model, corpus = export(tmp_path / "new" / "model", bert, pairs, objective, shared_mark=mark, layers=1)
    assert_same_outputs(tmp_path / "new" / "model", model, corpus, pairs)
    assert len({file.stat().st_mode for file in (tmp_path / "new" / "model").iterdir()}) == 1


@pytest.mark.parametrize("kind", ["albert", "electra"])
def test_the_tokenizer_gives_the_sides_even_if_that_of_the_base_must_be_asked(tmp_path, kind):
    base = write_other(tmp_path / "base", kind)
    AutoTokenizer.from_pretrained(base, model_input_names=["input_ids", "attention_mask"]).save_pretrained(base)
    assert "token_type_ids" not in AutoTokenizer.from_pretrained(base)("a", "b")
    model, corpus = export(tmp_path / "model", base)
    assert_same_outputs(tmp_path / "model", model, corpus, TEXT)


@pytest.mark.parametrize(("pairs", "objective"), [(TEXT, "classify"), (IDS, "mlm")])
def test_from_other_encoders(other, tmp_path, pairs, objective):
    if "mpnet" in other.name and pairs is IDS:  # Its padding token is always number 1, which is our unknown one.
        with pytest.raises(InputError, match="outputs that differ"):
            export(tmp_path, other, pairs, objective)
        return
    model, corpus = export(tmp_path, other, pairs, objective)
    assert_same_outputs(tmp_path, model, corpus, pairs)


def test_the_mark_needs_token_types(other, tmp_path):
    if not Base(str(other)).config.get("type_vocab_size"):
        with pytest.raises(InputError, match="has no token types"):
            export(tmp_path, other, shared_mark=True)
    else:
        assert_same_outputs(tmp_path, *export(tmp_path, other, shared_mark=True), TEXT)


@pytest.mark.parametrize(("settings", "why"), [({"architecture": "nezha"}, "NeZha"), ({"pooling": "mean"}, "pooling")])
def test_what_transformers_lacks_is_refused(tmp_path, settings, why):
    with pytest.raises(InputError, match=why):
        export(tmp_path / "model", None, **settings)
    assert not list(tmp_path.iterdir())


def test_other_outputs_are_refused_and_leave_nothing(tmp_path):
    model, base, corpus = make(None)
    scramble(model).pair_head.activation = "relu"
    with pytest.raises(InputError, match="outputs that differ"):
        write(tmp_path / "new" / "model", model, base, corpus)
    assert not list(tmp_path.iterdir())


def test_nothing_is_overwritten(tmp_path):
    (tmp_path / "notes").write_text("mine")
    for target in (tmp_path, tmp_path / "notes"):
        with pytest.raises(InputError, match="already exists"):
            export(target, None)
    with pytest.raises(RunError, match="could not be written"):
        export(tmp_path / "notes" / "model", None)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize("mark", [False, True])
@pytest.mark.parametrize("pairs", [IDS, AWKWARD])
def test_a_pretrained_export_is_a_base(tmp_path, pairs, mark):
    model, corpus = export(tmp_path, None, pairs, "joint", shared_mark=mark)
    check_base(Model(base=str(tmp_path), shared_mark=mark), Base(str(tmp_path)))
    again, _, same = make(tmp_path, pairs, "joint", shared_mark=mark)
    assert_close(again(packed(same))[:2], model(packed(corpus))[:2])


def test_ids_keep_their_vectors_when_their_counts_change(tmp_path):
    model, corpus = export(tmp_path, None, IDS, "mlm")
    again, _, other = make(tmp_path, Pairs(["500 500 500 500 13 13"], ["13 10 10"]))
    for word in ("[MASK]", "13", "10"):
        before, after = corpus.vocabulary.words.index(word), other.vocabulary.words.index(word)
        assert torch.equal(again.encoder.words.weight[after], model.encoder.words.weight[before])


def test_an_export_is_refused_as_a_base_where_it_would_mislead(tmp_path):
    export(tmp_path / "ids", None, IDS, "mlm", shared_mark=True)
    with pytest.raises(InputError, match=r"set model\.shared_mark = true"):
        check_base(Model(base="ids", shared_mark=False), Base(str(tmp_path / "ids")))
    with pytest.raises(InputError, match="cannot read text"):
        make(tmp_path / "ids", TEXT, shared_mark=True)
    export(tmp_path / "marked", write_other(tmp_path / "albert", "albert"), TEXT, "mlm", shared_mark=True)
    with pytest.raises(InputError, match="only one of BERT's kin"):
        make(tmp_path / "marked", TEXT, shared_mark=True)
