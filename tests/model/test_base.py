"""Finding, checking and taking over a pretrained checkpoint."""

import json
import pickle
import re
import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file, save_file

from gaic_lab.data.pairs import Pairs
from gaic_lab.data.texts import Texts
from gaic_lab.errors import InputError
from gaic_lab.model.base import Base
from gaic_lab.model.build import check_base, try_adapter
from gaic_lab.model.corpora import build_corpus
from gaic_lab.model.tokenizer import encode, load_tokenizer
from gaic_lab.spec.settings import Model, Tokenising
from tests.checkpoints import NEZHA_FORMS, POSITIONS, TOKENS, write_bert, write_nezha, write_other
from tests.model.support import IDS, assert_close, hidden_states, make, packed

SPECIAL_ROWS = [TOKENS.index(token) for token in ("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "no", "yes")]


@pytest.fixture
def copy(bert, tmp_path):
    return Path(shutil.copytree(bert, tmp_path / "copy"))


def check(folder, layers=None):
    settings, base = Model(base=str(folder), layers=layers), Base(str(folder))
    check_base(settings, base)
    if not base.is_packed:
        try_adapter(settings, base, build_corpus(Texts.gather([IDS], None), Tokenising(), base))


def edit_weights(folder, edit):
    weights = {name: tensor.clone() for name, tensor in load_file(folder / "model.safetensors").items()}
    save_file(edit(weights), folder / "model.safetensors", {"format": "pt"})


def edit_config(folder, **changes):
    (folder / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_text()) | changes))


@pytest.mark.parametrize("form", NEZHA_FORMS)
def test_nezha_is_never_taken_for_bert(tmp_path, form):
    _, base, _ = make(write_nezha(tmp_path, form))
    assert (base.architecture, base.shape(None).relative, base.longest) == ("nezha", True, None)


