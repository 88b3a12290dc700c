"""Small models, and their input in our form and in transformers'."""

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence

from gaic_lab.data.pairs import Pairs
from gaic_lab.data.texts import Texts
from gaic_lab.model.base import Base
from gaic_lab.model.batch import Packer
from gaic_lab.model.build import build_model
from gaic_lab.model.corpora import build_corpus, tokenizer_mends
from gaic_lab.spec.settings import Model, Tokenising
from gaic_lab.tasks.binary import BINARY

TEXT = Pairs(
    ["play music", "今天天气怎么样", "alarm", "the weather today", "q"],
    ["play the music", "天气", "Alarm 7", "weather today 42 or so", "播放音乐"],
)
IDS = Pairs(["10 11 12", "10 10 13", "14", "10 11"], ["11 12 10", "13 11", "10 99 14 12", "12"])


def make(folder, pairs=TEXT, objective="classify", pooling="cls", task=BINARY, **settings):
    """A model in evaluation mode, its base and its corpus. With no folder, from scratch."""
    base = folder and Base(str(folder), settings.pop("counts", None), settings.pop("corpus", None))
    mends = tokenizer_mends(base) if base and pairs is TEXT else ()
    corpus = build_corpus(Texts.gather([pairs], None), Tokenising(), base, mends)
    defaults = {"layers": None} if base else {"hidden": 16, "heads": 2}
    torch.manual_seed(0)
    model = build_model(Model(**{"shared_mark": False} | defaults | settings), base, corpus, objective, pooling, task)
    return model.eval(), base, corpus


def packed(corpus, fixed_width=None):
    """Every pair of the corpus in one batch, with MLM reading every token."""
    sequences = corpus.join(corpus.pairs)
    everywhere = np.arange(len(sequences.tokens))
    return Packer(corpus.vocabulary, fixed_width)(sequences, masked=everywhere, answers=sequences.tokens)


def padded(corpus, values, fill=0):
    """[tokens] to [pairs, longest]."""
    lengths = corpus.pair_lengths(corpus.pairs).tolist()
    return pad_sequence(values[: sum(lengths)].split(lengths), batch_first=True, padding_value=fill)


def hidden_states(model, corpus, fixed_width=None):
    batch = packed(corpus, fixed_width)
    return model.encoder(batch, model.embed(batch))[: corpus.pair_lengths(corpus.pairs).sum()]


def tokenised(folder, pairs=TEXT):
    """transformers' own input for the pairs, and the mask of its real tokens."""
    from transformers import AutoTokenizer

    inputs = AutoTokenizer.from_pretrained(folder)(pairs.a, pairs.b, padding=True, return_tensors="pt")
    if not Base(str(folder)).config.get("type_vocab_size"):
        inputs.pop("token_type_ids", None)
    return inputs, inputs["attention_mask"].bool()


def assert_close(ours, theirs):
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=0)
