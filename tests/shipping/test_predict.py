"""`gaic-lab predict` and `Predictor`, on a folder of the first format."""

import gzip
import io
import json
import logging
import os
import re
import threading
import tracemalloc
import urllib.request
from dataclasses import replace
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gaic_lab.api import InputError, Lab, Predictor, Reporter
from gaic_lab.data.formats import any_form, parquet
from gaic_lab.data.header import Hints
from gaic_lab.data.pairs import read_pairs, stream_pairs
from gaic_lab.spec.settings import ReadingSettings

TESTS = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def shipped(tmp_path_factory):
    """A blend of two trials on synthetic words, as format 1 has it, with the predictions that it made then."""
    with ZipFile(TESTS / "fixtures" / "shipped-1.zip") as archive:
        archive.extractall(folder := tmp_path_factory.mktemp("first"))
    return folder / "shipped", pd.read_csv(folder / "expected.csv")


@pytest.fixture
def small_parts(monkeypatch):
    monkeypatch.setattr(any_form, "PART_CHARACTERS", 500)
    monkeypatch.setattr(any_form, "_SHORT_BYTES", 0)
    monkeypatch.setattr(parquet, "_BATCH_ROWS", 7)
    monkeypatch.setattr(parquet, "_PART_BYTES", 500)


def test_a_list_and_a_dataframe_get_what_the_folder_gave_when_it_was_shipped(shipped):
    predictor, rows = Predictor(shipped[0]), shipped[1]
    frame = rows[["q2", "id", "q1"]].sample(frac=1, random_state=0)
    assert predictor.predict(zip(rows.q1, rows.q2, strict=True)) == pytest.approx(rows.prediction, abs=1e-5)
    assert predictor.predict(frame) == pytest.approx(rows.prediction[frame.index], abs=1e-5)
    assert predictor.predict([]).shape == predictor.predict(frame[:0]).shape == (0,)
    frame.iloc[[3, -1]] = None
    assert np.flatnonzero(np.isnan(predictor.predict(frame))).tolist() == [3, len(frame) - 1]
    with pytest.raises(InputError, match=r"^the DataFrame"):
        predictor.predict(rows[["q1"]])
    labelling = Predictor(shipped[0], manifest=replace(predictor.manifest, wants_labels=True, threshold=0.5))
    assert labelling.answers(np.array([0.2, np.nan, 0.7])) == ["0", None, "1"]


SAVERS = {
    "a.csv": lambda rows, path: rows.to_csv(path, index=False, encoding="utf-8-sig", lineterminator="\r\n"),
    "a.txt": lambda rows, path: rows.to_csv(path, index=False, sep="\t", encoding="utf-16"),
    "a.csv.gz": lambda rows, path: rows.to_csv(path, index=False, sep=";"),
    "a.zip": lambda rows, path: rows.to_csv(path, index=False),
    "a.jsonl": lambda rows, path: rows.to_json(path, orient="records", lines=True),
    "a.json": lambda rows, path: rows.to_json(path, orient="records"),
    "a.parquet": lambda rows, path: rows.set_index("id").to_parquet(path),
    "a.xlsx": lambda rows, path: rows.to_excel(path, index=False),
}
READERS = {
    "csv": pd.read_csv,
    "tsv.gz": lambda path: pd.read_csv(path, sep="\t"),
    "jsonl": lambda path: pd.read_json(path, lines=True),
    "parquet": pd.read_parquet,
}


@pytest.mark.parametrize(("name", "suffix"), list(zip(SAVERS, [*READERS] * 2, strict=True)))
def test_every_form_of_file_is_answered_in_order_under_its_ids(lab, shipped, small_parts, name, suffix):
    folder, rows = shipped
    SAVERS[name](rows[["id", "q1", "q2"]], name)
    lab.call("predict", folder, name, "--out", f"answers.{suffix}")
    found = READERS[suffix](f"answers.{suffix}")
    assert list(found.id.astype(int)) == list(rows.id)
    assert list(found.prediction) == pytest.approx(rows.prediction, abs=1e-5)
    assert list(Lab().predict(folder, name).prediction) == pytest.approx(rows.prediction, abs=1e-5)
    assert not Path("db").exists()


