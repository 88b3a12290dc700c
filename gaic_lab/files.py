"""Reading a text file and writing any file whole."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from os import fsync
from pathlib import Path

from gaic_lab.errors import InputError

MAX_FILE_BYTES = 2 * 1024**3
_ENCODINGS = ["utf_8", "utf_16", "gb18030", "cp1252"]


def read_text(path: Path, encoding: str | None = None) -> str:
    """The file's text, with `\\n` line ends and no byte-order mark."""
    from charset_normalizer import from_bytes

    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path}: larger than the limit of {MAX_FILE_BYTES // 1024**3} GiB")
        raw = path.read_bytes()
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', error)}") from None
    matches = from_bytes(raw, cp_isolation=[encoding] if encoding else _ENCODINGS, threshold=10)
    # They come best first, but by how natural the text looks, which can rank mojibake above valid UTF-8.
    match = min(matches, key=lambda each: "utf_8" not in each.could_be_from_charset, default=None)
    if match is None or "\0" in (text := str(match)):
        expected = encoding or "UTF-8, UTF-16, GB18030 or cp1252"
        raise InputError(f"{path}: not text in {expected}; save it as UTF-8 CSV, or set data.encoding")
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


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
