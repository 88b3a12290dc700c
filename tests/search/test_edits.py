"""Studies whose files change between runs."""

import pytest

from gaic_lab.api import InputError, Lab
from gaic_lab.spec.changes import changed
from tests.tiny import InlinePool


def test_an_interrupted_trial_goes_on_when_the_file_changes_back(lab, monkeypatch):
    submit = InlinePool.submit

    def interrupt(pool, assignment, busy, *, alone):
        if assignment.job.title == "fold":
            raise KeyboardInterrupt
        return submit(pool, assignment, busy, alone=alone)

    with monkeypatch.context() as patch:
        patch.setattr(InlinePool, "submit", interrupt)
        lab.call("study", "run", lab.study(), status=1)
    assert lab.run("finetune.lr = 1e-3")[0]["state"] == "pruned"
    assert lab.run()[0]["state"] == "complete"


def test_a_teachers_pretraining_is_paid_for_once(lab):
    space = "model.layers = [1, 2]\nsearch.keep = 0\n[tricks]\npseudo_labels = {}\nswap.enabled = [false, true]"
    assert len(lab.run(space)) == 4
    assert lab.trained().count("pretraining") == 2


def test_test_predictions_are_for_the_present_test_file(lab):
    lab.run()
    (lab.folder / "b.tsv").write_text("1 2\t3\n4\t5 6\n")
    lab.run('data.test = "b.tsv"')
    assert len(Lab().test_predictions("tiny")) == 2
    with pytest.raises(InputError, match="another test file"):
        Lab().test_predictions("tiny", 0)


def test_averaging_seeds_is_not_credited_to_a_blend(lab):
    (trial,) = lab.run("search.seeds = 2").values()
    blend = lab.json("submit", "tiny", "--method", "mean", "--trial", "0,0")
    assert blend["best_single"] == pytest.approx(blend["score"])
    assert blend["score"] != pytest.approx(trial["auc"])


def test_default_rates_follow_a_new_width():
    recipe = {"model.base": "scratch", "model.hidden": 128, "pretrain.lr": 3e-3, "finetune.lr": 7e-4}
    assert changed(recipe, {"model.hidden": 512}) == {"model.base": "scratch", "model.hidden": 512, "finetune.lr": 7e-4}
