"""Parquet, workbooks, archives and DataFrames read as the same table in text does."""

import gzip
import io
import json
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import pandas as pd
import pytest

from gaic_lab import files
from gaic_lab.api import InputError, Lab

TABLE = pd.DataFrame(
    {
        "premise": ["NA", "007", "今天天气", "=1+1 is", "a b", "c d"] * 3,
        "hypothesis": [f"text {n}" for n in range(18)],
        "label": ["neutral", "entailment", "contradiction"] * 5 + ["neutral", None, "neutral"],
    }
)


def workbook(**sheets):
    with pd.ExcelWriter(content := io.BytesIO()) as book:
        for name, table in sheets.items():
            table.to_excel(book, sheet_name=name, index=False)
            for row in book.sheets[name].iter_rows():
                for cell in row:
                    cell.data_type = "s" if cell.data_type == "f" else cell.data_type
    return content.getvalue()


def zipped(**members):
    with ZipFile(content := io.BytesIO(), "w", ZIP_DEFLATED) as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return content.getvalue()


FORMS = {
    "csv": TABLE.to_csv(index=False).encode(),
    "parquet": TABLE.to_parquet(),
    "xlsx": workbook(notes=pd.DataFrame({"Read me": []}), pairs=TABLE),
    "jsonl": TABLE.to_json(orient="records", lines=True).encode(),
}


def inspect(content, name="pairs.dat"):
    Path(name).write_bytes(content)
    return Lab().inspect(name)


@pytest.mark.parametrize("wrap", [bytes, gzip.compress, lambda raw: zipped(inner=raw)], ids=["bare", "gzip", "zip"])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_alike_in_any_archive(lab, form, wrap):
    facts = inspect(wrap(FORMS[form]))
    assert facts["fingerprint"] == Lab().inspect(TABLE)["fingerprint"]
    assert (facts["first_pair"], facts["rows_without_label"]) == (["NA", "text 0"], 1)


def test_a_dataframe_may_mix_types_and_have_its_ids_as_the_index(lab):
    table = pd.DataFrame({"q1": ["a b", 7, None], "q2": [["x", "y"], ["z"], ["w"]]}, pd.Index([5, 6, 9], name="id"))
    facts = Lab().inspect(table)
    assert (facts["columns"]["id"], facts["first_pair"], facts["rows_with_an_empty_side"]) == ("id", ["a b", "x y"], 1)
    with pytest.raises(InputError, match="should be a path or a DataFrame, not dict"):
        Lab().inspect(TABLE.to_dict())


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (zipped(train=FORMS["csv"], test=FORMS["csv"]), "all.zip", r"holds 2 files \(train, test\)"),
        (gzip.compress(FORMS["csv"])[:-20], "cut.gz", "cannot be unpacked"),
        (FORMS["parquet"][:-100], "cut.parquet", "damaged Parquet"),
        (workbook(train=TABLE, test=TABLE), "two.xlsx", "'train', 'test' each hold a table"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1\0\0", "old.xls", "files are not read"),
        (b'{"a":' * 2000 + b"1" + b"}" * 2000, "deep.jsonl", "nested over 20 deep"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_read_names_its_cause(lab, content, name, message):
    with pytest.raises(InputError, match=message):
        inspect(content, name)


@pytest.mark.parametrize("form", ["gzip", "zip", "parquet", "xlsx"])
def test_the_size_limit_holds_after_unpacking(lab, monkeypatch, form):
    big = pd.DataFrame({"q1": ["word " * 400] * 200, "q2": "other text"})
    text = big.to_csv().encode()
    content = {
        "gzip": gzip.compress(text),
        "zip": zipped(big=text),
        "parquet": big.to_parquet(),
        "xlsx": workbook(a=big),
    }
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 100_000)
    assert len(content[form]) < 100_000
    with pytest.raises(InputError, match=r"larger than the limit .* once unpacked"):
        inspect(content[form])


def test_a_text_column_with_a_labels_name_is_a_text(lab):
    rows = [{"source": f"the first text {n}", "target": f"the other text {n}", "ok": n % 2} for n in range(20)]
    assert inspect(json.dumps(rows).encode())["columns"] == {"a": "source", "b": "target", "label": "ok"}
