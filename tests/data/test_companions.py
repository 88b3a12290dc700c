"""A test file is read in the light of its train file."""

import numpy as np
import pytest

from gaic_lab.data.pairs import Pairs
from gaic_lab.data.study_files import StudyReader
from gaic_lab.data.submission_format import SubmissionFormat
from gaic_lab.errors import InputError
from gaic_lab.spec.settings import DataSettings

TRAIN = "".join(f"ask {n},tell {n},web,{n % 2}\n" for n in range(8))


def read_test(folder, train, test, **settings):
    (folder / "train.csv").write_text(train)
    (folder / "test.csv").write_text(test)
    data = DataSettings.parse({"train": "train.csv", "test": "test.csv", "folds": 2} | settings, "")
    pairs = StudyReader(data, folder).load().files["test.csv"]
    return list(zip(pairs.a, pairs.b, strict=True))


def test_an_empty_row_without_an_id_keeps_its_place(tmp_path):
    found = read_test(tmp_path, "q1,q2,source,label\n" + TRAIN, "q1,q2\nx y,z\n,\nu,v w\n,\n,\n")
    assert found == [("x y", "z"), ("", ""), ("u", "v w")]


def test_texts_are_found_by_the_train_files_names(tmp_path):
    test = "id,title,query\n7,a title,a query\n8,b title,b query\n"
    found = read_test(tmp_path, "query,title,source,label\n" + TRAIN, test, columns=[1, 2, 4])
    assert found == [("a query", "a title"), ("b query", "b title")]


@pytest.mark.parametrize(
    "test",
    [
        "q1,label\nx y,1\nu v,0\n",
        "q1,source\nx y,web\nu v,web\n",
        "pair_ID,q1,relatedness_score,entailment_judgment\n4,x y,3.6,NEUTRAL\n7,u v,3.4,ENTAILMENT\n",
    ],
)
def test_no_other_column_stands_in_for_a_missing_text(tmp_path, test):
    with pytest.raises(InputError, match=r"no column 'q2' for one of the two texts|cannot tell which column"):
        read_test(tmp_path, "q1,q2,source,label\n" + TRAIN, test)


def test_one_renamed_text_is_still_found(tmp_path):
    found = read_test(tmp_path, "q1,q2,source,label\n" + TRAIN, "other,q1\nx y,a b\nu v,c d\n")
    assert found == [("a b", "x y"), ("c d", "u v")]


def test_column_numbers_that_would_take_an_id_for_a_text_are_refused(tmp_path):
    with pytest.raises(InputError, match="takes an id for a text"):
        read_test(tmp_path, TRAIN, "7,x y,z\n8,u,v w\n", columns=[1, 2, 4])


def test_a_stated_header_never_eats_a_test_row(tmp_path):
    with pytest.raises(InputError, match="none of the train file's column names"):
        read_test(tmp_path, "q1,q2,source,label\n" + TRAIN, "x y,z\nu,v w\n", header=True)


def test_a_late_file_gets_row_numbers_only_where_the_contest_had_them():
    late, fills = Pairs(list("abc"), list("def")), ["id", "answer"]
    numbered = SubmissionFormat(["row", "p"], [["2", "1"]], np.array([1, 0]), fills).for_late_file(late)
    assert (numbered.header, numbered.ids) == (["row", "p"], [["1", "2", "3"]])
    assert SubmissionFormat(["id", "p"], [["x", "y"]], np.arange(2), fills).for_late_file(late) is None


def test_a_padded_title_above_pairs_with_no_header_is_no_row(tmp_path):
    pairs = "".join(f"ask {n} now,tell {n} now\n" for n in range(5))
    with pytest.raises(InputError, match="line 1: if 'Test pairs, May' is a title"):
        read_test(tmp_path, TRAIN, '"Test pairs, May",\n,\n' + pairs, columns=[1, 2, 4])
    assert len(read_test(tmp_path, TRAIN, "half a pair,\n" + pairs, columns=[1, 2, 4], test_header=False)) == 6


@pytest.mark.parametrize("header", ["用户问,标准问", "原问题,相似问", "str1,str2", "original,paraphrase", "1,2"])
def test_a_header_is_noticed_among_pairs_that_are_as_short_as_names(tmp_path, header):
    pairs = [(f"打开{word}", f"关闭{word}") for word in "灯门窗书"]
    train, test = (
        "".join(f"{a},{b}{end(n)}\n" for n, (a, b) in enumerate(pairs)) for end in (lambda n: f",{n % 2}", lambda n: "")
    )
    assert read_test(tmp_path, train, test) == pairs
    if header == "1,2":
        assert read_test(tmp_path, train, f"{header}\n{test}") == pairs
    else:
        with pytest.raises(InputError, match="a header or a pair"):
            read_test(tmp_path, train, f"{header}\n{test}")
