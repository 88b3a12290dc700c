"""Reading a file within the size limit, and writing any file or folder whole."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase, BytesIO
from json import detect_encoding
from os import fsync
from pathlib import Path
from tempfile import TemporaryDirectory

from gaic_lab.errors import InputError

MAX_FILE_BYTES = 2 * 1024**3
_BLOCK_BYTES = 2**24


def check_size(path: Path, size: int, how: str = "") -> None:
    """Refuse a file of which `size` bytes have been seen, if those are too many."""
    if size > MAX_FILE_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_FILE_BYTES // 1024**3} GiB{how}")


def read_limited(path: Path, stream: BufferedIOBase, how: str = "") -> bytes:
    """All of a stream that comes from the file at `path`. Reading stops as soon as it passes the limit."""
    content = BytesIO()
    while block := stream.read(min(_BLOCK_BYTES, MAX_FILE_BYTES + 1)):
        content.write(block)
        check_size(path, content.tell(), how)
    return content.getvalue()


def read_bytes(path: Path) -> bytes:
    try:
        check_size(path, path.stat().st_size)
        with path.open("rb") as file:
            return read_limited(path, file)
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', error)}") from None


def encodings(start: bytes, given: str | None) -> list[str]:
    """The encodings to read a file in, in order, given its first bytes: UTF-8 or UTF-16, then any that is `given`."""
    return [detect_encoding(start), *filter(None, [given])]


def without_marks(text: str) -> str:
    """The text without byte-order marks. Files that were joined end to end have one at the start of each."""
    return text.replace("\n\ufeff", "\n").lstrip("\ufeff")


def decode(path: Path, raw: bytes, encoding: str | None = None, advice: str = "save it as UTF-8") -> tuple[str, str]:
    """A file's text, with `\\n` line ends and no byte-order marks, and the encoding that it was in.

    It is UTF-8 or UTF-16, or else in `encoding`. `advice` ends the message that refuses text in any other.
    """
    for name in encodings(raw, encoding):
        try:
            text = raw.decode(name)
        except UnicodeDecodeError as error:
            line = len(f"{error.object[: error.start].decode(error.encoding, 'replace')}.".splitlines())
            fault = f"{path}, line {line}: not text in {encoding or 'UTF-8 or UTF-16'}; {advice}"
            continue
        if "\0" not in text:
            return without_marks(text.replace("\r\n", "\n").replace("\r", "\n")), name.removesuffix("-sig")
        fault = f"{path}: not text"
    raise InputError(fault)


def read_text(path: Path) -> str:
    """The text of a file in UTF-8 or UTF-16."""
    return decode(path, read_bytes(path))[0]


def check_file_place(path: Path) -> None:
    """Refuse to write over a folder or a device, or under a file."""
    if (path.exists() and not path.is_file()) or any(parent.is_file() for parent in path.resolve().parents):
        raise InputError(f"{path}: not a place for a file")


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


@contextmanager
def filled_whole(folder: Path) -> Iterator[Path]:
    """Yield an empty scratch folder whose contents replace those of `folder` once the block succeeds."""
    nearest = next(path for path in folder.resolve().parents if path.exists())
    with TemporaryDirectory(prefix=f".{folder.resolve().name}.", dir=nearest) as name:
        new, old = Path(name, "new"), Path(name, "old")
        new.mkdir()
        yield new
        (probe := Path(name, "mode")).touch()
        for file in filter(Path.is_file, new.rglob("*")):
            shutil.copymode(probe, file)  # safetensors and onnx make their files private.
        old.mkdir()
        folder.mkdir(parents=True, exist_ok=True)
        for source, target in ((folder, old), (new, folder)):
            for path in list(source.iterdir()):
                shutil.move(path, target)


def write_text(path: Path, text: str, encoding: str = "utf-8") -> None:
    with written_whole(path) as scratch:
        scratch.write_text(text, encoding=encoding, newline="")
