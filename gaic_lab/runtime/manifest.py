"""`model.json`, which says what a shipped folder holds and how its parts make an answer."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from .errors import InputError, first_line
from .link import Link
from .mix import Mix, Stacker
from .vocabulary import Vocabulary

FORMAT = 1
MANIFEST = "model.json"


@dataclass(frozen=True)
class Reading:
    """How some of the models turn text into tokens."""

    vocabulary: Vocabulary
    tokenizer: str | None
    """The file of a pretrained tokenizer. Without one, the vocabulary holds the words."""
    max_length: int


@dataclass(frozen=True)
class Member:
    """One trial. Its prediction is the mean of its models'."""

    trial: str
    reading: int
    """Its place among the folder's readings."""
    views: list[list[int]]
    """The forms of a pair whose outputs are averaged, as the sides that each takes: `[1, 0]` is the mirror image."""
    models: list[str]
    """Its ONNX files."""
    is_wide: bool
    """Whether its layers are large enough for several threads to share the work on one pair."""


@dataclass(frozen=True)
class Manifest:
    """All that a shipped folder knows, but for its weights and its tokenizers."""

    readings: list[Reading]
    members: list[Member]
    mix: Mix
    link: Link
    labels: list[str]
    """Each class's label, as the train file spells it."""
    wants_labels: bool
    """Whether the contest's metric scores labels, and not the predictions themselves."""
    threshold: float | None
    id_pattern: str | None
    """The regular expression that every text must match, where the models know anonymous ids only."""
    train: dict[str, Any]
    """Facts about the train file, by which `gaic-lab predict` reads other files."""

    @property
    def max_length(self) -> int:
        """The tokens of a pair that every model reads. A longer pair loses the end of its longer text first."""
        return min(reading.max_length for reading in self.readings)

    def save(self, folder: Path) -> None:
        facts = {"format": FORMAT, **asdict(self)}
        text = json.dumps(facts, ensure_ascii=False, indent=1, default=lambda numbers: numbers.tolist())
        (folder / MANIFEST).write_text(text + "\n", encoding="utf-8")

    @classmethod
    def load(cls, folder: Path) -> Self:
        path = folder / MANIFEST
        if not path.is_file():
            raise InputError(f"{folder}: not a folder that `gaic-lab ship` wrote, since it has no {MANIFEST}")
        try:
            facts = json.loads(path.read_bytes())
            if (version := facts.pop("format")) > FORMAT:
                raise InputError(f"{folder} was shipped by a newer gaic-lab (format {version}); upgrade this one")
            parts = {
                "readings": [
                    Reading(**own | {"vocabulary": Vocabulary(**own["vocabulary"])}) for own in facts["readings"]
                ],
                "members": [Member(**own) for own in facts["members"]],
                "mix": _mix(**facts["mix"]),
                "link": Link(**facts["link"]),
            }
            return cls(**facts | parts)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise damaged(path, error) from None


def damaged(path: Path, error: Exception) -> InputError:
    return InputError(f"{path} is missing or damaged ({first_line(error)}); copy the whole folder again")


def _mix(weights: list[float], stacker: dict[str, Any] | None, scales: list[list[float]] | None) -> Mix:
    arrays: dict[str, Any] = {name: np.array(values) for name, values in (stacker or {}).items()}
    return Mix(np.array(weights), Stacker(**arrays) if stacker else None, [np.array(own) for own in scales or ()])
