"""The files under `db/artifacts`, each named by a content key, written whole, and never a pickle."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from gaic_lab.arrays import Outputs
from gaic_lab.data.dataset import Dataset
from gaic_lab.data.result import Result
from gaic_lab.data.split import RowDetails, Split
from gaic_lab.data.submission_format import SubmissionFormat
from gaic_lab.data.texts import Texts
from gaic_lab.errors import RunError
from gaic_lab.files import written_whole
from gaic_lab.runtime.corpus import Corpus
from gaic_lab.runtime.vocabulary import Vocabulary
from gaic_lab.tasks.choice import restore_task

FORMATS = {
    "results": ".npz",
    "data": ".npz",
    "forms": ".npz",
    "corpora": ".npz",
    "weights": ".safetensors",
    "checkpoints": ".safetensors",
    "progress": ".json",
    "stops": ".stop",
    "graphs": ".json",
    "locks": ".lock",
}


class LostArtifactError(RunError):
    """An artifact is missing or damaged."""


class Artifacts:
    """Reads and writes the artifacts in one folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def path(self, kind: str, key: str) -> Path:
        return self.folder / kind / f"{key}{FORMATS[kind]}"

    def weights_path(self, key: str) -> Path:
        return self.path("weights", key)

    def is_whole(self, kind: str, key: str) -> bool:
        """Whether the artifact is there and undamaged, by an archive's checksums or the size that weights declare.

        The kind `test` asks for a result that has its test rows.
        """
        if kind == "weights":
            from safetensors import SafetensorError, safe_open

            try:
                with safe_open(self.path(kind, key), "np"):
                    return True
            except (OSError, SafetensorError):
                return False
        try:
            with self._open("results" if kind == "test" else kind, key) as file:
                return (kind != "test" or "test" in file) and file.zip.testzip() is None
        except LostArtifactError:
            return False

    def save_result(self, key: str, result: Result) -> None:
        facts = {"losses": result.losses, "report": result.report, "seconds": result.seconds}
        test = {"test": result.test} if result.has_test else {}
        self._save("results", key, facts, earlier=result.epochs[:-1], valid=result.valid, **test)

    def result(self, key: str) -> Result:
        with self._open("results", key) as file:
            epochs = np.concatenate([file["earlier"], file["valid"][None]])
            return Result(epochs, file.get("test", epochs[0, :0]), **_facts(file), has_test="test" in file)

    def scores(self, key: str, rows: str) -> Outputs:
        """Just the `valid` or the `test` outputs of a result."""
        with self._open("results", key) as file:
            return file[rows]

    def save_dataset(self, dataset: Dataset) -> None:
        texts, split = dataset.texts, dataset.split
        facts = {"sentences": texts.sentences, "train_rows": texts.train_rows, "test_rows": texts.test_rows}
        arrays = {"pairs": texts.pairs, "labels": split.labels, "folds": split.folds, "groups": split.groups}
        task = np.frombuffer(json.dumps(split.task.record()).encode(), dtype=np.uint8)
        arrays |= {"task": task, **split.details.given}
        self._save("data", dataset.key, facts, between_clusters=split.between_clusters, **arrays)

    def texts(self, key: str) -> Texts:
        with self._open("data", key) as file:
            return Texts(pairs=file["pairs"], **_facts(file))

    def split(self, key: str) -> Split:
        with self._open("data", key) as file:
            task = restore_task(json.loads(file["task"].tobytes()) if "task" in file else {})
            details, between = RowDetails(*map(file.get, RowDetails._fields)), bool(file.get("between_clusters"))
            return Split(file["labels"], file["folds"], file["groups"], between, task, details)

    def save_format(self, layout: SubmissionFormat) -> None:
        self._save("forms", layout.key, layout.facts, order=layout.order)

    def submission_format(self, key: str) -> SubmissionFormat:
        with self._open("forms", key) as file:
            return SubmissionFormat.restore(_facts(file), file["order"])

    def save_corpus(self, key: str, corpus: Corpus) -> None:
        facts = {name: getattr(corpus, name) for name in ("train_rows", "test_rows", "max_length")}
        arrays = {"tokens": corpus.tokens, "lengths": corpus.lengths, "pairs": corpus.pairs}
        self._save("corpora", key, facts | {"vocabulary": asdict(corpus.vocabulary)}, **arrays)

    def corpus(self, key: str) -> Corpus:
        with self._open("corpora", key) as file:
            facts = _facts(file)
            return Corpus(
                Vocabulary(**facts.pop("vocabulary")), file["tokens"], file["lengths"], file["pairs"], **facts
            )

    def _save(self, kind: str, key: str, facts: dict[str, Any], **arrays: Any) -> None:
        encoded = np.frombuffer(json.dumps(facts, ensure_ascii=False).encode(), dtype=np.uint8)
        with written_whole(self.path(kind, key)) as scratch, scratch.open("wb") as file:
            np.savez(file, facts=encoded, **arrays)

    @contextmanager
    def _open(self, kind: str, key: str) -> Iterator[Any]:
        path = self.path(kind, key)
        try:
            with path.open("rb") as raw, np.load(raw, allow_pickle=False) as file:
                yield file
        except (OSError, ValueError, EOFError, KeyError, BadZipFile):
            raise LostArtifactError(f"{path} is missing or damaged; `gaic-lab study run` makes it again") from None


def _facts(file: Any) -> dict[str, Any]:
    return json.loads(file["facts"].tobytes())
