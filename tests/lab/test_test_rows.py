"""A submission has exactly the test file's rows, in the contest's form, from all of their text."""

import json
from pathlib import Path

import numpy as np
import pytest
from transformers import AutoTokenizer

from tests import checkpoints

LATE = "submit", "tiny", "--trial", 0, "--test"


@pytest.fixture
def text(lab):
    lab.as_words()
    return lab


@pytest.mark.parametrize(
    ("train_header", "header"),
    [
        ((), ("0", "1")),
        ((), ("question", "answer")),
        ((), ("问题", "回答")),
        ((), ("V1", "V2")),
        (("query", "title", "label"), ("query", "doc_title")),
        (("query", "title", "label"), ("user query", "title")),
    ],
)
def test_a_header_of_the_test_file_alone_is_no_row(text, train_header, header):
    text.write("train.tsv", text.demo.train, train_header)
    text.write("late.csv", text.demo.test, header, ",")
    text.run()
    expected = text.submitted("--trial", 0)
    np.testing.assert_allclose(text.submitted("--trial", 0, "--test", "late.csv"), expected, atol=1e-5)
    text.run("data.test = 'late.csv'")
    assert np.array_equal(text.submitted("--trial", 0), expected)


@pytest.mark.parametrize("first", [("foo", "bar"), ("甲", "乙"), ("first part", "second part"), ("sen1", "sen2")])
def test_a_first_row_that_could_be_either_is_settled_by_the_sample_or_the_user(text, first):
    text.write("test.tsv", text.demo.test, first)
    assert "line 1: cannot tell whether" in text.refusal("study", "run", text.study())
    for rows in (40, 41):
        text.run(f"data.sample_submission = '{text.write('sample.csv', [(0.5,)] * rows)}'")
        assert len(text.submitted()) == rows
    text.run("data.test_header = true")
    assert len(text.submitted()) == 40
    assert len(text.submitted("--test", "test.tsv", "--no-test-header")) == 41
    assert len(text.submitted("--test", text.write("late.tsv", text.demo.test))) == 40


def test_zero_and_one_may_be_a_pair_of_ids(lab):
    lab.write("test.tsv", lab.demo.test, (0, 1))
    assert "cannot tell whether '0', '1'" in lab.refusal("study", "run", lab.study())


def test_a_header_in_mid_file_is_no_row(text):
    header, rows = ("sentence1", "sentence2"), text.demo.test
    text.write("test.tsv", [*rows[:20], header, *rows[20:]], header)
    text.run()
    assert len(text.submitted()) == 40
    assert "line 21: this row looks like a header" in text.refusal(
        *LATE, text.write("late.tsv", [*rows[:20], header, *rows])
    )


def test_every_run_says_which_columns_it_read(text):
    text.write(
        "train.tsv", [(*row, f"note {n}") for n, row in enumerate(text.demo.train)], ("q1", "q2", "ok", "source")
    )
    said = "a = 'q1', b = 'q2', label = 'ok'; not read: 'source'"
    assert said in text.call("study", "run", text.study()).stdout
    assert said in text.call("study", "init", "mine", "--train", "train.tsv").stdout
    assert "Read test.tsv: 40 rows; a = column 1, b = column 2" in text.call(*LATE, "test.tsv").stdout


def test_a_late_file_gets_the_samples_form(lab):
    lab.run(f"data.sample_submission = '{lab.write('sample.csv', [(0.5,)] * 40, ('label',))}'")
    lab.write("late.tsv", [(f"r{n}", *row) for n, row in enumerate(lab.demo.test[:9])], ("id", "q1", "q2"))
    header, *rows = lab.rows(lab.json(*LATE, "late.tsv")["file"])
    assert (header, [len(row) for row in rows]) == (["label"], [1] * 9)


def test_a_late_file_without_the_ids_that_the_sample_wants_is_refused(lab):
    lab.write("test.tsv", [(f"r{n}", *row) for n, row in enumerate(lab.demo.test)], ("id", "q1", "q2"))
    lab.run(f"data.sample_submission = '{lab.write('sample.tsv', [(f'r{n}', 0.5) for n in range(40)], ('id', 'p'))}'")
    assert "has ids, but this file has none" in lab.refusal(*LATE, lab.write("late.tsv", lab.demo.test))