def test_old_checkpoints_load_as_new_ones(bert, copy):
    weights = load_file(bert / "model.safetensors")
    old = {k.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"): v for k, v in weights.items()}
    torch.save(old, copy / "pytorch_model.bin")
    config = json.loads((copy / "config.json").read_text())
    del config["model_type"]
    (copy / "bert_config.json").write_text(json.dumps(config))
    (copy / "config.json").unlink()
    (copy / "model.safetensors").unlink()
    (model, _, corpus), (reference, _, _) = make(copy, objective="mlm"), make(bert, objective="mlm")
    assert_close(model(packed(corpus)).tokens, reference(packed(corpus)).tokens)


@pytest.mark.parametrize("load", [check, make])
def test_missing_and_misshapen_weights_are_errors(copy, load):
    name = "encoder.layer.1.attention.self.key.weight"
    edit_weights(copy, lambda weights: weights | {f"bert.{name}": torch.zeros(3, 16)})
    with pytest.raises(InputError, match=rf"{name} has shape \(3, 16\), not \(16, 16\)"):
        load(copy)
    edit_weights(copy, lambda weights: {k: v for k, v in weights.items() if name not in k})
    with pytest.raises(InputError, match=f"lacks the encoder weight {name}"):
        load(copy)


def test_every_family_refuses_missing_and_misshapen_weights(other, tmp_path):
    folder = Path(shutil.copytree(other, tmp_path / "copy"))
    name = next(name for name in load_file(other / "model.safetensors") if re.search(r"layers?\.[01]\.", name))
    edit_weights(folder, lambda weights: weights | {name: torch.zeros(3)})
    with pytest.raises(InputError, match=r"layers?\.[01]\..* has shape \(3,\)"):
        check(folder)
    edit_weights(folder, lambda weights: {k: v for k, v in weights.items() if k != name})
    with pytest.raises(InputError, match=r"lacks the encoder weight .*layers?\.[01]\."):
        check(folder)


class Touch:
    """Unpickling it makes a file."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize("kind", ["bert", "electra"])
def test_a_bin_file_is_read_as_weights_only(copy, tmp_path, kind):
    edit_config(copy, model_type=kind)
    (copy / "model.safetensors").unlink()
    torch.save({"weight": Touch(tmp_path / "ran")}, copy / "pytorch_model.bin")
    with pytest.raises(InputError, match="more than plain weights"):
        check(copy)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("content", [{"model": {"weight": torch.zeros(1)}, "epoch": 3}, [torch.zeros(2)], {1: 2}])
def test_a_training_state_is_not_a_checkpoint(copy, content):
    (copy / "model.safetensors").unlink()
    torch.save(content, copy / "pytorch_model.bin")
    with pytest.raises(InputError, match="more than plain weights"):
        check(copy)


def test_a_checkpoints_own_code_never_runs(copy, tmp_path):
    (copy / "custom.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    edit_config(copy, model_type="custom", auto_map={"AutoConfig": "custom.Config", "AutoModel": "custom.Model"})
    with pytest.raises(InputError, match="custom code"):
        check(copy)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("config.json", None, "no config.json or bert_config.json"),
        ("config.json", "{", "not a JSON object"),
        ("config.json", "{}", "lacks 'vocab_size'"),
        ("model.safetensors", None, "no model.safetensors or pytorch_model.bin"),
        ("model.safetensors", "version https://git-lfs", "damaged"),
        ("vocab.txt", None, "tokenizer"),
    ],
)
def test_a_broken_folder_is_explained(copy, file, content, message):
    (copy / file).write_text(content) if content else (copy / file).unlink()
    with pytest.raises(InputError, match=message):
        check(copy)
        make(copy)


def test_more_layers_than_the_base_has(bert):
    with pytest.raises(InputError, match=r"model\.layers = 3, but .* has only 2"):
        check(bert, layers=3)


def test_key_follows_contents_not_place(bert, copy, tmp_path):
    assert Base(str(copy)).key == Base(str(bert)).key == pickle.loads(pickle.dumps(Base(str(bert)))).key
    assert Base(str(write_bert(tmp_path / "new", seed=1))).key != Base(str(bert)).key


def test_folders_and_counts_are_found_beside_the_study(copy, tmp_path):
    assert Base.locate(tmp_path, "copy").folder == copy.resolve()
    with pytest.raises(InputError, match=r"counts\.json: no such file"):
        Base.locate(tmp_path, "copy", counts="counts.json")


def test_pairs_are_cut_to_the_bases_positions(other):
    model, _, corpus = make(other, Pairs(["the music " * 50], ["play " * 70]))
    assert len(hidden_states(model, corpus)) == POSITIONS


def test_special_tokens_in_the_text_are_ordinary(bert):
    assert TOKENS.index("[SEP]") not in encode(load_tokenizer(Base(str(bert))), ["play [SEP] music"])[0]


def assert_takes_rows(bert, commonest, **settings):
    model, base, corpus = make(bert, IDS, "mlm", **settings)
    rows, weights = SPECIAL_ROWS + commonest, base.weights()
    assert corpus.vocabulary.words[7:10] == ["10", "11", "12"]
    assert len(model.encoder.words.weight) == len(model.token_head.bias) == corpus.vocabulary.size
    assert torch.equal(model.encoder.words.weight[: len(rows)], weights["embeddings.word_embeddings.weight"][rows])
    assert torch.equal(model.token_head.bias[: len(rows)], weights["cls.predictions.bias"][rows])


def test_ids_take_rows_ranked_by_the_output_bias(bert):
    ranked = Base(str(bert)).weights()["cls.predictions.bias"].argsort(descending=True).tolist()
    assert_takes_rows(bert, [row for row in ranked if row not in SPECIAL_ROWS][:5])


@pytest.mark.parametrize(
    ("setting", "text"),
    [
        ("counts", '{"play": 5, "天": 9, "the": 1, "unheard": 99, "[SEP]": 50}'),
        ("counts", '{\r\n  "play": 5,\r\n  "天": 9,\r\n  "the": 1\r\n}'),
        ("counts", "play 5\r\n天\t9\r\n\r\nthe 1\r\n"),
        ("corpus", "天天 play\nthe play 天\n"),
    ],
)
def test_ids_take_rows_ranked_by_counts_or_a_corpus(bert, tmp_path, setting, text):
    (tmp_path / "ranking").write_bytes(text.encode("utf-8-sig"))
    assert_takes_rows(bert, [TOKENS.index(token) for token in ("天", "play", "the")], **{setting: tmp_path / "ranking"})


@pytest.mark.parametrize(("text", "message"), [("play often", "`token count`"), ("unheard 3", "no frequencies")])
def test_useless_counts_are_refused(bert, tmp_path, text, message):
    (tmp_path / "counts.txt").write_text(text)
    with pytest.raises(InputError, match=message):
        make(bert, IDS, counts=tmp_path / "counts.txt")


def test_without_an_mlm_head_only_random_embeddings_need_no_counts(copy):
    edit_weights(copy, lambda weights: {k: v for k, v in weights.items() if not k.startswith("cls.")})
    with pytest.raises(InputError, match=r"give model\.counts or model\.corpus"):
        make(copy, IDS)
    model, _, corpus = make(copy, IDS, embeddings="random")
    assert len(model.encoder.words.weight) == corpus.vocabulary.size
    assert model.encoder.words.weight.std() < 0.05


def test_more_ids_than_the_base_has_tokens(bert):
    many = " ".join(map(str, range(2 * len(TOKENS))))
    model, _, corpus = make(bert, Pairs([many], [many]), "joint")
    assert model(packed(corpus)).tokens.shape[1] == 2 * len(TOKENS) + 7


def test_ids_on_an_adapted_encoder(other):
    model, _, corpus = make(other, IDS, "joint")
    logits = model(packed(corpus))
    assert logits.tokens.shape[1] == corpus.vocabulary.size
    assert logits.pairs.isfinite().all()


def test_a_cache_with_the_weights_alone_is_completed_at_its_own_revision(bert, tmp_path, monkeypatch):
    snapshot, calls = Path(shutil.copytree(bert, tmp_path / "c0ffee")), []
    (snapshot / "vocab.txt").unlink()

    def download(name, revision, allow_patterns, local_files_only):
        calls.append((revision, local_files_only))
        if not local_files_only:
            shutil.copy(bert / "vocab.txt", snapshot)
        return snapshot

    monkeypatch.setattr("huggingface_hub.snapshot_download", download)
    assert len(load_tokenizer(Base("some/model"))) == len(TOKENS)
    assert calls == [(None, True), ("c0ffee", False)]


def test_an_encoder_that_fails_on_pairs_is_refused_up_front(tmp_path):
    folder = write_other(tmp_path, "albert")
    edit_config(folder, num_hidden_groups=0)
    with pytest.raises(InputError, match="transformers cannot run this albert"):
        check(folder)
    edit_config(folder, is_encoder_decoder=True)
    with pytest.raises(InputError, match="has a decoder"):
        check(folder)
