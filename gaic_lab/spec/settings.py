"""The typed settings of a study file. A field's docstring is its line in the manual."""

import codecs
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    ValidationError,
    field_validator,
    model_validator,
)

from gaic_lab.errors import InputError, suggest

SCRATCH = "scratch"
MAX_PAIR_TOKENS = 512


def _plain_path(path: str) -> str:
    if any(character < " " for character in path):  # In TOML, "data\test.tsv" holds a tab.
        raise ValueError("holds a control character; write a Windows path in single quotes or with /")
    return path


def _whole(number: float) -> float:
    """A whole number as an integer, which is how keys and listings have it."""
    return int(number) if number == int(number) else number


def _words(values: object) -> list[str]:
    return list(map(str, values if isinstance(values, list) else [values]))


Count = Annotated[int, Field(ge=1, le=1_000_000)]
Epochs = Annotated[float, Field(le=1_000_000), AfterValidator(_whole), PlainSerializer(_whole, int | float)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Positive = Annotated[float, Field(gt=0)]
Share = Annotated[float, Field(ge=0, le=1)]
PathName = Annotated[str, Field(min_length=1), AfterValidator(_plain_path)]
Paths = Annotated[list[PathName], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]
Precision = Literal["fp32", "bf16", "fp16"]
TaskName = Literal["binary", "multiclass", "regression"]
MetricName = Literal["auc", "log_loss", "accuracy", "f1", "macro_f1", "pearson", "spearman", "rmse"]


class Settings(BaseModel):
    """A table of the study file."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", strict=True, allow_inf_nan=False, use_attribute_docstrings=True, defer_build=True
    )

    @classmethod
    def parse(cls, values: object, table: str) -> Self:
        """Validate `values`, naming the first fault by its dotted key under `table`."""
        if not isinstance(values, Mapping):
            raise InputError(f"{table} must be a table, not {values!r}")
        prefix = f"{table}." if table else ""
        for key in values:
            if key not in cls.model_fields:
                raise InputError(f"unknown key {prefix}{key}; {suggest(key, cls.model_fields)}")
        try:
            return cls.model_validate(dict(values))
        except ValidationError as error:
            fault = error.errors()[0]
            reason = fault["msg"].removeprefix("Value error, ").replace("Input should", "should")
            if not fault["loc"]:
                raise InputError(f"{table}: {reason}") from None
            key = f"{prefix}{fault['loc'][0]}"
            raise InputError(
                f"{key} is required" if fault["type"] == "missing" else f"{key} = {fault['input']!r}: {reason}"
            ) from None


class Columns(Settings):
    """Which column is which, each by its name or its number from 1."""

    a: str | Count | None = None
    """The first text."""
    b: str | Count | None = None
    """The second text."""
    label: str | Count | None = None
    """The label."""
    id: str | Count | None = None
    """The test rows' id."""
    group: str | Count | None = None
    """A value, such as a query's id, whose rows stay in one fold."""
    weight: str | Count | None = None
    """The row's weight in the loss."""


class Lookup(Settings):
    """A table of texts, into which the pairs hold keys."""

    file: PathName
    key: str | Count | None = None
    """The column of the keys. By default, the first."""
    text: str | Count | None = None
    """The column of the texts. By default, the only other."""


class ReadingSettings(Settings):
    """How to read a file whose form cannot be inferred."""

    columns: Columns = Columns()
    """`{ a = …, b = …, label = …, id = …, group = …, weight = … }` or a list in that order: names or numbers from 1."""
    header: bool | None = None
    """Whether the first row names the columns."""
    test_header: bool | None = None
    """Whether the test file and the unlabelled files have a header, where `data.header` does not hold for them."""
    encoding: str | None = None
    """The encoding of the files that are neither UTF-8 nor UTF-16, such as `gb18030` or `cp1252`."""
    fold_column: str | Count | None = None
    """The train file's column that holds your own folds."""
    lookup: Lookup | None = None
    """`{ file = …, key = …, text = … }`: the table of texts, where the pairs hold keys into one."""
    task: TaskName | None = None
    """`binary`, `multiclass` or `regression`. Inferred from the labels and the metric when left out."""
    positive: str | bool | int | float | None = None
    """Which of two labels is the match, where they do not say so themselves."""

    missing: Annotated[list[str], BeforeValidator(_words)] | None = None
    """The labels that say that a row has none, besides an empty one. By default, [the usual ones](tasks.md#labels)."""

    @field_validator("lookup", mode="before")
    @classmethod
    def _lookup(cls, value: Any) -> Lookup:
        value = {"file": value} if isinstance(value, str) else value
        return value if isinstance(value, Lookup) else Lookup.parse(value, "data.lookup")

    @field_validator("columns", mode="before")
    @classmethod
    def _columns(cls, value: Any) -> Columns:
        if isinstance(value, list) and len(value) <= len(Columns.model_fields):
            value = dict(zip(Columns.model_fields, value, strict=False))
        return value if isinstance(value, Columns) else Columns.parse(value, "data.columns")

    @field_validator("encoding")
    @classmethod
    def _encoding(cls, name: str | None) -> str | None:
        try:
            "".encode(name or "utf-8")  # Some codecs, such as hex, are not for text.
            return name and codecs.lookup(name).name.removesuffix("-sig")
        except LookupError:
            raise ValueError("not a known encoding") from None


class Tokenising(Settings):
    """How pairs become tokens. It changes what a model sees, so it is part of every recipe."""

    tokens: Literal["ids", "text"] | None = None
    """`ids` for anonymous tokens between spaces, or `text`. Inferred when left out."""
    max_length: Annotated[int, Field(ge=6, le=MAX_PAIR_TOKENS)] | None = None
    """Tokens a pair, special ones included. By default, enough for 99.9 % of the pairs, and no limit on a late file."""
    min_count: Count = 2
    """Rarer tokens share the unknown token's embedding."""


class FileSettings(Tokenising, ReadingSettings):
    """The `data` settings that apply to a single file."""


class DataSettings(FileSettings):
    """The study file's `[data]` table."""

    train: Annotated[Paths, Field(min_length=1)]
    """The labelled file, or a list of them."""
    valid: PathName | None = None
    """The contest's dev file: validate on it instead of on folds."""
    extra: Paths = []
    """More labelled files, which train and never validate."""
    test: PathName | None = None
    """The file to predict."""
    unlabelled: Paths = []
    """More pair files, for pretraining and the tricks that need no labels."""
    sample_submission: PathName | None = None
    """The contest's example, whose form the submission follows."""
    folds: Annotated[int, Field(ge=2, le=100)] = 5
    """The number of folds."""
    holdout: Annotated[float, Field(gt=0, le=0.5)] | None = None
    """Validate once, on this share of the rows, instead of on folds."""
    only_folds: Annotated[list[int], Field(min_length=1)] | None = None
    """Run just these folds, counted from 0. More can be added later."""
    split: Literal["grouped", "stratified"] = "grouped"
    """`grouped` keeps pairs that share a sentence in one fold; `stratified` only balances the labels."""
    fold_seed: Seed = 0
    """Seeds the split. It is apart from `seed`, so studies with other seeds stay comparable."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        ways = sorted(self.model_fields_set & {"folds", "holdout", "fold_column", "valid"})
        if (self.holdout or self.valid) and len(ways) > 1:
            raise ValueError(f"{' and '.join(ways)} each define the split; keep one")
        if self.sample_submission and not self.test:
            raise ValueError("sample_submission needs a test file")
        return self

    def files(self, kind: str) -> list[str]:
        """The files that one setting names."""
        named = getattr(self, kind)
        return [named.file] if isinstance(named, Lookup) else [named] if isinstance(named, str) else named or []


DATA_FILES = ("train", "valid", "extra", "unlabelled", "test", "sample_submission", "lookup")
"""The `data` settings that name files."""


class Model(Settings):
    """The study file's `[model]` table."""

    base: PathName = SCRATCH
    """`scratch`, a Hugging Face name, a folder, or `STUDY:N` for that trial's pretraining."""
    architecture: Literal["bert", "nezha"] = "bert"
    """From scratch: absolute (`bert`) or relative (`nezha`) positions."""
    layers: Annotated[int, Field(ge=1, le=96)] | None = 2
    """Transformer layers. A pretrained base keeps its first ones."""
    hidden: Annotated[int, Field(ge=8, le=8192, multiple_of=2)] = 128
    """From scratch: the hidden size."""
    heads: Count | None = None
    """From scratch: attention heads. By default, one for each 32 of `hidden`."""
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.1
    """Dropout on hidden states and attention."""
    shared_mark: bool = True
    """Tell the model which tokens are also on the pair's other side."""
    embeddings: Literal["frequency", "random"] | None = None
    """How ids take over a pretrained embedding table. By default, `frequency`."""
    counts: PathName | None = None
    """For `frequency`: the base's token counts, as a JSON object or `token count` lines."""
    corpus: PathName | None = None
    """For `frequency`: a text file in which to count the base's tokens."""

    @property
    def head_count(self) -> int:
        most = max(1, self.hidden // 32)
        return self.heads or next(n for n in range(most, 0, -1) if self.hidden % (2 * n) == 0)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.hidden % (2 * self.head_count):
            raise ValueError(f"hidden = {self.hidden} does not split into {self.heads} heads of an even size")
        if self.counts and self.corpus:
            raise ValueError("counts and corpus each rank the base's tokens; keep one")
        return self


class Stage(Settings):
    """What the training loop needs in either stage."""

    epochs: Annotated[Epochs, Field(gt=0)] = 3
    """Passes over the training rows. A fraction ends the last one early."""
    batch_size: Count = 64
    """Pairs a step."""
    accumulate: Count = 1
    """Take each batch in this many passes, to need less memory for the same gradient."""
    lr: Positive = 1e-3
    """AdamW's peak learning rate. From scratch, the default falls in proportion as `model.hidden` passes 128."""
    warmup: Share = 0.1
    """The share of the steps over which the rate rises."""
    schedule: Literal["linear", "constant"] = "linear"
    """After the warm-up, fall to zero or hold."""
    weight_decay: Annotated[float, Field(ge=0)] = 0.01
    """AdamW's decay, on matrices only."""
    clip: Positive = 1.0
    """The largest gradient norm."""
    masking: Literal["token", "ngram"] = "token"
    """Mask single tokens, or 1/2/3-grams at 0.7/0.2/0.1."""
    mask_rate: Annotated[float, Field(gt=0, lt=1)] = 0.15
    """The share of the tokens to mask."""


class Pretrain(Stage):
    """The study file's `[pretrain]` table."""

    epochs: Annotated[Epochs, Field(ge=0)] = 10
    """Passes of MLM over every pair, test pairs included. 0 skips the stage."""
    batch_size: Count = 128
    """Pairs a step."""
    lr: Positive = 3e-3
    """AdamW's peak learning rate. Its default falls with `model.hidden`, as fine-tuning's does."""
    mask_rate: Annotated[float, Field(gt=0, lt=1)] = 0.3
    """The share of the tokens to mask."""


class Finetune(Stage):
    """The study file's `[finetune]` table."""

    objective: Literal["classify", "joint"] = "classify"
    """A head on the pair or, for a binary task, MLM with a no/yes token at `[CLS]` in one stage."""
    pooling: Literal["cls", "mean", "difference"] = "cls"
    """What the classifier reads: `[CLS]`, the tokens' mean, or that mean and the unshared tokens' sum."""
    frozen: Annotated[int, Field(ge=0)] = 0
    """Leave this many of the lowest layers, and the embeddings, as they are. It saves most of their time."""


class Trees(Settings):
    """The study file's `[trees]` table, which adds that reference."""

    encoder: PathName | None = None
    """A sentence encoder, as a Hugging Face name or a folder, whose similarities become features."""
    graph: bool = True
    """Use each sentence's count and shared partners, unless train and test differ in them."""
    rows: Count = 50_000
    """The most training rows for the trees, and then for the lexical reference too; beyond that, a random sample."""


class Search(Settings):
    """The study file's `[search]` table."""

    trials: Count = 20
    """The study's total, across restarts."""
    pruning: bool = True
    """Stop a trial between folds when it trails the others on those folds."""
    screening: bool = False
    """Run every trial but the first on one fold, and only the leaders on more."""
    blend: bool = False
    """End a run with a blend, where cross-fitting favours it over the best trial."""
    seeds: Annotated[int, Field(ge=1, le=100)] = 1
    """Train each recipe under this many seeds."""
    metric: MetricName | None = None
    """What the contest scores. By default, `auc`, `accuracy` or `pearson`, [by the task](tasks.md)."""
    minutes: Positive | None = None
    """A time budget for each run."""
    keep: Annotated[int, Field(ge=0)] = 3
    """Keep the weights of this many best trials, besides pinned and submitted ones."""
