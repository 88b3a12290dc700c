from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest

from gaic_lab.api import Lab
from tests.tiny import SWITCHES

IDS = [f"{n:03}" for n in range(40)]


def with_ids(lab):
    rows = zip(IDS, lab.demo.test, strict=True)
    Path("test.tsv").write_text("test_id\tq1\tq2\n" + "".join(f"{n}\t{a}\t{b}\n" for n, (a, b) in rows))


def test_without_ids_it_is_one_probability_a_line_at_full_precision(lab):
    lab.run()
    path = Path(lab.json("submit", "tiny")["file"])
    assert list(map(float, path.read_text().splitlines())) == list(Lab().test_predictions("tiny").prediction)


def test_with_ids_it_has_them_under_a_header(lab):
    with_ids(lab)
    lab.run()
    header, *rows = lab.rows(lab.json("submit", "tiny")["file"])
    assert header == ["test_id", "prediction"]
    assert [name for name, _ in rows] == IDS


SAMPLES = {
    "clean": lambda text: text.encode(),
    "excel": lambda text: text.replace(",", ";").replace("0.5", "0,5").replace("\n", "\r\n").encode("utf-8-sig"),
    "unicode text": lambda text: text.replace(",", "\t").encode("utf-16"),
    "gbk, title, blank lines": lambda text: f"提交示例\n\n{text}\n,\n".encode("gb18030"),
    "no values": lambda text: text.replace("0.5", "").encode(),
}


@pytest.mark.parametrize("save", SAMPLES.values(), ids=SAMPLES)
def test_a_sample_gives_the_header_and_the_order(lab, save):
    with_ids(lab)
    Path("sample.csv").write_bytes(save("编号,是否重复\n" + "".join(f"{name},0.5\n" for name in reversed(IDS))))
    lab.run('data = { sample_submission = "sample.csv", encoding = "gb18030" }')
    header, *rows = lab.rows(lab.json("submit", "tiny")["file"])
    assert header == ["编号", "是否重复"]
    expected = zip(IDS, Lab().test_predictions("tiny").prediction, strict=True)
    assert [(name, float(value)) for name, value in rows] == list(expected)[::-1]


@pytest.mark.parametrize(
    ("names", "message"),
    [(IDS[1:], "39 rows, but the test file has 40"), (["x", *IDS[1:]], "line 2"), ([*IDS[:-1], "000"], "line 41")],
)
def test_a_sample_that_does_not_fit_is_refused_before_training(lab, names, message):
    with_ids(lab)
    Path("sample.csv").write_text("id,p\n" + "".join(f"{name},0\n" for name in names))
    assert message in lab.refusal("study", "run", lab.study('data.sample_submission = "sample.csv"'))
    assert lab.trained() == []


def test_a_late_file_is_scored_by_the_stored_models_with_unseen_tokens(lab):
    lab.run(SWITCHES)
    lab.trained()
    lines = Path("test.tsv").read_text().splitlines(keepends=True)
    Path("late.tsv").write_text("".join(lines[9::-1]) + "9001 9002\t9001 9002\n9001 9002\t9003 9004\n1 2\t\n")
    best = lab.json("leaderboard")[0]["trial"]
    blend = ["submit", "tiny", "--method", "mean", "--trial", best, "--trial", "lexical"]
    usual, late = (np.array(lab.rows(lab.json(*blend, *more)["file"]), float) for more in ([], ["--test", "late.tsv"]))
    assert set(lab.trained()) == {"scoring", "lexical fold"}
    np.testing.assert_allclose(late[:10], usual[9::-1], atol=1e-4)
    assert len(late) == 13
    assert late[10] > late[11]


def test_a_zip_holds_the_submission_alone(lab):
    lab.run()
    lab.call("submit", "tiny", "--zip", "--out", "result.tsv")
    with ZipFile("result.zip") as archive:
        assert archive.namelist() == ["result.tsv"]
        assert archive.read("result.tsv") == Path("result.tsv").read_bytes()


@pytest.mark.parametrize("target", ["train.tsv", "tiny.toml", "db/lab.db", "db"])
def test_no_output_overwrites_what_a_study_needs(lab, target):
    lab.run()
    for command in (["submit", "tiny", "--out"], ["study", "export", "tiny", "--oof"], ["labels", "tiny", "--out"]):
        assert "will not overwrite" in lab.refusal(*command, target)


def test_the_log_says_what_made_each_and_how_public_scores_follow(lab):
    board = lab.run("finetune.lr = [1e-4, 3e-3, 2e-2]")
    for number, trial in board.items():
        file = lab.json("submit", "tiny", "--trial", number)["file"]
        said = lab.call("score", Path(file).name, trial["auc"] - 0.05).stdout
    assert "-0.0500, and the two correlate at 1.00" in said
    assert [entry["members"] for entry in lab.json("submissions")] == [{f"tiny:{n}": 1.0} for n in ("lexical", *board)]
    again = lab.json("submit", "tiny", "--trial", next(iter(board)))["file"]
    assert lab.call("score", "last", 0.5).stdout.startswith(again)
    assert "no submission" in lab.refusal("score", 99, 0.5)
