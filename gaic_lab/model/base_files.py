"""The files of a pretrained checkpoint: where they are, and which of them a model depends on. It needs no torch."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from gaic_lab.errors import InputError, first_line
from gaic_lab.hashing import digest

CONFIG_FILES = ("config.json", "bert_config.json")
_VOCABULARY_FILES = (
    *("tokenizer.json", "vocab.txt", "vocab.json", "dict.txt", "spiece.model", "spm.model", "spm_char.model"),
    *("sentencepiece.model", "sentencepiece.bpe.model", "tokenizer.model"),
)
_TOKENIZER_FILES = (
    *_VOCABULARY_FILES,
    *("tokenizer_config.json", "special_tokens_map.json", "added_tokens.json", "merges.txt"),
)
# By preference: for each format, the single file or else its shards.
_WEIGHT_FILES = (
    ("model.safetensors", "model-*-of-*.safetensors"),
    ("pytorch_model.bin", "pytorch_model-*-of-*.bin"),
)


@dataclass(frozen=True)
class BaseFiles:
    """A checkpoint in a folder or on the Hugging Face hub, with the files that rank its tokens."""

    name: str
    """A folder's full path, or a Hugging Face name."""
    counts: Path | None = None
    corpus: Path | None = None
    revision: str | None = None
    """The hub's commit. By default, that of the copy in the cache, or else the latest."""

    @classmethod
    def locate(cls, study_folder: Path, base: str, counts: str | None = None, corpus: str | None = None) -> Self:
        """Find the files that a study's `model.base`, `model.counts` and `model.corpus` name."""

        def beside(name: str | None) -> Path | None:
            if name and not (study_folder / name).is_file():
                raise InputError(f"{study_folder / name}: no such file, for model.counts or model.corpus")
            return (study_folder / name).resolve() if name else None

        local = study_folder / base
        return cls(str(local.resolve()) if local.is_dir() else base, beside(counts), beside(corpus))

    def __reduce__(self) -> tuple[Any, ...]:
        # A worker on another machine has its own download cache, so what was looked up here stays here.
        return type(self), (self.name, self.counts, self.corpus, self.revision)

    @property
    def is_local(self) -> bool:
        return Path(self.name).is_absolute()

    @property
    def is_here(self) -> bool:
        """Whether it can be read without a download."""
        with suppress(InputError):
            return bool(self.find_folder(offline=True))
        return False

    def find_folder(self, *, offline: bool) -> Path:
        """The checkpoint's own folder, or its copy in the hub's cache. Unless `offline`, that copy is downloaded."""
        if self.is_local and Path(self.name).is_dir():
            return Path(self.name)
        from huggingface_hub import snapshot_download

        fault = "it has no weights"
        for whole, shards in _WEIGHT_FILES:
            wanted = [*CONFIG_FILES, *_TOKENIZER_FILES, whole, shards, f"{whole}.index.json"]
            try:
                folder = Path(
                    snapshot_download(
                        self.name, revision=self.revision, allow_patterns=wanted, local_files_only=offline
                    )
                )
            except Exception as error:  # The hub's client raises its own errors and those of its HTTP library.
                fault = first_line(error)
                break
            if (folder / whole).exists() or any(folder.glob(shards)):
                return folder
        raise InputError(f"model.base = {self.name!r} is neither a folder nor a model that can be downloaded: {fault}")

    @cached_property
    def folder(self) -> Path:
        try:  # A copy in the cache is used as it is, so a study's revision stays put.
            folder = self.find_folder(offline=True)
        except InputError:
            return self.find_folder(offline=False)
        if not any((folder / name).exists() for name in _VOCABULARY_FILES):
            with suppress(InputError):  # Another program may have fetched the weights alone.
                return replace(self, revision=folder.name).find_folder(offline=False)
        return folder

    @cached_property
    def weight_files(self) -> list[Path]:
        for patterns in _WEIGHT_FILES:
            for pattern in patterns:
                if files := sorted(self.folder.glob(pattern)):
                    return files
        raise InputError(f"{self.folder}: no model.safetensors or pytorch_model.bin")

    @cached_property
    def text_files(self) -> list[Path]:
        """The files that hold the configuration and the tokenizer."""
        return sorted(filter(Path.is_file, (self.folder / name for name in (*CONFIG_FILES, *_TOKENIZER_FILES))))

    @cached_property
    def key(self) -> str:
        """A digest of the contents of the files that are read, and of no other file in the folder."""
        return digest(self.weight_files, self.text_files, self.counts, self.corpus)
