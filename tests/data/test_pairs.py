"""Pair files as people save them read as the clean file does, or are refused with the cause."""

import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gaic_lab import files
from gaic_lab.data.labelled import label_rows, task_of
from gaic_lab.data.pairs import read_pairs
from gaic_lab.errors import InputError
from gaic_lab.spec.settings import ReadingSettings
from gaic_lab.tasks.choice import Wanted

ROWS = [
    ("今天天气怎么样", "明天会下雨吗", "0"),
    ('"Stop" it, now', 'a 5" screen; or so', "1"),
    ("NA", "null", "0"),
    ("007", "1.10", "1"),
    ("帮我定一个闹钟", "设置闹钟", "1"),
]
HEADER = ("sentence1", "sentence2", "label")


def tsv(rows):
    return "".join("\t".join(row) + "\n" for row in rows)


def quoted(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def with_labels(no, yes):
    return tsv((a, b, yes if label == "1" else no) for a, b, label in ROWS)


def numbered(name):
    return [(name, *HEADER), *((str(n), *row) for n, row in enumerate(ROWS))]


def read(folder, content, labelled=True, **settings):
    path = folder / "pairs.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    pairs = read_pairs(path, ReadingSettings.parse(settings, "data"), labelled=labelled)
    task_of([pairs], Wanted())
    return pairs


def rows_of(pairs):
    return list(zip(pairs.a, pairs.b, map(str, label_rows([pairs], [], [], Wanted()).labels), strict=True))


FORMS = {
    "tabs and literal quotes": tsv(ROWS),
    "bom": tsv([HEADER, *ROWS]).encode("utf-8-sig"),
    "crlf": tsv(ROWS).replace("\n", "\r\n"),
    "utf-16": quoted([HEADER, *ROWS], delimiter="\t").encode("utf-16"),
    "two files joined": (tsv([HEADER, *ROWS[:2]]) + "\ufeff" + tsv([HEADER, *ROWS[2:]])).encode("utf-8-sig"),
    "commas": quoted(ROWS),
    "semicolons": quoted([HEADER, *ROWS], delimiter=";"),
    "all quoted": quoted([HEADER, *ROWS], quoting=csv.QUOTE_ALL),
    "upper-case header": tsv([("Question 1", "QUESTION_2", "Is Duplicate"), *ROWS]),
    "chinese header": tsv([("句子1", "句子2", "标签"), *ROWS]),
    "unusual header": tsv([("src", "tgt", "same"), *ROWS]),
    "label first": tsv((label, a, b) for a, b, label in ROWS),
    "reversed columns": tsv(row[::-1] for row in [HEADER, *ROWS]),
    "index column": quoted(numbered("")),
    "id column": quoted(numbered("id")),
    "id column with no header": tsv(numbered("")[1:]),
    "real labels": with_labels("0.0", "1.0"),
    "labels from numpy": with_labels("0.000e+00", "1.000e+00"),
    "boolean labels": with_labels("FALSE", "true"),
    "blank lines": "\n" + tsv(ROWS).replace("\n", "\n\n \n"),
    "title": "Pairs, exported in May\n\n" + quoted([HEADER, *ROWS]),
    "spreadsheet padding": quoted([("Pairs", "", "", ""), *((*row, "") for row in [HEADER, *ROWS]), ("",) * 4]),
    "json lines": "\n".join(json.dumps(dict(zip(HEADER, row, strict=True))) for row in ROWS),
}


@pytest.mark.parametrize("form", FORMS)
def test_reads_as_the_clean_file(tmp_path, form):
    assert rows_of(read(tmp_path, FORMS[form])) == ROWS


@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
def test_quoted_line_breaks(tmp_path, delimiter):
    rows = [*ROWS, ("two\nlines", "three\n\nlines", "0")]
    assert rows_of(read(tmp_path, quoted([HEADER, *rows], delimiter=delimiter))) == rows


def test_a_test_row_with_empty_sides_keeps_its_place(tmp_path):
    pairs = read(tmp_path, "1 2\t3\n\t4\n5\t\n\t\n6\t7\n", labelled=False)
    assert (pairs.a, pairs.b) == (["1 2", "", "5", "", "6"], ["3", "4", "", "", "7"])


def test_valid_utf8_is_utf8_however_odd_the_text(tmp_path):
    assert read(tmp_path, quoted([HEADER, ("", "aab天", "0")])).b == ["aab天"]


def test_ids_stay_as_typed(tmp_path):
    assert read(tmp_path, "test_id,q1,q2\n007,x,y\n1.10,,z\n", labelled=False).ids == ["007", "1.10"]


def test_the_setting_that_the_message_names_settles_it(tmp_path):
    content = tsv(("a note", *row) for row in ROWS)
    with pytest.raises(InputError, match=r"set data\.columns\.a and data\.columns\.b"):
        read(tmp_path, content)
    assert rows_of(read(tmp_path, content, columns={"a": 2, "b": 3})) == ROWS


@pytest.mark.parametrize(
    ("content", "settings", "message"),
    [
        ("", {}, "empty"),
        (tsv([HEADER]), {}, "no rows"),
        (tsv(ROWS) + "one\ttwo\n", {}, r"line 6: 2 column\(s\) where the file has 3"),
        (tsv(ROWS) + "one\ttwo\t1\tmore\n", {}, r"line 6: 4 column\(s\)"),
        (tsv(ROWS) + "\none\ttwo\t2\n", {}, "line 7: the label '2' is not 0 or 1"),
        (tsv(row[:2] for row in ROWS), {}, "no label column"),
        (tsv((*row, row[2]) for row in ROWS), {}, r"set data\.columns\.label"),
        (tsv([HEADER, *ROWS]), {"columns": {"label": "lable"}}, "did you mean 'label'"),
        ('a,b,label\nx,y,1\n"open,y,0\nx,z,1\n', {}, "line 3: bad quoting"),
        ('{"a": "x", "b": "y", "label": 1}\n{"a": \n', {}, "line 2: not JSON"),
        ("id,a,b\n1,x,y\n1,z,w\n", {"labelled": False}, "line 3: the id '1' is repeated"),
        (b"PK\x03\x04\x14\x00\x00\x00\xff", {}, "cannot be unpacked"),
        (b"\x14\x00\x00\x00\xff\x01\x00", {}, "not text"),
        pytest.param(tsv(ROWS) + "x" * 100_001 + "\ty\t1", {}, "line 6: .* limit is 100,000", id="long text"),
    ],
)
def test_bad_input_names_the_file_and_the_cause(tmp_path, content, settings, message):
    with pytest.raises(InputError, match=rf"pairs\.csv.*{message}"):
        read(tmp_path, content, **settings)


def test_missing_and_oversized_files(tmp_path, monkeypatch):
    with pytest.raises(InputError, match=r"absent\.tsv: No such file"):
        read_pairs(tmp_path / "absent.tsv")
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 10)
    with pytest.raises(InputError, match="larger than the limit"):
        read(tmp_path, tsv(ROWS))


