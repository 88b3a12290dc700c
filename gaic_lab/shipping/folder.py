"""A shipped folder's files. Its format is described in docs/shipping.md."""

import hashlib
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import numpy as np

from gaic_lab import runtime
from gaic_lab.data.texts import Texts, intern
from gaic_lab.errors import InputError, RunError
from gaic_lab.inference.loaded_model import LoadedModel
from gaic_lab.inference.stored_model import ModelDescription
from gaic_lab.model.device import Device
from gaic_lab.runtime.corpus import Corpus
from gaic_lab.runtime.manifest import Manifest, Member, Reading
from gaic_lab.runtime.mix import Mix
from gaic_lab.runtime.predictor import Pair, Predictor
from gaic_lab.runtime.reader import rectangles
from gaic_lab.shipping.forward import as_graph
from gaic_lab.shipping.graph import weights_file
from gaic_lab.shipping.int8 import to_int8

TOLERANCE = 1e-3
"""The most by which a shipped model's predictions may differ from torch's, as a share of their range."""
CHECKSUMS = "SHA256SUMS"
_WIDE = 256
_PROBE_PAIRS = 8
_SAMPLE_TOKENS = 2048
"""The tokens whose activations show how best to round a model to int8."""


class FolderWriter:
    """Fills an empty folder. Each model is checked against torch, on some of the `sample` and on awkward pairs."""

    def __init__(self, folder: Path, blank: Manifest, sample: list[Pair], *, int8: bool) -> None:
        """`blank` is the folder's manifest, but for its readings and its members."""
        self.folder, self._blank, self._sample, self._int8 = folder, blank, sample, int8
        self._readings: dict[tuple[str, int], Reading] = {}
        (folder / "models").mkdir()

    def manifest(self, members: list[Member], *, as_trained: bool = False) -> Manifest:
        """The manifest of these members. With `as_trained`, pairs are cut where they were cut in training."""
        readings = self._readings.items()
        cut = [replace(own, max_length=length) if as_trained else own for (_, length), own in readings]
        return replace(self._blank, readings=cut, members=members)

    def add(self, trial: str, models: Mapping[str, Path]) -> Member:
        """Write a trial's stored models, which are given by the names that their files get."""
        member = None
        for name, path in models.items():
            (loaded := LoadedModel(path, Device())).restore_words()
            description, is_wide = loaded.description, loaded.model.encoder.hidden >= _WIDE
            member = Member(trial, self._reading(description), list(map(list, description.views)), [name], is_wide)
            (graph := as_graph(loaded.model, description.vocabulary)).save(self.folder / name)
            self._check(loaded, member)
            if self._int8:
                corpus = _tokenised(description, self._sample)
                corpus = replace(corpus, max_length=min(description.trained_length, _SAMPLE_TOKENS // 4))
                enough = np.cumsum(corpus.pair_lengths(corpus.pairs)) <= _SAMPLE_TOKENS
                self.remove(member)
                to_int8(graph, rectangles(corpus, corpus.pairs[enough]), self.folder)
                graph.save(self.folder / name)
        assert member is not None
        return replace(member, models=list(models))

    def remove(self, member: Member) -> None:
        for name in member.models:
            (self.folder / name).unlink(missing_ok=True)
            weights_file(self.folder / name).unlink(missing_ok=True)

    def _reading(self, description: ModelDescription) -> int:
        if (key := (description.reading_key, description.trained_length)) not in self._readings:
            vocabulary, name = description.vocabulary, None
            if description.tokenizer:
                name = f"tokenizer-{len(self._readings)}.json"
                _save_tokenizer(description, self.folder / name)
            # A word too rare for a vector of its own is read as any unseen one is, so it need not leave the workspace.
            vocabulary = replace(vocabulary, words=vocabulary.words[: vocabulary.size])
            self._readings[key] = Reading(vocabulary, name, description.max_length)
        return list(self._readings).index(key)

    def _check(self, loaded: LoadedModel, member: Member) -> None:
        probe, link = self._sample[:_PROBE_PAIRS], self._blank.link
        a, b = max(probe, key=lambda pair: len(pair[0]))
        too_long = " ".join([a] * (1 + loaded.description.max_length // max(1, len(a.split()))))
        pairs = [*probe, ("", ""), (f"{a} [SEP] 987654321 ℵ", f"987654321 {b}"), (too_long, b)]
        corpus = _tokenised(loaded.description, pairs)
        alone = replace(self.manifest([member]), mix=Mix(np.ones(1)))
        shipped = Predictor(self.folder, manifest=alone).score(pairs).predictions
        gap = np.abs(shipped - link(loaded.outputs(corpus, corpus.pairs))).max()
        if not gap <= TOLERANCE * (link.high - link.low):
            raise RunError(f"trial {member.trial} was not shipped: as ONNX, its predictions differ by {gap:.2g}")

    def finish(self, members: list[Member]) -> None:
        """Write what it takes to predict with these members: the manifest, the code and its requirements."""
        manifest = self.manifest(members)
        manifest.save(self.folder)
        (code := self.folder / "gaic_runtime").mkdir()
        for file in Path(runtime.__file__).parent.glob("*.py"):
            shutil.copyfile(file, code / file.name)
        shutil.copyfile(Path(__file__).parent / "templates" / "predict.txt", self.folder / "predict.py")
        packages = ["numpy", "onnxruntime", *["tokenizers"] * any(own.tokenizer for own in manifest.readings)]
        (self.folder / "requirements.txt").write_text("".join(f"{name}=={version(name)}\n" for name in packages))


def _tokenised(description: ModelDescription, pairs: list[Pair]) -> Corpus:
    sentences, numbers = intern(text for pair in pairs for text in pair)
    return description.tokenise(Texts(sentences, numbers.reshape(-1, 2), 0, len(pairs)))


def _save_tokenizer(description: ModelDescription, path: Path) -> None:
    from tokenizers import Tokenizer

    assert description.tokenizer is not None
    loaded = description.tokenizer.load(description.vocabulary.lowercase)
    if not hasattr(loaded, "backend_tokenizer"):
        raise InputError(f"its tokenizer, {type(loaded).__name__}, runs only under transformers")
    tokenizer = Tokenizer.from_str(loaded.backend_tokenizer.to_str())
    tokenizer.no_truncation()
    tokenizer.no_padding()
    tokenizer.save(str(path), pretty=False)


def files_of(folder: Path) -> Iterator[Path]:
    """The folder's files, but for its checksums and for what Python has compiled."""
    found = sorted(path for path in folder.rglob("*") if not path.is_dir() and "__pycache__" not in path.parent.name)
    return (path for path in found if path != folder / CHECKSUMS)


def checksums(folder: Path) -> str:
    """The folder's files with their digests, as `sha256sum -c` reads them."""

    def line(path: Path) -> str:
        with path.open("rb") as file:
            return f"{hashlib.file_digest(file, 'sha256').hexdigest()}  {path.relative_to(folder).as_posix()}\n"

    return "".join(map(line, files_of(folder)))


def check_place(folder: Path) -> None:
    """Refuse a place that holds anything but a shipped folder that nobody has changed."""
    if any(parent.is_file() for parent in folder.resolve().parents):
        raise InputError(f"{folder}: not a place for a folder")
    if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
        return
    if not (folder / CHECKSUMS).is_file() or not (folder / "gaic_runtime").is_dir():
        raise InputError(f"{folder} exists, and gaic-lab did not ship it; name a new or empty folder")
    if (folder / CHECKSUMS).read_bytes() != checksums(folder).encode():
        raise InputError(f"{folder} has been changed since gaic-lab shipped it; name a new or empty folder")
