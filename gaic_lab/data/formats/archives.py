"""gzip and zip, around a table of any form."""

import gzip
import io
import zlib
from pathlib import Path, PurePosixPath
from typing import Any
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from gaic_lab.data.formats.xlsx import is_workbook
from gaic_lab.errors import InputError
from gaic_lab.files import read_limited

ZIP_START = b"PK\x03\x04"
DAMAGE = (OSError, EOFError, BadZipFile, zlib.error, RuntimeError, ValueError)
_GZIP_START = b"\x1f\x8b"
_MOST_LAYERS = 3


def unpack(path: Path, raw: bytes) -> tuple[bytes, str]:
    """The contents and the name of the file inside any archives."""
    try:
        inner, name = inside(path, outer := io.BytesIO(raw))
        return raw if inner is outer else read_limited(path, inner, " once unpacked"), name
    except DAMAGE as error:
        raise InputError(f"{path}: the archive cannot be unpacked: {error}") from None


def inside(path: Path, stream: Any) -> tuple[Any, str]:
    """The file inside any archives, open at its start, and its name. Reading it may raise any of `DAMAGE`."""
    name = path.name
    for _ in range(_MOST_LAYERS):
        start = stream.read(len(ZIP_START))
        archive = ZipFile(stream) if start == ZIP_START else None
        stream.seek(0)
        if start.startswith(_GZIP_START):
            stream, name = gzip.GzipFile(fileobj=stream), name[: -len(".gz")] if name.lower().endswith(".gz") else name
        elif archive and not is_workbook(archive):
            stream = archive.open(name := _only_member(path, archive))
        else:
            return stream, name
    raise InputError(f"{path}: archives within archives; unpack it")


def _only_member(path: Path, archive: ZipFile) -> str:
    files = [name for name in archive.namelist() if not name.endswith("/")]
    names = [name for name in files if not PurePosixPath(name).name.startswith(".")]  # macOS adds hidden ones.
    if len(names) != 1:
        listed = ", ".join(names[:5]) + (" …" if len(names) > 5 else "")
        raise InputError(f"{path}: the archive holds {len(names)} files ({listed}); unpack it, and name one")
    return names[0]


def zipped(name: str, content: bytes) -> bytes:
    with ZipFile(packed := io.BytesIO(), "w", ZIP_DEFLATED) as archive:
        archive.writestr(name, content)
    return packed.getvalue()


def gzipped(content: bytes) -> bytes:
    return gzip.compress(content, mtime=0)
