"""What is submitted is the best that there is, makes sense, and is reported as what it is."""

from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import f1_score, roc_auc_score

from gaic_lab.api import InputError, Lab
from gaic_lab.data.demo import generate
from tests import checkpoints


def import_(lab, oof, test, status=0):
    frame = Lab().out_of_fold("tiny", 0).assign(prediction=oof)
    frame.to_csv("oof.csv", index=False)
    command = "study", "import", "tiny", "--oof", "oof.csv", "--test", lab.write("theirs.csv", zip(test))
    return lab.call(*command, status=status).output


def test_a_run_submits_the_reference_that_beats_its_trials(lab):
    board = {trial["trial"]: trial["auc"] for trial in lab.json("study", "run", lab.study())}
    assert board[-1] > board[0]
    assert lab.json("submissions")[0]["members"] == {"tiny:lexical": 1.0}
    assert "The lexical reference scores better" in lab.call("submit", "tiny").stdout


def test_the_constant_answer_is_shown_and_submitted_where_it_is_a_rival(lab):
    labels = np.random.default_rng(0).random(160) < 0.8
    lab.write("train.tsv", [(a, b, int(y)) for (a, b, _), y in zip(lab.demo.train, labels, strict=True)])
    board = {trial["trial"]: trial for trial in lab.json("study", "run", lab.study("search.metric = 'f1'"))}
    assert list(board)[-2:] == [-2, -1]
    assert board[-2]["score"] == pytest.approx(f1_score(labels, np.ones(160)), abs=0.002)
    assert "one answer for every pair" in lab.call("leaderboard").stdout
    assert (
        set(lab.submitted("--trial", "constant"))
        == set(lab.submitted("--trial", "constant", "--test", "test.tsv"))
        == {1}
    )
    assert lab.json("compare", "tiny", 0, "constant")["b"] == "constant"


def test_a_sample_of_whole_numbers_gets_a_word_about_the_metric(lab):
    sample = f"data.sample_submission = '{lab.write('sample.csv', [(n % 2,) for n in range(40)], ('label',))}'\n"
    assert "holds whole numbers, but AUC" in lab.call("study", "run", lab.study(sample)).stdout
    assert "holds whole numbers" in lab.call("submit", "tiny").stdout
    assert "whole numbers" not in lab.call("study", "run", lab.study(sample + "search.metric = 'accuracy'")).stdout


def test_constant_predictions_are_neither_imported_nor_submitted(lab):
    lab.run()
    assert "every prediction is the same" in import_(lab, Lab().out_of_fold("tiny").label, [0.5] * 40, status=2)
    assert "nothing was written" in lab.refusal(
        "submit", "tiny", "--trial", "lexical", "--test", lab.write("late.tsv", [("1 2", "3 4")] * 9)
    )


@pytest.mark.parametrize(
    ("fault", "message"),
    [("in sample", "rows that it trained on"), ("shuffled", "another order"), ("shifted", "far from the out-of-fold")],
)
def test_a_doubtful_import_is_submitted_only_by_name(lab, fault, message):
    lab.run()
    own, test = Lab().out_of_fold("tiny", "lexical"), Lab().test_predictions("tiny", "lexical").prediction.to_numpy()
    oof = 0.45 * own.prediction + 0.5 * own.label if fault == "in sample" else own.prediction
    test = {"in sample": test, "shuffled": np.random.default_rng(0).permutation(test), "shifted": test / 10}[fault]
    assert message in import_(lab, oof, test)
    assert lab.json("leaderboard")[0]["trial"] == 1
    for blend in ([], ["--blend"], ["--method", "mean"]):
        assert "tiny:1" not in lab.json("submit", "tiny", *blend)["members"]
    assert message in lab.call("submit", "tiny", "--trial", 1).stdout


def test_a_sound_import_is_submitted_like_any_trial(lab):
    lab.run()
    oof, test = Lab().out_of_fold("tiny", "lexical").prediction, Lab().test_predictions("tiny", "lexical").prediction
    assert "Warning" not in import_(lab, oof, test)
    assert lab.json("submit", "tiny")["members"] == {"tiny:1": 1.0}


def test_late_answers_that_are_far_from_the_folds_are_mentioned(lab):
    lab.run()
    same = lab.write("late.tsv", [(a, a) for a, _ in lab.demo.test])
    assert "far from the out-of-fold" in lab.call("submit", "tiny", "--trial", "lexical", "--test", same).stdout
    assert "Warning" not in lab.call("submit", "tiny", "--trial", "lexical", "--test", "test.tsv").stdout


@pytest.mark.parametrize("metric", ["accuracy", "auc"])
@pytest.mark.parametrize("seed", range(3))
def test_a_blends_score_and_threshold_are_those_of_the_blend_that_is_submitted(lab, metric, seed):
    """Two imports on very different scales, so that each half of the hold-out may choose another."""
    lab.write("train.tsv", generate(600, 0).train)
    lab.run(f"data = {{ folds = '-', holdout = 0.3 }}\nsearch.metric = '{metric}'")
    rng, rows = np.random.default_rng(seed), Lab().out_of_fold("tiny", 0)
    signal, validated = rows.label.to_numpy() + 0.5 * rng.normal(size=600), rows.fold == 0
    oofs = [1 / (1 + np.exp(-signal + offset + 0.1 * rng.normal(size=600))) for offset in (-1, 2)]
    for oof in oofs:
        import_(lab, oof, oof[:40])
    blend = lab.json("submit", "tiny", "--blend", "--trial", "1,2")
    mixed = sum(weight * oofs[int(name[-1]) - 1] for name, weight in blend["members"].items())[validated]
    labels = rows.label[validated]
    if metric == "auc":
        assert 0 <= roc_auc_score(labels, mixed) - blend["score"] + 1e-9 < 0.015
    else:
        assert ((mixed > blend["threshold"]) == labels).mean() == max(((mixed > cut) == labels).mean() for cut in mixed)
    if len(blend["members"]) == 1:
        alone = lab.json("submit", "tiny", "--trial", *blend["members"])
        assert (blend["score"], blend["threshold"]) == pytest.approx((alone["score"], alone["threshold"]))


