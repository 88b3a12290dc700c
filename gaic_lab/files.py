"""Reading a text file and writing any file whole."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from json import detect_encoding
from os import fsync
from pathlib import Path

from gaic_lab.errors import InputError

MAX_FILE_BYTES = 2 * 1024**3


def read_text(path: Path, encoding: str | None = None, advice: str = "save it as UTF-8") -> str:
    """The file's text, with `\\n` line ends and no byte-order marks.

    It is UTF-8 or UTF-16, or else in `encoding`. `advice` ends the message that refuses any other file.
    """
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path}: larger than the limit of {MAX_FILE_BYTES // 1024**3} GiB")
        raw = path.read_bytes()
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', error)}") from None
    for name in filter(None, (detect_encoding(raw), encoding)):
        try:
            text = raw.decode(name)
        except UnicodeDecodeError as error:
            line = len(f"{error.object[: error.start].decode(error.encoding, 'replace')}.".splitlines())
            fault = f"{path}, line {line}: not text in {encoding or 'UTF-8 or UTF-16'}"
            continue
        if "\0" not in text:  # Files that were joined end to end have a mark at the start of each.
            return text.replace("\r\n", "\n").replace("\r", "\n").replace("\n\ufeff", "\n").lstrip("\ufeff")
        fault = f"{path}: not text"
    raise InputError(f"{fault}; {advice}")


@contextmanager
def written_whole(path: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` once the block succeeds, so that no reader sees half a file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.part")
    try:
        yield scratch
        with scratch.open("rb+") as file:
            fsync(file.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str, encoding: str = "utf-8") -> None:
    with written_whole(path) as scratch:
        scratch.write_text(text, encoding=encoding, newline="")