TEXTS = st.text('ab天 ,;|"\n01', max_size=8).map(str.strip)


@given(st.lists(st.tuples(TEXTS, TEXTS, st.sampled_from("01")), min_size=1, max_size=8), st.sampled_from(",;"))
def test_whatever_a_csv_writer_wrote_is_read_back(tmp_path_factory, rows, delimiter):
    assert rows_of(read(tmp_path_factory.getbasetemp(), quoted([HEADER, *rows], delimiter=delimiter))) == rows


@pytest.mark.parametrize(
    ("name", "rows", "labelled"),
    [
        ("oppo/labelled.tsv", 10_000, True),
        ("oppo/test.tsv", 50_000, False),
        ("gaiic/gaiic_track3_round1_testA_20210228.tsv", 25_000, False),
        ("quora/train_small.csv", 999, True),
        ("quora/test_small.csv", 999, False),
        ("mrpc/msr_paraphrase_test.txt", 1_725, True),
        ("afqmc/dev.json", 4_316, True),
        ("paws/dev.tsv", 8_000, True),
    ],
)
def test_real_files(real_data, name, rows, labelled):
    pairs = read_pairs(real_data / name)
    assert (len(pairs), "label" in pairs.cells) == (rows, labelled)


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("gb18030", "今天天气"),
        ("big5", "今天天氣"),
        ("shift_jis", "今日の天気"),
        ("euc_kr", "오늘 날씨"),
        ("cp1252", "¿Cómo?"),
    ],
)
def test_other_encodings_are_never_guessed(tmp_path, encoding, text):
    content = tsv([HEADER, ("plain", "text", "1"), (text, text, "0")])
    with pytest.raises(InputError, match=r"line 3: not text in UTF-8.* data\.encoding"):
        read(tmp_path, content.encode(encoding))
    for saved in (encoding, "utf-8", "utf-16"):  # One study's files are often saved by different programs.
        assert read(tmp_path, content.encode(saved), encoding=encoding).a == ["plain", text]


def test_one_stray_byte_is_refused_with_its_line(tmp_path):
    content = tsv([("¿Cómo estás?", "¿Qué tal?", "1")] * 9).encode() + b"caf\xe9\tx\t0\n"
    with pytest.raises(InputError, match="line 10: not text in UTF-8"):
        read(tmp_path, content)


@pytest.mark.parametrize("values", [("-1", "1"), ("same", "not the same"), ("0.5", "4.2"), ("20", "80")])
def test_a_column_is_not_taken_for_the_label_beside_another_that_could_be(tmp_path, values):
    rows = [(f"ask {n}", f"tell {n}", values[n % 2], str(n // 3 % 2)) for n in range(20)]
    content = tsv([("q1", "q2", "similar", "verified"), *rows])
    with pytest.raises(InputError, match=r"'similar', 'verified'.*data\.columns\.label"):
        read(tmp_path, content)
    assert read(tmp_path, content, columns={"label": "verified"}).describe().endswith("not read: 'similar'")


@pytest.mark.parametrize(
    "header", [(), ("text", "topic", "relevant"), ("q1", "q2", "ok", "split"), ("q1", "q2", "same", "x")]
)
def test_a_text_with_few_values_and_a_column_of_bookkeeping_are_no_rivals_to_the_label(tmp_path, header):
    rows = [(f"问 {n}", f"意图{n % 4}", str(n % 2), "ab"[n // 2 % 2])[: len(header) or 3] for n in range(40)]
    assert rows_of(read(tmp_path, tsv([header, *rows]))) == [row[:3] for row in rows]
