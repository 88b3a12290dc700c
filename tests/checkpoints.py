"""Tiny random Hugging Face checkpoints, written with no network. Each writer returns its folder."""

import json
import string

import torch
from safetensors.torch import save_file

HIDDEN, LAYERS, POSITIONS = 16, 2, 64
WORDS = ["no", "yes", "the", "play", "music", "alarm", "weather", "today", *"今天气怎么样播放音乐闹钟"]
_CHARACTERS = string.ascii_lowercase + string.digits
# As in real BERT vocabularies, the special tokens are not where ours are.
TOKENS = ["[PAD]", "[unused1]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS, *_CHARACTERS]
TOKENS += [f"##{character}" for character in _CHARACTERS]

SHAPE = {
    "vocab_size": len(TOKENS),
    "hidden_size": HIDDEN,
    "num_hidden_layers": LAYERS,
    "num_attention_heads": 2,
    "intermediate_size": 24,
    "max_position_embeddings": POSITIONS,
}
NEZHA_DISTANCE = 4
_DISTANCE = {"max_relative_position": NEZHA_DISTANCE}
_BUFFER = "encoder.layer.0.attention.self.relative_positions_encoding.positions_encoding"

# name: (configuration file, what it says beside the shape, key prefix, weights file, has position buffers)
NEZHA_FORMS = {
    "transformers": ("config.json", {"model_type": "nezha", **_DISTANCE}, "nezha.", "model.safetensors", False),
    "huawei": ("bert_config.json", {"use_relative_position": True, **_DISTANCE}, "bert.", "pytorch_model.bin", True),
    "labelled-bert": ("config.json", {"model_type": "bert", **_DISTANCE}, "bert.", "pytorch_model.bin", False),
    "flag-only": ("bert_config.json", {"use_relative_position": True}, "bert.", "pytorch_model.bin", False),
    "buffers-only": ("config.json", {"model_type": "bert"}, "bert.", "pytorch_model.bin", True),
}
KIN = ("roberta", "xlm-roberta", "distilbert", "electra")
"""The other families that our own encoder runs."""
ADAPTED = ("mpnet", "albert", "deberta-v2", "modernbert")


_DISTILBERT = {"vocab_size": len(TOKENS), "dim": HIDDEN, "n_layers": LAYERS, "n_heads": 2, "hidden_dim": 24}
_DISTILBERT["max_position_embeddings"] = POSITIONS
_SPECIAL = {
    "bert": {},
    "xlm-roberta": {"max_position_embeddings": POSITIONS + 1, "pad_token_id": 0},
    "electra": {"embedding_size": HIDDEN // 2},
    "mpnet": {"max_position_embeddings": POSITIONS + 2},
    "albert": {"embedding_size": HIDDEN // 2, "hidden_act": "gelu"},
    "deberta-v2": {"pooler_hidden_size": HIDDEN, "relative_attention": True, "pos_att_type": ["p2c", "c2p"]},
    "modernbert": {"local_attention": 8, **{f"{name}_token_id": 0 for name in ("pad", "eos", "bos", "cls", "sep")}},
}


def scramble(model, seed=0):
    """Large weights, biases and LayerNorm gains, so that any of them in the wrong place shows in the outputs."""
    generator = torch.Generator().manual_seed(seed)
    with torch.no_grad():
        for name, parameter in model.named_parameters():
            is_gain = parameter.ndim == 1 and name.endswith("weight")
            parameter.copy_(torch.randn(parameter.shape, generator=generator) * 0.3 + is_gain)
    return model.eval()


def write_vocabulary(folder):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "vocab.txt").write_text("".join(f"{token}\n" for token in TOKENS), encoding="utf-8")
    return folder


def write_bert(folder, seed=0, **config):
    """BERT with its pooler, its MLM head and a vocab.txt. `config` overrides the configuration."""
    from transformers import BertConfig, BertForPreTraining

    scramble(BertForPreTraining(BertConfig(**SHAPE | config)), seed).save_pretrained(folder)
    return write_vocabulary(folder)


def write_nezha(folder, form="huawei", weights=None):
    """NeZha in one of NEZHA_FORMS. `weights` are under BertForPreTraining's names; by default they are random."""
    config_file, config, prefix, weights_file, has_buffers = NEZHA_FORMS[form]
    if weights is None:
        from transformers import BertConfig, BertForPreTraining

        weights = scramble(BertForPreTraining(BertConfig(**SHAPE))).state_dict()
        # Some NeZha checkpoints carry an unused table of absolute positions, so BERT would load them whole.
        if form != "buffers-only":
            del weights["bert.embeddings.position_embeddings.weight"]
    if has_buffers:
        weights = weights | {f"bert.{_BUFFER}": torch.zeros(POSITIONS, POSITIONS, HIDDEN // 2)}
    weights = {name.replace("bert.", prefix, 1): tensor.clone() for name, tensor in weights.items()}
    write_vocabulary(folder)
    (folder / config_file).write_text(json.dumps(SHAPE | config))
    (save_file if weights_file.endswith(".safetensors") else torch.save)(weights, folder / weights_file)
    return folder


def write_other(folder, kind="roberta", seed=0, classes=None):
    """One of KIN or ADAPTED, with its MLM head or, given `classes`, with a classifier."""
    from transformers import AutoConfig, AutoModelForMaskedLM, AutoModelForSequenceClassification, BertTokenizer

    if kind == "roberta":  # Byte-level, with no merges, and two separators between the sides.
        from tokenizers.pre_tokenizers import ByteLevel

        tokens = ["<s>", "<pad>", "</s>", "<unk>", *sorted(ByteLevel.alphabet()), "<mask>"]
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "vocab.json").write_text(json.dumps({token: n for n, token in enumerate(tokens)}))
        (folder / "merges.txt").write_text("#version: 0.2\n")
        config = SHAPE | {"vocab_size": len(tokens), "type_vocab_size": 1, "max_position_embeddings": POSITIONS + 2}
    else:
        write_vocabulary(folder)
        BertTokenizer.from_pretrained(folder).save_pretrained(folder)
        config = _DISTILBERT if kind == "distilbert" else SHAPE | _SPECIAL[kind]
    if classes:
        config = config | {"id2label": dict(enumerate(classes))}
    loader = AutoModelForSequenceClassification if classes else AutoModelForMaskedLM
    scramble(loader.from_config(AutoConfig.for_model(kind, **config)), seed).save_pretrained(folder)
    return folder
