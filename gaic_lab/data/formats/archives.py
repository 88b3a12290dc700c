"""gzip and zip, around a table of any form."""

import gzip
import io
import zlib
from pathlib import Path, PurePosixPath
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from gaic_lab.data.formats.xlsx import is_workbook
from gaic_lab.errors import InputError
from gaic_lab.files import read_limited

ZIP_START = b"PK\x03\x04"
_GZIP_START = b"\x1f\x8b"
_MOST_LAYERS = 3


def unpack(path: Path, raw: bytes) -> tuple[bytes, str]:
    """The contents and the name of the file inside any archives."""
    name = path.name
    try:
        for _ in range(_MOST_LAYERS):
            if raw.startswith(_GZIP_START):
                raw = read_limited(path, gzip.GzipFile(fileobj=io.BytesIO(raw)), " once unpacked")
                name = name[: -len(".gz")] if name.lower().endswith(".gz") else name
            elif raw.startswith(ZIP_START) and not is_workbook(archive := ZipFile(io.BytesIO(raw))):
                name = _only_member(path, archive)
                raw = read_limited(path, archive.open(name), " once unpacked")  # type: ignore[arg-type]
            else:
                return raw, name
    except (OSError, EOFError, BadZipFile, zlib.error, RuntimeError, ValueError) as error:
        raise InputError(f"{path}: the archive cannot be unpacked: {error}") from None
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