CELLS = st.sampled_from(["", " ", "one two", "é 天气", '"quoted"', 'a "b', "x, y", "1 2", "line\nbreak", "q1"])


@given(st.lists(st.tuples(CELLS, CELLS), max_size=30), st.sampled_from(",\t"), st.booleans(), st.booleans())
def test_reading_in_parts_finds_the_rows_of_reading_whole(tmp_path_factory, rows, separator, header, quoted):
    frame = pd.DataFrame([("how old are you", "what is your age")] * 9 + rows, columns=["q1", "q2"])
    raw = "".join(separator.join(row) + "\n" for row in [*[frame.columns] * header, *frame.to_numpy()])
    path = tmp_path_factory.mktemp("parts") / "pairs"
    path.write_text(frame.to_csv(sep=separator, index=False, header=header) if quoted else raw, encoding="utf-8")

    def found(read):
        try:
            return [row for part in read() for row in zip(part.a, part.b, part.places.numbers, strict=True)]
        except InputError:
            return None

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(any_form, "PART_CHARACTERS", 40)
        patch.setattr(any_form, "_SHORT_BYTES", 0)
        patch.setattr("gaic_lab.data.formats.delimited._SAMPLE_LINES", 2)  # As the first part holds all of the sample.
        whole = found(lambda: [read_pairs(path, labelled=False)])
        assert found(lambda: stream_pairs(path, ReadingSettings(), Hints())) == whole


def test_bad_input_is_named_and_nothing_is_lost(lab, shipped, small_parts):
    folder, rows = shipped
    pairs = list(zip(rows.q1, rows.q2, strict=True))
    lab.write("pairs.tsv", pairs)
    Path("answers.csv").write_text("mine")
    assert "--force" in lab.refusal("predict", folder, "pairs.tsv", "--out", "answers.csv")
    assert "inside the shipped" in lab.refusal(
        "predict", folder, "pairs.tsv", "--out", folder / "model.json", "--force"
    )
    for name, text, words in [
        ("blank.tsv", "\n" * 5000, "empty"),
        ("blank.json", "[" + " " * 5000 + "]", "empty"),
        ("ids.csv", "id,q1,q2\n1,wa,wb\n1,wc,wd\n", "repeated"),
    ]:
        Path(name).write_text(text)
        assert words in lab.refusal("predict", folder, name)
    assert "reads that file" in lab.refusal("predict", folder, "pairs.tsv", "--out", "pairs.tsv", "--force")
    for content, words in [
        ([*pairs, ("one text",), *pairs], f"line {len(pairs) + 1}: 1 column"),
        ([*pairs, ("a" * 100_001, "b")], f"line {len(pairs) + 1}: a text of 100,001"),
        ([("1 2 3", "4 5")] * 9, "holds token ids"),
        ([("今天天气怎么样呢朋友们", "播放音乐可以吗朋友们")] * 9, "are unknown"),
    ]:
        assert words in lab.refusal("predict", folder, lab.write("bad.tsv", content), "--out", "answers.csv", "--force")
    Path("bad.tsv").write_bytes(Path("pairs.tsv").read_bytes() + "é\tx\n".encode("cp1252"))
    assert re.search(f"line {len(pairs) + 1}: not text.*--encoding", lab.refusal("predict", folder, "bad.tsv"))
    assert len(lab.call("predict", folder, "bad.tsv", "--encoding", "cp1252").stdout.split()) == len(pairs) + 1
    Path("bad.gz").write_bytes(gzip.compress(Path("pairs.tsv").read_bytes())[:-20])
    assert "cannot be unpacked" in lab.refusal("predict", folder, "bad.gz")
    assert Path("answers.csv").read_text() == "mine"
    for bad in ([("a", "b"), ("a", None)], [("a", "b"), "ab"], [("a", "b"), ("a", "b", 1)]):
        with pytest.raises(InputError, match="pair 2: expected two texts"):
            Predictor(folder).predict(bad)


