"""Splitting a study's rows."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gaic_lab.data.folds import NEVER_VALIDATED, assign_folds, group_rows
from gaic_lab.data.study_files import StudyReader
from gaic_lab.errors import InputError
from gaic_lab.spec.settings import DataSettings

ROWS = [(f"left {n // 2}", f"right {n}", int(n % 3 == 0)) for n in range(60)]
PAIRS = st.lists(st.tuples(st.integers(0, 40), st.integers(0, 40)), min_size=1, max_size=40).map(np.array)


def load(folder, rows=ROWS, **settings):
    (folder / "train.tsv").write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))
    return StudyReader(DataSettings.parse({"train": "train.tsv"} | settings, "data"), folder).load().dataset


@given(PAIRS)
def test_no_sentence_is_in_two_folds(pairs):
    groups, split_rows = group_rows(pairs, pairs[:, 1] % 2, len(pairs))
    folds = assign_folds(groups, (pairs[:, 0] % 2).astype(np.int8), [1 / 3] * 3, np.random.default_rng(0))
    assert split_rows == 0
    assert all(len(set(folds[(pairs == sentence).any(axis=1)])) == 1 for sentence in np.unique(pairs))


@given(PAIRS, st.integers(1, 5))
def test_mirrored_pairs_stay_together_in_a_split_component(pairs, largest):
    groups, _ = group_rows(np.concatenate([pairs, pairs[:, ::-1]]), np.arange(2 * len(pairs)) % 3 == 0, largest)
    assert groups[: len(pairs)].tolist() == groups[len(pairs) :].tolist()


@given(st.integers(1, 200), st.integers(1, 200), st.integers(2, 10))
def test_single_rows_are_stratified_exactly(negatives, positives, count):
    labels = np.repeat([0, 1], [negatives, positives]).astype(np.int8)
    folds = assign_folds(np.arange(len(labels)), labels, [1 / count] * count, np.random.default_rng(0))
    assert all(np.ptp(np.bincount(folds[labels == label], minlength=count)) <= 1 for label in (0, 1))


def test_the_split_follows_its_seed_and_the_labels(tmp_path):
    key = load(tmp_path).split_key
    assert load(tmp_path).split_key == key != load(tmp_path, fold_seed=1).split_key
    assert load(tmp_path, [*ROWS[:-1], (*ROWS[-1][:2], 1)]).split_key != key


def test_holdout_and_some_folds(tmp_path):
    assert {fold: len(rows) for fold, rows in load(tmp_path, holdout=0.2).split.rows.items()} == {0: 12}
    assert load(tmp_path, only_folds=[3]).split.rows[3].tolist() == load(tmp_path).split.rows[3].tolist()


def test_own_folds(tmp_path):
    folds = [NEVER_VALIDATED, 0, 1, 4] * 15
    rows = [("a", "b", "label", "fold"), *((*row, fold) for row, fold in zip(ROWS, folds, strict=True))]
    assert load(tmp_path, rows, fold_column="fold").split.folds.tolist() == folds


@pytest.mark.parametrize(
    ("rows", "settings", "message"),
    [
        (ROWS[::3], {}, "every label is 1"),
        ([("a", "b", "label"), *((a, "", label) for a, _, label in ROWS)], {}, "empty in every row"),
        (ROWS[:4], {}, r"4 rows are too few for data\.folds = 5"),
        (ROWS[:6], {}, "has labels of only one kind"),
        (ROWS, {"only_folds": [5]}, r"data\.only_folds = \[5\]"),
    ],
)
def test_data_that_cannot_be_split(tmp_path, rows, settings, message):
    with pytest.raises(InputError, match=rf"train\.tsv: .*{message}"):
        load(tmp_path, rows, **settings)


def test_queries_against_a_few_intents_are_split_by_query(tmp_path):
    rows = [(f"query {n}", f"intent {k}", int(n % 4 == k)) for n in range(200) for k in range(4)]
    split = load(tmp_path, rows).split
    assert not np.ptp(split.folds.reshape(-1, 4), axis=1).any()
    assert np.bincount(split.folds, split.labels).tolist() == [40] * 5
