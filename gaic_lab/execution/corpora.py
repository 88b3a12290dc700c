"""Tokenised pairs for the workers, made only when a job is about to read them."""

from collections.abc import Callable

from gaic_lab.runtime.corpus import Corpus
from gaic_lab.store.artifacts import Artifacts


class Corpora:
    """The corpora that planned jobs name, each with the way to make it."""

    def __init__(self, artifacts: Artifacts) -> None:
        self._artifacts = artifacts
        self._makers: dict[str, Callable[[], Corpus]] = {}

    def define(self, key: str, make: Callable[[], Corpus]) -> str:
        """Note how to make a corpus, and return its key."""
        self._makers[key] = make
        return key

    def provide(self, key: str) -> None:
        """See that the workers will find the corpus among the artifacts."""
        if not self._artifacts.is_whole("corpora", key):
            self._artifacts.save_corpus(key, self._makers[key]())

    def __getitem__(self, key: str) -> Corpus:
        self.provide(key)
        return self._artifacts.corpus(key)