def test_a_studys_numbered_columns_hold_only_for_its_own_layout_and_a_pipe_is_a_file(lab, shipped):
    (folder, rows), reporter = shipped, Reporter()
    manifest = Predictor(folder).manifest
    train = manifest.train | {
        "columns": {"a": 3, "b": 2},
        "kind": manifest.train["kind"] | {"columns": {"a": 3, "b": 2}},
    }
    predictor, expected = Predictor(folder, manifest=replace(manifest, train=train)), list(rows.prediction)
    lab.write("own.tsv", zip(rows.q1[::-1], rows.q2, rows.q1, rows.id, strict=True))
    lab.write("named.tsv", zip(rows.q1, rows.q2, rows.q1[::-1], strict=True), ("q1", "q2", "topic"))
    assert predictor.predict("own.tsv", columns={"id": 4}) == pytest.approx(expected, abs=1e-5)
    assert predictor.predict("named.tsv") == pytest.approx(expected, abs=1e-5)

    os.mkfifo("pipe")
    text = "\n\n".join(f"{a}\t{b}" for a, b in zip(rows.q1, rows.q2, strict=True))
    threading.Thread(target=Path("pipe").write_text, args=(text,), daemon=True).start()
    reporter.warn = (warnings := []).append
    assert predictor.predict("pipe", reporter=reporter) == pytest.approx(expected, abs=1e-5)
    assert any("39 line(s) between the pairs hold no pair" in line for line in warnings)


def test_records_with_other_keys_late_in_a_file_keep_their_places(lab, shipped, small_parts):
    folder, rows = shipped
    rows[["q1", "q2"]].to_json("keys.jsonl", orient="records", lines=True)
    Path("keys.jsonl").write_text(Path("keys.jsonl").read_text() + '{"text_a": "wa", "text_b": "wb"}\n')
    result = lab.call("predict", folder, "keys.jsonl")
    assert len(result.stdout.split()) == len(rows) + 1
    assert "not read: 'text_a', 'text_b'" in result.stderr


def test_a_cut_is_stated_and_shifts_nothing(lab, shipped, caplog):
    folder, rows = shipped
    pairs = [(" ".join([rows.q1[0]] * 200), rows.q2[0]), *zip(rows.q1, rows.q2, strict=True)]
    result = lab.call("predict", folder, lab.write("pairs.tsv", pairs))
    assert f"1 of {len(pairs)} pairs were cut to 512 tokens, the first at line 1" in result.stderr
    assert np.loadtxt(io.StringIO(result.stdout))[1:] == pytest.approx(rows.prediction, abs=1e-5)
    with caplog.at_level(logging.WARNING):
        Predictor(folder).predict(pairs)
    assert "1 pair(s) were cut" in caplog.text


def test_memory_does_not_grow_with_the_file_and_progress_is_shown(lab, shipped, monkeypatch):
    monkeypatch.setattr(any_form, "PART_CHARACTERS", 10_000)
    predictor, rows, peaks, shown = Predictor(shipped[0]), shipped[1], [], []
    monkeypatch.setattr(Reporter, "show", lambda _, live: shown.append(live and (live.finished, live.total)))
    for count in (500, 500, 4000):
        lab.write("pairs.tsv", ((f"{rows.q1[n % 9]} new{n}", rows.q2[n % 7]) for n in range(count)))
        tracemalloc.start()
        predictor.write("pairs.tsv", "answers.csv", force=True)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.3 * peaks[1]
    assert shown[-2:] == [(4000, 4000), None]


def test_the_manuals_http_handler_answers(shipped, monkeypatch):
    folder, rows = shipped
    code = re.search(r"```python\n([^`]*HTTPServer.*?)```", (TESTS.parent / "docs/shipping.md").read_text(), re.S)[1]
    monkeypatch.syspath_prepend(folder)
    scope = {"__name__": "server"}
    exec(code, scope)
    with scope["ThreadingHTTPServer"](("127.0.0.1", 0), scope["Handler"]) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        post, url = urllib.request.build_opener(urllib.request.ProxyHandler({})).open, "http://{}:{}"
        with post(url.format(*server.server_address), json.dumps([[rows.q1[0], rows.q2[0]]]).encode()) as reply:
            assert json.load(reply) == pytest.approx([rows.prediction[0]], abs=1e-5)
        with pytest.raises(urllib.error.HTTPError, match="400"):
            post(url.format(*server.server_address), b'[["one text"]]')
        server.shutdown()