def test_one_fold_under_one_seed_names_no_winner(lab):
    lab.write("train.tsv", generate(600, 0).train)
    lab.run("data = { folds = '-', holdout = 0.4 }\nfinetune = { lr = 1e-6, pooling = 'difference' }")
    said = lab.call("study", "try", "tiny", "--set", "finetune.lr=0.01", "--set", "finetune.epochs=8").stdout
    assert "No verdict on trials 1 and 0: one fold under one seed" in said
    assert "The luck of the validation rows alone" in said


def test_two_pretrainings_name_no_winner_under_one_seed(lab):
    lab.run("[pretrain.tricks.swap]\nenabled = [false, true]")
    assert "do not share a pretraining" in lab.json("compare", "tiny", 0, 1)["missing"]
    assert [effect["verdict"] for effect in lab.json("effects", "tiny")] == ["needs seeds"]


def test_try_keeps_the_users_settings_on_another_base_and_finds_it_where_the_user_is(lab):
    checkpoints.write_bert(Path("p0"))
    Path("studies").mkdir()
    lab.call("study", "run", lab.study("data = { train = '../train.tsv', test = '-' }", "studies/tiny.toml"))
    said = lab.call("study", "try", "tiny", "--set", "model.base=p0").stdout
    params = lab.json("study", "show", "tiny", 1)["params"]
    assert (params["finetune.epochs"], params["finetune.lr"], params["pretrain.lr"]) == (1, 3e-3, 5e-5)
    assert "follow the change: model.shared_mark = false, pretrain.lr = 5e-05" in said
    assert "finetune.lr = 0.003 (default 3e-05)" in said


def test_label_smoothing_leaves_the_class_ratio_of_pseudo_labels_alone(lab):
    lab.write("train.tsv", [(a, b, int(n % 10 == 0)) for n, (a, b, _) in enumerate(lab.demo.train)])
    lab.run("[tricks]\npseudo_labels.soft = false\nlabel_smoothing = { enabled = [false, true], amount = 0.4 }")
    reports = [lab.json("study", "show", "tiny", trial)["folds"][0]["report"] for trial in (0, 1)]
    assert [report["pseudo_labels.positives_added"] for report in reports] == [4, 4]


def test_an_export_says_that_the_trial_averaged_both_orders(lab):
    lab.run("[tricks.both_orders]")
    said = lab.call("study", "export", "tiny", "--model", "model").stdout
    assert "needs the shared mark" in said
    assert all("outputs for (a, b) and (b, a)" in text for text in (said, Path("model/README.md").read_text()))


@pytest.mark.parametrize(("metric", "accepted"), [("f1", False), ("auc", False), ("log_loss", True)])
def test_a_public_score_must_be_a_possible_one(lab, metric, accepted):
    lab.run(f"search.metric = '{metric}'")
    lab.call("score", "last", 81.5, status=0 if accepted else 2)
    assert "not a possible" in lab.refusal("score", "last", -0.3)


def test_a_blend_of_ranks_does_not_force_the_train_files_share_of_matches_on_the_test(lab):
    lab.run("search.metric = 'accuracy'")
    same = lab.write("late.tsv", [(a, a) for a, _ in lab.demo.test])
    blend = "--method", "rank", "--trial", "lexical,lexical", "--test", same
    assert set(lab.submitted(*blend)) == set(lab.submitted("--trial", "lexical", "--test", same)) == {1}
    assert "far from the out-of-fold" in lab.call("submit", "tiny", *blend).stdout


def test_a_weak_models_own_test_file_raises_no_alarm(lab):
    assert (
        "Check the test file"
        not in lab.call("study", "run", lab.study("data.folds = 5")).stdout + lab.call("submit", "tiny").stdout
    )


def test_python_takes_one_trial_whole_and_no_unknown_blend(lab):
    lab.run()
    assert Lab().submit("tiny", "lexical")["members"] == {"tiny:lexical": 1.0}
    assert Lab().submit("tiny", 0)["members"] == {"tiny:0": 1.0}
    with pytest.raises(InputError, match="did you mean 'hill'"):
        Lab().submit("tiny", blend="hil")
    with pytest.raises(InputError, match="not a trial"):
        Lab().drop("tiny", None)


def test_a_public_score_goes_to_the_file_that_is_named(lab):
    lab.run()
    names = ["a.csv", "a.tsv", "sub_0.74.csv", "sub_0.csv"]
    for name in names:
        lab.call("submit", "tiny", "--out", name)
    for typed, meant in (("a.csv", "a.csv"), ("sub_0.74", "sub_0.74.csv")):
        assert lab.call("score", typed, 0.7).stdout.startswith(f"{meant}:")