def test_a_late_file_of_another_kind_is_refused(lab):
    ids = lab.write("ids.tsv", lab.demo.test)
    lab.run()
    assert "is it a submission?" in lab.refusal(
        *LATE, lab.write("old.csv", [(n, n % 2) for n in range(40)], (), ","), "--no-test-header"
    )
    assert "most of the text would be lost" in lab.refusal(
        *LATE, lab.write("other.tsv", [("901 902", "903 904 1")] * 9)
    )
    assert "most of the text would be lost" in lab.refusal(
        "submit", "tiny", "--trial", "lexical", "--test", "other.tsv"
    )
    assert "40 with an empty side" in lab.refusal(*LATE, lab.write("half.tsv", [(a, "") for a, _ in lab.demo.test]))
    lab.as_words()
    lab.run()
    late = "submit", "tiny", "--test"
    assert "is it a submission?" in lab.refusal(*late, lab.write("old.csv", [(n, 0.5) for n in range(40)], (), ","))
    assert "holds token ids, but the train file holds text" in lab.refusal(*late, ids)


def test_an_inferred_length_does_not_bind_a_late_file(lab):
    greeting = "1 2 3 " * 13
    lab.write("late.tsv", [(greeting + a, greeting + b) for a, b in lab.demo.test])
    lab.run("finetune.pooling = 'difference'")
    assert len(set(lab.submitted("--trial", 0, "--test", "late.tsv").round(6))) > 35
    lab.run("name = 'set'\ndata.max_length = 32")
    assert "most of the text would be lost" in lab.refusal("submit", "set", "--test", "late.tsv")


def test_cut_text_is_mentioned_and_stops_a_run_where_it_is_most(lab):
    def padded(tokens):
        lab.write("train.tsv", [("1 " * tokens + a, "1 " * tokens + b, y) for a, b, y in lab.demo.train[:40]])
        return "study", "run", lab.study("pretrain.epochs = 0\nmodel.layers = 1")

    assert "100% of the pairs are cut to 512 tokens" in lab.call(*padded(300)).stdout
    late = lab.call(*LATE, "train.tsv", status=2)  # All that tells these pairs apart is cut off.
    assert "cut to 512 tokens" in late.stdout and "every test row would get the prediction" in late.stderr
    assert "accept the cut with data.max_length = 512" in lab.refusal(*padded(600))
    assert "cut to 16 tokens" in lab.call("study", "run", lab.study("data.max_length = 16")).stdout


def test_capitals_are_lowered_for_a_vocabulary_that_has_none(text):
    base = checkpoints.write_bert(Path("base"))
    (base / "tokenizer_config.json").write_text(json.dumps({"do_lower_case": False}))
    study = "model = { base = 'base', hidden = '-' }\npretrain = '-'"
    (lower,) = text.run(study).values()
    text.write("train.tsv", [(a.upper(), b.upper(), y) for a, b, y in text.demo.train])
    assert text.run(study)[1]["fold_aucs"] == lower["fold_aucs"]
    upper = text.write("late.tsv", [(a.upper(), b.upper()) for a, b in text.demo.test])
    np.testing.assert_allclose(text.submitted("--test", upper), text.submitted(), atol=1e-5)
    text.call("study", "export", "tiny", "--model", "model")
    assert AutoTokenizer.from_pretrained("model").tokenize("PLAY") == ["play"]


def test_a_base_that_cannot_read_the_language_is_refused(lab):
    lab.write("train.tsv", [(f"где {'я' * n}", f"кто {'ю' * n}", n % 2) for n in range(1, 40)])
    study = f"model = {{ base = '{checkpoints.write_bert(Path('base'))}', hidden = '-' }}\ndata.test = '-'"
    assert "100% of the tokens are unknown" in lab.refusal("study", "run", lab.study(study))
    assert lab.trained() == []
