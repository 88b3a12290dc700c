"""Versions of the code and the files that a trial ran with. It needs no torch, so listings can tell them apart."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from gaic_lab.tricks import TRICKS

CORE_VERSION = 1
"""The version of training. Raise it when the same job comes to compute something else, rounding and dropout aside."""

Version = dict[str, str]
"""The version of each part that a trial depends on: `core`, `tricks.NAME`, `base NAME` and its handling."""
CORE = "core"
GUARD = "leak guard"
"""A part that is `off` in trials of release 0.1.0, and `on` where it keeps rows from training that they trained on."""
DATA = "test, extra or unlabelled pairs or the weights"
"""A part that trials on the same folds may differ in: whatever trains, or is predicted, besides the labels."""
AS_GIVEN = "as-given"
"""The handling of a base that is used as a plain BERT is."""
UNRECORDED = "unrecorded"
"""The version of a user's trick or a base that release 0.1.0 ran, and that had changed or gone by the upgrade."""


def trick_part(name: str) -> str:
    return f"tricks.{name}"


def base_part(*files: str | None) -> str:
    """The part for a `model.base`, with any `model.counts` and `model.corpus`."""
    return " ".join(["base", *filter(None, files)])


def handling_part(base: str) -> str:
    """The part for how a base's tokenizer and heads are used."""
    return f"handling of {base}"


def released_version() -> Version:
    """The versions of the parts that come with gaic-lab."""
    return {CORE: str(CORE_VERSION)} | {trick_part(name): str(trick.version) for name, trick in TRICKS.items()}


def is_released(part: str) -> bool:
    """Whether the part's version is gaic-lab's to change, and not the user's."""
    return part == GUARD or part.startswith(handling_part("")) or part in released_version()


def differing_parts(versions: Iterable[Mapping[str, str]]) -> list[str]:
    """The parts that have more than one version among the trials that use them."""
    seen = {entry for version in versions for entry in version.items()}
    return sorted(part for part, count in Counter(part for part, _ in seen).items() if count > 1)


def can_repeat(version: Mapping[str, str], released: Version) -> bool:
    """Whether the `released` code is all that a trial ran with, so that its models can be trained again."""
    return all(own != UNRECORDED and released.get(part, own) == own for part, own in version.items())


def version_label(part: str, version: str) -> str:
    """A short name for one version of a part, such as `core@2` or `mine@3fa2c1`."""
    name = {GUARD: "guard", DATA: "data"}.get(part) or part.partition(" ")[0].removeprefix("tricks.")
    return f"{name}@{version[:6] if len(version) > len(UNRECORDED) else version}"


def describe_parts(parts: Iterable[str]) -> str:
    """The parts in words, such as `the training code and the trick mine`."""
    words = ("training code" if part == CORE else part.replace("tricks.", "trick ", 1) for part in parts)
    return " and ".join(f"the {name}" for name in words)


def unrecorded_caution(versions: Sequence[Mapping[str, str]]) -> list[str]:
    """A caution if several of the trials may have run different versions of a part without recording them."""
    unknown = Counter(part for version in versions for part, own in version.items() if own == UNRECORDED)
    parts = describe_parts(sorted(part for part, count in unknown.items() if count > 1))
    return [f"Release 0.1.0 did not record the version of {parts}, so it may differ between trials."] if parts else []
