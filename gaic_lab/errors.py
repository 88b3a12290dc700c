"""The failures that gaic-lab explains in one message instead of a traceback."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from gaic_lab.runtime.errors import InputError as InputError
from gaic_lab.runtime.errors import first_line as first_line


class RunError(Exception):
    """Work could not go on, for a reason that the message gives. The command exits with status 1."""


class DivergedError(RunError):
    """Training reached a loss or a prediction that is not finite."""


def suggest(word: str, known: Iterable[str]) -> str:
    """The end of an 'unknown name' message: the nearest known name, or else all of them."""
    names = list(known)
    nearest = difflib.get_close_matches(word.lower(), names, n=1)
    if nearest:
        return f"did you mean {nearest[0]!r}?"
    return f"choose from {', '.join(names)}" if names else "there are none"


@contextmanager
def faults_in(place: object) -> Iterator[None]:
    """Put the name of a file, or of another place, before the message of any InputError."""
    try:
        yield
    except InputError as error:
        is_named = str(error).startswith((f"{place}, ", f"{place}: "))
        raise InputError(str(error) if is_named else f"{place}: {error}") from None
