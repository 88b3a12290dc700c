"""Why the public score may differ, and the write-up."""

from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import accuracy_score, roc_auc_score

from gaic_lab.api import Lab
from gaic_lab.data.demo import generate
from tests.tiny import SWITCHES

MARKUP = "<script>alert('天气')</script> {{ 7*7 }} &amp; \u202e"


def test_a_test_file_like_train_is_not_told_apart_and_a_shifted_one_is(lab):
    demo = generate(900, 300)
    lab.write("train.tsv", demo.train), lab.write("test.tsv", demo.test)
    lab.study()
    same = Lab().check("tiny.toml")
    assert abs(same["drift"]["auc"] - 0.5) < same["drift"]["margin"] < 0.07
    assert "can hardly tell" in same["drift"]["findings"][0] and "unknown" not in str(same["drift"]["findings"])
    assert (same["slices"], lab.trained()) == ([], [])

    lab.write("late.tsv", [(f"{a} 99991 99992 99993", b) for a, b in demo.test] + [row[:2] for row in demo.train[:100]])
    drift = lab.json("check", "tiny", "--test", "late.tsv")["drift"]
    assert drift["auc"] > 0.75 and set(drift["test_tokens"][:3]) == {"99991", "99992", "99993"}
    assert drift["test"]["repeated_pairs"] == pytest.approx(100 / 400 / 2, abs=0.02)  # A fold trains on half of them.
    assert drift["valid"]["repeated_pairs"] == drift["valid"]["shared_sentences"] == 0
    assert all(words in str(drift["findings"]) for words in ("more unknown tokens", "More test rows share"))


def test_slices_by_length_and_by_a_column_have_their_rows_scores(lab):
    rows = [(*row, "ab"[n < 50], n) for n, row in enumerate(lab.demo.train)]
    lab.write("train.tsv", rows, ("q1", "q2", "label", "topic", "age"))
    lab.run("pretrain.epochs = 0")
    slices, known = (
        lab.json("check", "tiny", "--trial", 0, "--by", "topic", "--by", "age")["slices"],
        Lab().out_of_fold("tiny"),
    )
    scores = {one["value"]: one["score"] for one in slices}
    assert scores["b"] == pytest.approx(roc_auc_score(known.label[:50], known.prediction[:50]))
    assert scores["0 to 39"] == pytest.approx(roc_auc_score(known.label[:40], known.prediction[:40]))
    by_length = [one for one in slices if one["by"] == "tokens in a pair"]
    assert [sum(one[key] for one in by_length) for key in ("share", "test_share")] == pytest.approx([1, 1])
    assert "of the test" in lab.call("check", "tiny").stdout
    assert "'topics' for --by" in lab.refusal("check", "tiny", "--by", "topics")


@pytest.mark.parametrize(("task", "header"), [("binary", ()), ("multiclass", ("q1", "q2", "label"))])
def test_a_labelled_late_file_is_scored(lab, task, header):
    lab.label_for(task)
    rows = lab.demo.train
    lab.write("train.tsv", rows[:100], header), lab.write("late.tsv", rows[100:], header)
    lab.run("pretrain.epochs = 0")
    record, labels = (
        lab.json("submit", "tiny", "--trial", "lexical", "--test", "late.tsv"),
        [row[2] for row in rows[100:]],
    )
    answers = [row[0] for row in lab.rows(record["file"])]
    expected = accuracy_score(labels, answers) if header else roc_auc_score(labels, np.array(answers, dtype=float))
    assert record["test_score"] == pytest.approx(expected)
    assert lab.json("submit", "tiny", "--trial", "lexical", "--test", "test.tsv")["test_score"] is None


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.text = [], set(), ""
        self.feed(Path(path).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, text):
        self.text += text


def test_the_report_stands_alone_keeps_text_as_text_and_its_command_gives_the_entry(lab):
    lab.write("train.tsv", [(f"{a} {MARKUP}", b, label) for a, b, label in lab.demo.train])
    lab.write("test.tsv", [(f"{a} {MARKUP}", b) for a, b in lab.demo.test])
    lab.run("pretrain.epochs = 0\n" + SWITCHES)
    Lab().note("tiny", 0, "</td></table><img src=x>")
    entry = lab.json("submit", "tiny", "--method", "mean", "--trial", "0,lexical")
    Lab().score("last", 0.61)
    lab.call("report", "tiny", "--out", "report.html")
    page = Page("report.html")
    assert not {"script", "img", "link", "a"} & set(page.tags) and not {"src", "href"} & page.attributes
    assert page.tags.count("svg") == 3
    for words in (MARKUP[:-1] + "\\u202e", "<img src=x>", f"{entry['score']:.5f}", "0.61", "fgm", 'name = "tiny"'):
        assert words in page.text
    command = next(line for line in page.text.splitlines() if line.startswith("gaic-lab submit"))
    assert lab.json(*command.split()[1:])["file"] == entry["file"]
    Path("mine.html").write_text("mine")
    assert "--force" in lab.refusal("report", "tiny", "--out", "mine.html")


@pytest.mark.parametrize("task", ["multiclass", "regression"])
def test_a_report_needs_no_submission_test_file_or_trick(lab, task):
    lab.label_for(task)
    lab.run("pretrain.epochs = 0\ndata.test = '-'")
    assert "Nothing has been submitted" in Page(Lab().report("tiny", "report.html")).text
