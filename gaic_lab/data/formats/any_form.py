"""Reading a table in whatever form it has, and writing one in a given form."""

import io
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from gaic_lab.data.formats.archives import DAMAGE, ZIP_START, inside, unpack
from gaic_lab.data.formats.delimited import KINDS, read_delimited, write_delimited
from gaic_lab.data.formats.json_records import JSON, read_json, write_json
from gaic_lab.data.formats.parquet import PARQUET, read_parquet, write_parquet
from gaic_lab.data.formats.xlsx import XLSX, read_xlsx, write_xlsx
from gaic_lab.data.table import Form, TextRow, TextTable
from gaic_lab.errors import InputError
from gaic_lab.files import decode, encodings, read_bytes, without_marks

FORMS = {
    ".csv": Form(KINDS[","]),
    ".tsv": Form(KINDS["\t"], ".tsv"),
    ".json": Form(JSON, ".json", is_array=True),
    ".jsonl": Form(JSON, ".jsonl"),
    ".ndjson": Form(JSON, ".ndjson"),
    ".parquet": Form(PARQUET, ".parquet"),
    ".xlsx": Form(XLSX, ".xlsx"),
}
"""The form that each suffix promises."""
KEYED = (JSON, PARQUET)
"""The kinds that cannot do without their columns' names."""
PART_CHARACTERS = 2**20
_HEAD_BYTES, _SHORT_BYTES = 1000, 2**12
_UNREAD = (
    *(".xls", ".xlsb", ".ods", ".numbers", ".7z", ".rar", ".tar", ".tgz", ".bz2", ".xz", ".zst"),
    *(".pkl", ".pickle", ".npy", ".npz", ".feather", ".arrow", ".h5", ".db", ".sqlite", ".pdf", ".docx"),
)
_ENCODING_ADVICE = (
    "save it as UTF-8, or give its encoding as data.encoding (gb18030 for Chinese Excel, cp1252 for Western Excel)"
)


def read_table(path: Path, encoding: str | None = None) -> TextTable:
    """Every row that is not a blank line. Rows may differ in width; cells keep their outer spaces."""
    return parse_table(path, read_bytes(path), encoding)


def parse_table(path: Path, raw: bytes, encoding: str | None = None) -> TextTable:
    """The table in the contents of the file at `path`. Its form is told by those, and not by the file's name."""
    raw, name = unpack(path, raw)
    suffix = Path(name).suffix.lower()
    if _is_parquet(raw[:_HEAD_BYTES] + raw[-8:]):
        (table,) = read_parquet(path, io.BytesIO(raw), in_parts=False)
    elif raw.startswith(ZIP_START):
        table = read_xlsx(path, raw)
    else:
        try:
            text, encoding = decode(path, raw, encoding, _ENCODING_ADVICE)
        except InputError:
            if suffix in _UNREAD or suffix in (".xlsx", ".parquet"):
                fault = f"{suffix} files are not read" if suffix in _UNREAD else f"not a sound {suffix} file"
                raise InputError(f"{path}: {fault}; save it as CSV, TSV, JSON Lines, Parquet or xlsx") from None
            raise
        (table,) = _text_tables(path, [unicodedata.normalize("NFC", text)], suffix)
        table = replace(table, encoding=encoding)
    if not any("".join(row).strip() for row in table.rows):
        raise InputError(f"{path}: the file is empty")
    usual = next((own for own, form in FORMS.items() if form.kind == table.form.kind), ".csv")
    return replace(table, form=table.form._replace(suffix=suffix if suffix[1:2].isalpha() else usual))


def _is_parquet(ends: bytes) -> bool:
    return ends.startswith(b"PAR1") and b"\0" in ends


def _text_tables(path: Path, text: Iterable[str], suffix: str) -> Iterator[TextTable]:
    is_json = re.match(r'\s*(\[\s*)?\{\s*"', next(iter(text), "")) or FORMS.get(suffix, Form()).kind == JSON
    return (read_json if is_json else read_delimited)(path, text)


@dataclass(frozen=True)
class _TextBlocks:
    """The text of a file, or of the one inside it, in blocks of whole lines. It is read anew for each loop."""

    path: Path
    encoding: str

    def __iter__(self) -> Iterator[str]:
        with self.path.open("rb") as file, io.TextIOWrapper(inside(self.path, file)[0], self.encoding) as text:
            while block := text.read(PART_CHARACTERS) + text.readline():
                yield unicodedata.normalize("NFC", without_marks(block))

    def is_sound(self) -> bool:
        with suppress(*DAMAGE):
            return not any("\0" in block for block in self)
        return False


def stream_table(path: Path, encoding: str | None = None) -> Iterator[TextTable]:
    """The rows that `read_table` finds, in parts, so that a long file takes no more memory than a short one.

    A short file, a workbook and a JSON array come in one part.
    """
    if path.is_file() and path.stat().st_size > _SHORT_BYTES:
        with path.open("rb") as file:
            head, name = b"", path.name
            with suppress(*DAMAGE):  # `read_table` says what is wrong.
                inner, name = inside(path, file)
                head = inner.read(_HEAD_BYTES)
            if _is_parquet(head):
                yield from read_parquet(path, inner, in_parts=True)
                return
        texts = (_TextBlocks(path, own) for own in encodings(head, encoding))
        text = next(filter(_TextBlocks.is_sound, texts), None)
        if text and len(list(islice(text, 2))) > 1 and next(iter(text)).strip():
            yield from _text_tables(path, text, Path(name).suffix.lower())
            return
    yield read_table(path, encoding)


def write_table(form: Form, rows: Sequence[TextRow]) -> bytes:
    """The contents of a file of these rows. For a kind that is `KEYED`, the first row names the columns."""
    return {JSON: write_json, PARQUET: write_parquet, XLSX: write_xlsx}.get(form.kind, write_delimited)(form, rows)
