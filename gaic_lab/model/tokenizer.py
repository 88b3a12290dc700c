"""Tokenizers: a pretrained model's own, its tokens ranked by frequency, and one for our vocabulary."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from pathlib import Path
from string import ascii_lowercase, ascii_uppercase
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from gaic_lab.arrays import Ints
from gaic_lab.errors import InputError, first_line
from gaic_lab.files import read_text
from gaic_lab.model.base import Base
from gaic_lab.model.heads import TOKEN_HEADS
from gaic_lab.runtime.vocabulary import SPECIAL_TOKENS, UNSPACED, Vocabulary

_CHUNK = 20_000


@dataclass(frozen=True)
class TokenizerFiles:
    """A pretrained tokenizer, as the contents of its files, so that a stored model can carry it."""

    files: tuple[tuple[str, bytes], ...]
    is_plain_bert: bool
    """Whether to load it as BERT's. AutoTokenizer knows neither NeZha nor a bare bert_config.json."""

    @classmethod
    def of(cls, base: Base) -> "TokenizerFiles":
        files = tuple((path.name, path.read_bytes()) for path in base.text_files)
        return cls(files, base.architecture == "nezha" or "model_type" not in base.config)

    def load(self, lowercase: bool = False) -> Any:
        """The transformers tokenizer. With `lowercase`, it lowers the case whatever its files say."""
        return _unpack(self, lowercase)[0]


@lru_cache(maxsize=4)
def _unpack(files: TokenizerFiles, lowercase: bool) -> tuple[Any, TemporaryDirectory[str]]:
    """The tokenizer, and the folder that must last as long as it does: saving one may copy its files."""
    from transformers import AutoTokenizer, BertTokenizer

    scratch = TemporaryDirectory(prefix="gaic-lab-")
    for name, content in files.files:
        Path(scratch.name, Path(name).name).write_bytes(content)
    # Chinese checkpoints of every type come with BERT's vocab.txt, which their own tokenizers cannot read.
    loaders = [BertTokenizer] if files.is_plain_bert else [AutoTokenizer]
    loaders += [BertTokenizer] if "vocab.txt" in dict(files.files) else []
    changes = {"do_lower_case": True, "strip_accents": False} if lowercase else {}
    loaded = (loader.from_pretrained(scratch.name, trust_remote_code=False, **changes) for loader in loaders)
    first = next(loaded)
    return (next(loaded, first) if _is_empty(first) else first), scratch


def _is_empty(tokenizer: Any) -> bool:
    return len(tokenizer) <= len(tokenizer.all_special_ids)


def load_tokenizer(base: Base) -> Any:
    """The base's transformers tokenizer."""
    try:
        tokenizer = TokenizerFiles.of(base).load()
    except (OSError, ValueError, TypeError, ImportError) as error:
        raise InputError(f"{base.folder}: no usable tokenizer: {first_line(error)}") from None
    if _is_empty(tokenizer):
        raise InputError(f"{base.folder}: no tokenizer files, such as vocab.txt or tokenizer.json")
    return tokenizer


def lacks_capitals(base: Base) -> bool:
    """Whether the tokenizer keeps a case that its vocabulary does not have, as bert-base-chinese's does."""
    tokenizer = load_tokenizer(base)

    def known(letters: str) -> int:
        return int((encode(tokenizer, letters)[0] != tokenizer.unk_token_id).sum())

    return getattr(tokenizer, "do_lower_case", True) is False and 2 * known(ascii_uppercase) < known(ascii_lowercase)


def gives_no_sides(base: Base) -> bool:
    """Whether the model has a token type for the second side, which its tokenizer never gives."""
    types = load_tokenizer(base)("a", "a", return_token_type_ids=True)["token_type_ids"]
    return base.config.get("type_vocab_size", 0) > 1 and not any(types)


def own_vocabulary(base: Base) -> Vocabulary:
    """The base's own vocabulary. A base that does not take pairs as our models do is refused."""
    if base.knows_ids:
        raise InputError(f"model.base = {base.name!r} was trained on anonymous ids, so it cannot read text")
    tokenizer = load_tokenizer(base)
    answers = ["[NO]", "[YES]"] if "[YES]" in tokenizer.all_special_tokens else ["no", "yes"]
    (no, *_), (yes, *_) = tokenizer(answers, add_special_tokens=False, split_special_tokens=False)["input_ids"]
    if no == yes or tokenizer.unk_token_id in (no, yes):
        no, yes = len(tokenizer) - 2, len(tokenizer) - 1
    cls, sep, middle = tokenizer.cls_token_id, tokenizer.sep_token_id, tokenizer.num_special_tokens_to_add(True) - 2
    word = tokenizer("a", add_special_tokens=False)["input_ids"]
    if tokenizer("a", "a")["input_ids"] != [cls, *word, *[sep] * middle, *word, sep] or tokenizer.mask_token_id is None:
        raise InputError(f"model.base = {base.name!r} is not an encoder that takes pairs as [CLS] a [SEP] b [SEP]")
    pad, unk, mask = tokenizer.pad_token_id, tokenizer.unk_token_id, tokenizer.mask_token_id
    return Vocabulary(len(tokenizer), (), False, pad, unk, cls, sep, mask, no, yes, middle)


