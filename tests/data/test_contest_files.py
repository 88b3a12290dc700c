"""Synthetic files in the shapes that real contests have."""

import json
import shutil
from pathlib import Path

import pytest

CASES = Path(__file__).parents[1] / "fixtures" / "cases"


def enter(case):
    shutil.copytree(CASES / case, Path(), dirs_exist_ok=True)


@pytest.mark.parametrize(
    ("file", "options", "expected"),
    [
        ("entailment-labels/train.tsv", [], (8, 0, 4)),
        ("few-empty-labels/train.csv", [], (12, 2, 5)),
        ("inspect-test-label-minus-one/test.csv", [], (5, 5, None)),
        ("nested-json-label/train.json", [], (8, 0, 4)),
        ("nested-json-label/train.json", ["--columns", "sentence1,sentence2,labels.binary-label"], (8, 0, 4)),
    ],
)
def test_labels_are_found_and_counted(lab, file, options, expected):
    facts = lab.json("data", "inspect", CASES / file, *options)
    assert (facts["rows"], facts["rows_without_label"], facts["positives"]) == expected


def test_inspect_shows_the_id_the_encoding_and_what_it_ignores(lab):
    facts = lab.json("data", "inspect", CASES / "inspect-test-label-minus-one/test.csv")
    assert (facts["columns"]["id"], facts["encoding"], facts["ignored_columns"]) == (
        "id",
        "utf-8",
        ["category", "label"],
    )


@pytest.mark.parametrize(
    ("file", "options", "message"),
    [
        ("id-and-text-read-as-pair/query.tsv", [], "column 1 holds row numbers"),
        ("nested-candidates-as-text/test.json", ["--columns", "question,paragraphs"], "holds lists or objects"),
        ("question-ids-as-text/train.csv", [], "set --lookup"),
    ],
)
def test_what_is_no_text_is_refused(lab, file, options, message):
    assert message in lab.refusal("data", "inspect", CASES / file, *options)


def test_keys_are_looked_up_in_their_table(lab):
    enter("question-ids-as-text")
    facts = lab.json("data", "inspect", "train.csv", "--lookup", "questions.csv")
    assert (facts["rows"], facts["positives"], facts["lengths"]["max"], facts["tokens"]) == (20, 10, 8 + 3, "ids")
    assert "set data.lookup" in lab.refusal("study", "run", "study.toml")
    text = Path("study.toml").read_text()
    Path("study.toml").write_text(text.replace("[data]", '[data]\nlookup = { file = "questions.csv", key = "qid" }'))
    assert "6 rows from trial" in lab.call("study", "run", "study.toml").stdout
    Path("questions.csv").write_text(Path("questions.csv").read_text().replace("Q741,", "Q741,W1 "))
    assert "gaic-lab study run" in lab.refusal("submit", "question-ids-as-text")


def submission(lab, case, out):
    enter(case)
    lab.call("study", "run", "study.toml")
    lab.call("submit", case, "--trial", "lexical", "--out", out)
    return Path(out).read_text().splitlines()


def test_a_json_sample_gives_json_lines(lab):
    records = list(map(json.loads, submission(lab, "json-submission", "out.json")))
    assert [record["id"] for record in records] == list(range(900, 906))
    assert {record["label"] for record in records} == {"0", "1"}


def test_two_columns_of_ids_are_kept(lab):
    lines = submission(lab, "two-id-submission", "out.tsv")
    assert [line[:-1] for line in lines] == [line[:-1] for line in Path("sample.tsv").read_text().splitlines()]
    assert {line[-1] for line in lines} <= {"0", "1"}


def test_labels_are_submitted_as_they_are_spelt(lab):
    header, *lines = submission(lab, "word-labels-in-submission", "out.tsv")
    assert header == "index\tlabel"
    assert [line.split("\t")[0] for line in lines] == list("012345")
    assert {line.split("\t")[1] for line in lines} == {"yes", "no"}
