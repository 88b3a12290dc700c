"""Files that could be read in a wrong way without any error."""

from pathlib import Path

import pandas as pd
import pytest

from gaic_lab.data.study_files import StudyReader
from gaic_lab.data.submission_file import submission_files
from gaic_lab.errors import InputError
from gaic_lab.spec.settings import DataSettings


def table(labels, rows=60, start=0, **more):
    numbers = range(start, start + rows)
    texts = {"query": [f"ask {n} now" for n in numbers], "passage": [f"tell {n} more" for n in numbers]}
    return pd.DataFrame(texts | {"label": [labels[n % len(labels)] for n in numbers]} | more)


TEST = table([0], 4, 100, id=list("wxyz"))[["id", "query", "passage"]]


def load(metric=None, **settings):
    def saved(name, value):
        if not isinstance(value, pd.DataFrame):
            return value
        value.to_csv(f"{name}.csv", index=False)
        return f"{name}.csv"

    data = DataSettings.parse({name: saved(name, value) for name, value in settings.items()}, "data")
    return StudyReader(data, Path(), metric).load()


def sample(**columns):
    return {"test": TEST, "sample_submission": pd.DataFrame({"id": list("wxyz")} | columns)}


@pytest.mark.parametrize(
    ("labels", "columns", "fills"),
    [
        ([0, 1], {"duplicate": 0.5, "not_duplicate": 0.5}, [1, 0]),
        ([0, 1], {"prob_negative": 0.5, "prob_positive": 0.5}, [0, 1]),
        ([0, 1, 2], {"class_1": 0.2, "class_2": 0.4, "class_3": 0.4}, [0, 1, 2]),
        (["a", "b", "c"], {"label": "NA", "relatedness": "NA"}, ["answer", "id"]),
    ],
)
def test_a_samples_columns_go_by_their_names(lab, labels, columns, fills):
    found = load(train=table(labels), columns={"label": "label"}, **sample(**columns))
    assert found.submission_format.fills == ["id", *fills]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"train": table([0, 1, 2]), **sample(neutral=0.4, entailment=0.3, other=0.3)}, "after the classes: 0, 1, 2"),
        ({"train": table(list("abc")), **sample(judgment="NA", score="NA")}, "'judgment' or 'score'"),
        ({"train": table([-1, 0, 1, 2]), **sample(label=[-1, 0, 1, 2])}, "set data.missing"),
        ({"train": table([1, 2, 3]), **sample(label=3.27)}, "may be grades"),
        ({"train": table([0.5, 1.5, 4]), "extra": table([20, 100], start=60)}, "extra.csv: .* from 20 to 100"),
        ({"train": table([0.5, 1.5, 5]), "valid": table([0.1, 0.9], start=60)}, "valid.csv: .* on one scale"),
        ({"train": table([0, 1]), "extra": table([-1, 1], start=60)}, "extra.csv: it has the label -1"),
        ({"train": table([0, 1]), "valid": table([0, 1])}, "no row is left to train"),
        ({"train": table([0, 1], w=""), "columns": {"weight": "w"}}, "^train.csv, line 2: the weight"),
    ],
)
def test_what_could_mean_something_else_is_refused(lab, settings, message):
    with pytest.raises(InputError, match=message):
        load(**settings)


def test_the_user_can_say_which_labels_are_missing(lab):
    assert load(train=table([-1, 0, 1, 2]), missing=[]).rows.task.words == ("-1", "0", "1", "2")
    assert load(train=table([9, 0, 1]), missing=9).rows.placeholders == ["9"]


def test_a_sample_with_spaces_between_its_cells_is_followed(lab):
    Path("sample.txt").write_text("z 01\ny 01\nx 01\nw 01\n")
    found = load(train=table(["01", "02", "03"]), test=TEST, sample_submission="sample.txt")
    layout, task, answers = found.submission_format, found.rows.task, pd.Series([0, 1, 2, 0]).to_numpy()
    (content,) = submission_files(
        Path("a.txt"), False, layout, layout.columns(task, task.targets(answers), answers)
    ).values()
    assert content == b"z 01\ny 03\nx 02\nw 01\n"


def test_ids_that_pandas_stored_as_a_range_are_read(lab):
    TEST[["query", "passage"]].set_axis(pd.RangeIndex(9, 5, -1, name="id")).to_parquet("test.parquet")
    assert load(train=table([0, 1]), test="test.parquet").files["test.parquet"].ids == list("9876")


def test_one_shared_name_keeps_its_side(lab):
    test = TEST[["passage", "query"]].rename(columns={"passage": "doc"})
    assert load(train=table([0, 1]), test=test).files["test.csv"].columns == {"a": "query", "b": "doc"}


def test_extra_rows_stay_out_with_their_groups_dev_rows(lab):
    from gaic_lab.data.fold_rows import deal_rows

    parts = {"train": table([0, 1], g="old"), "valid": table([0, 1], start=60, g="new")}
    found = load(**parts, extra=table([0, 1], 2, 120, g=["old", "new"]), columns={"group": "g"}).dataset
    assert deal_rows(found.texts, found.split)[0].train.tolist() == [*range(60), 120]


def test_keys_on_one_side_beside_texts_and_a_judgement(lab):
    lab.write("bodies.csv", [(n, f"body {n} here") for n in range(9)], ("Body ID", "text"), ",")
    train = pd.DataFrame({"Headline": ["7"] + [f"news {n}" for n in range(29)], "Body ID": [1, 2, 3, 4, 5] * 6})
    train["Stance"] = ["agree", "discuss", "unrelated"] * 10
    found = load(train=train, lookup="bodies.csv", folds=2).rows.train[0]
    assert (found.a[0], found.b[0], found.columns["label"]) == ("7", "body 1 here", "Stance")
    with pytest.raises(InputError, match="has the texts of only one"):
        load(
            train=train.rename(columns={"Headline": "qid"}).assign(qid=[1, 2, 3] * 10),
            lookup="bodies.csv",
            columns=["qid", "Body ID"],
        )