def encode(tokenizer: Any, sentences: Sequence[str]) -> tuple[Ints, Ints]:
    """All the sentences' tokens end to end, and each sentence's length."""
    tokens = []
    lengths: list[int] = []
    for start in range(0, len(sentences), _CHUNK):
        chunk = list(sentences[start : start + _CHUNK])
        encoded = tokenizer(chunk, add_special_tokens=False, split_special_tokens=True, verbose=False)["input_ids"]
        tokens.append(np.fromiter(chain.from_iterable(encoded), dtype=np.int64))
        lengths.extend(map(len, encoded))
    return np.concatenate(tokens), np.array(lengths, dtype=np.int64)


def as_tokenizer(vocabulary: Vocabulary, max_length: int) -> Any:
    """A transformers tokenizer that splits and numbers text as our own `vocabulary` does."""
    from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers, processors
    from transformers import PreTrainedTokenizerFast

    pad, unk, cls, sep, mask, *answers = SPECIAL_TOKENS
    numbers = {word: n for n, word in reversed(list(enumerate(vocabulary.words[: vocabulary.size])))}
    tokenizer = Tokenizer(models.WordLevel(numbers, unk_token=unk))
    if vocabulary.ids:
        tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    else:
        # Case folding goes further than lowering: ß is ss.
        alphabet, lower = set("".join(numbers)), (c for c in map(chr, range(0x10000)) if c == c.lower() != c.casefold())
        folds = [normalizers.Replace(c, c.casefold()) for c in lower if alphabet.issuperset(c.casefold())]
        tokenizer.normalizer = normalizers.Sequence([normalizers.NFC(), normalizers.Lowercase(), *folds])
        word = Regex(rf"[\p{{L}}\p{{N}}_&&[^{UNSPACED}]]+|\S")
        tokenizer.pre_tokenizer = pre_tokenizers.Split(word, "removed", invert=True)
    tokenizer.post_processor = processors.BertProcessing((sep, vocabulary.sep), (cls, vocabulary.cls))
    return PreTrainedTokenizerFast(
        tokenizer_object=tokenizer,
        pad_token=pad,
        unk_token=unk,
        cls_token=cls,
        sep_token=sep,
        mask_token=mask,
        extra_special_tokens=answers,
        model_max_length=max_length,
    )


def rows_by_frequency(base: Base) -> Ints:
    """Rows of the base's embedding table for our seven special tokens, then for its other tokens, commonest first."""
    tokenizer, own = load_tokenizer(base), own_vocabulary(base)
    if base.counts:
        scores = np.zeros(own.size)
        numbers = tokenizer.get_vocab()
        for token, count in _read_counts(base).items():
            if token in numbers:
                scores[numbers[token]] = count
    elif base.corpus:
        scores = np.bincount(encode(tokenizer, read_text(base.corpus).split("\n"))[0], minlength=own.size).astype(float)
    else:  # An MLM head's output bias learns each token's log-frequency, roughly.
        weights = base.weights()
        bias = next((weights[name] for _, _, name in TOKEN_HEADS if name in weights), None)
        if bias is None:
            raise InputError(
                f"model.base = {base.name!r} has no MLM head to rank its tokens by; "
                'give model.counts or model.corpus, or set model.embeddings = "random"'
            )
        scores = bias.float().numpy()[: own.size]
    if not scores.any():
        raise InputError(f"{base.counts or base.corpus or base.name}: no frequencies for any of the base's tokens")
    special = [own.pad, own.unk, own.cls, own.sep, own.mask, own.no, own.yes]
    ranked = np.argsort(-scores, kind="stable")
    return np.concatenate([special, ranked[~np.isin(ranked, special)]])


def _read_counts(base: Base) -> dict[str, float]:
    assert base.counts is not None
    text = read_text(base.counts)
    try:
        if re.match(r'\s*\{\s*"', text) or base.counts.suffix == ".json":
            return {token: float(count) for token, count in json.loads(text).items()}
        return {token: float(count) for token, count in (ln.rsplit(None, 1) for ln in text.split("\n") if ln.strip())}
    except (ValueError, TypeError, AttributeError):
        raise InputError(f"{base.counts}: expected a JSON object of counts, or `token count` on each line") from None
