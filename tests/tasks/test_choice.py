"""Telling the task from the labels."""

from collections import Counter

import pytest

from gaic_lab.errors import InputError
from gaic_lab.tasks.binary import Binary
from gaic_lab.tasks.choice import Wanted, choose_task, restore_task
from gaic_lab.tasks.multiclass import Multiclass
from gaic_lab.tasks.regression import Regression


def choose(common, rare="", **wanted):
    return choose_task(Counter(common.split("|") * 50 + (rare.split("|") if rare else [])), Wanted(**wanted))


@pytest.mark.parametrize(
    ("common", "rare", "wanted", "expected"),
    [
        ("0|1", "-1||?", {}, Binary()),
        ("1.0|0.0|1", "", {}, Binary()),
        ("1|-1", "", {}, Binary(words=("-1", "1"))),
        ("entailment|not_entailment", "", {}, Binary(words=("not_entailment", "entailment"))),
        ("相似|不相似", "", {}, Binary(words=("不相似", "相似"))),
        ("1|2", "", {"positive": 1}, Binary(words=("2", "1"))),
        ("cat|dog", "", {"positive": "Cat"}, Binary(words=("dog", "cat"))),
        ("0|0.25|0.9", "", {}, Binary()),
        ("0|0.25|0.9", "", {"metric": "spearman"}, Regression(high=0.9)),
        (
            "neutral|entailment|contradiction",
            "-|Neutral",
            {},
            Multiclass(words=("contradiction", "entailment", "neutral")),
        ),
        ("0|1|2", "-1", {}, Multiclass(words=("0", "1", "2"))),
        ("-1|0|1", "", {"task": "multiclass"}, Multiclass(words=("-1", "0", "1"))),
        ("1|2|3|4|5", "", {"metric": "rmse"}, Regression(low=1, high=5)),
        ("0,5|4,25|3", "", {}, Regression(low=0.5, high=4.25)),
        ("-1|-0.5|2.5", "", {}, Regression(low=-1, high=2.5)),
        ("1.5|2|3", "４５", {"task": "regression"}, Regression(low=1.5, high=45)),
        ("-1", "", {}, None),
    ],
)
def test_the_task_follows_from_the_labels_and_the_metric(common, rare, wanted, expected):
    assert choose(common, rare, **wanted) == expected
    assert expected is None or restore_task(expected.record()) == expected


@pytest.mark.parametrize(
    ("common", "rare", "wanted", "message"),
    [
        ("1|2", "", {}, "which of the labels 1, 2 is the match; set data.positive"),
        ("-1|0|1", "", {}, "set data.task to binary if those have no label"),
        ("0|1", "2", {}, "the label '2' is not 0 or 1"),
        ("a|b|c", "d", {}, "the label 'd' is not a or b or c"),
        ("a|b|c", "", {"metric": "auc"}, "auc cannot score a multiclass task"),
        ("1.5|2|3|5", "45", {}, "the label '45' lies far from the others, 1.5 to 5"),
        ("1.5|2|3", "high", {}, "'high' is not a number"),
        ("0|1", "", {"positive": "maybe"}, "but the labels are 0, 1"),
        ("0|1", "", {"task": "regression", "metric": "f1"}, "f1 cannot score a regression task"),
    ],
)
def test_doubtful_labels_are_asked_about(common, rare, wanted, message):
    with pytest.raises(InputError, match=message):
        choose(common, rare, **wanted)
