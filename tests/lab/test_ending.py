"""How a run ends: the submission that it keeps ready, blends, the stacker and refits."""

import numpy as np
import pytest

from gaic_lab.analysis.blend import fit_blend
from gaic_lab.analysis.scoring import fold_scores
from gaic_lab.api import Lab, Options, Reporter
from gaic_lab.data.split import Split
from gaic_lab.tasks.binary import BINARY
from gaic_lab.tasks.metrics import AUC
from tests.tiny import SWITCHES, InlinePool

BUDGET = "pretrain.epochs = 0\nsearch = { minutes = 60, blend = true }\ntrees = {}\n"


def test_a_run_that_is_stopped_leaves_its_best_submission_so_far_and_sets_the_others_aside(lab):
    class Stopper(Reporter):
        def say(self, line):
            if line.startswith("trial 0"):
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        Lab().run(lab.study(BUDGET), submit=True, options=Options(reporter=Stopper()))
    *earlier, logged = lab.json("submissions")
    assert [f"submissions/{path.name}" for path in lab.workspace.submissions.glob("*.csv")] == [logged["file"]]
    assert all(one["file"].startswith("submissions/earlier/") and lab.rows(one["file"]) for one in earlier)
    assert Lab().score(earlier[0]["file"].replace("earlier/", ""), 0.5)["submission"] == earlier[0]["submission"]
    assert len(lab.rows(logged["file"])) == 40
    assert logged["score"] >= Lab().leaderboard("tiny").score.max() - 1e-9


def test_a_submission_that_was_scored_meanwhile_stays_where_it_is(lab):
    class Uploader(Reporter):
        def say(self, line):
            if "So far" in line and "trial-lexical" in line:
                Lab().score("last", 0.5)

    lab.write("train.tsv", [(a, b, int(len(a) > len(b))) for a, b, _ in lab.demo.train])  # Only the trees can tell.
    Lab().run(lab.study(BUDGET), submit=True, options=Options(reporter=Uploader()))
    first, *_, last = lab.json("submissions")
    assert (first["public"], last["public"]) == (0.5, None)
    assert (lab.folder / first["file"]).parent == lab.workspace.submissions


@pytest.mark.parametrize("blends", [False, True])
def test_a_run_submits_the_blend_only_if_its_file_asks_and_cross_fitting_favours_it(lab, blends):
    lab.run("pretrain.epochs = 0")
    labels, rng = np.array([label for *_, label in lab.demo.train]), np.random.default_rng(0)
    for _ in range(2):
        oof = Lab().out_of_fold("tiny").assign(prediction=BINARY.link(2 * labels - 1 + rng.normal(size=160)))
        noise = BINARY.link(rng.choice([-1, 1], 40) + rng.normal(size=40))
        Lab().import_predictions("tiny", oof, test=Lab().test_predictions("tiny").assign(prediction=noise))
    lab.run(f"pretrain.epochs = 0\nsearch.blend = {str(blends).lower()}")
    last = lab.json("submissions")[-1]
    assert last["method"] in (("hill", "stack") if blends else ("trial",))
    assert (lab.json("submit", "tiny", "--method", "best")["file"] == last["file"]) == blends


def test_the_best_way_to_blend_is_one_trial_alone_where_nothing_adds_to_it(lab):
    lab.run("pretrain.epochs = 0\nfinetune.lr = 1e-9\nsearch.blend = true")
    run = lab.json("submissions")[-1]
    assert lab.json("submit", "tiny", "--method", "best")["members"] == run["members"] == {"tiny:lexical": 1}
    assert Lab().out_of_fold("tiny", blend="best").equals(Lab().out_of_fold("tiny", "lexical"))


def split_of(labels):
    return Split(labels, np.arange(len(labels)) % 5, np.arange(len(labels)), False, BINARY)


def test_a_stacker_finds_what_no_mean_can():
    rng = np.random.default_rng(0)
    labels, noise = rng.integers(2, size=1000).astype(np.int8), 2 * rng.normal(size=1000)
    candidates = [BINARY.link(labels + noise + rng.normal(size=1000) / 3), BINARY.link(noise)]
    hill, stack = (fit_blend(candidates, split_of(labels), AUC, method, False) for method in ("hill", "stack"))
    assert stack.score > hill.score + 0.2
    best = fit_blend(candidates, split_of(labels), AUC, "best", False)
    assert (best.method, best.score) == ("stack", stack.score)
    assert stack.apply(BINARY, AUC, candidates) == pytest.approx(stack.out_of_fold)


def test_similar_leaders_and_repeats_do_not_crowd_the_references_out_of_a_stacker(lab):
    lab.call("study", "run", lab.study("pretrain.epochs = 0\nname = 'twin'", "twin.toml"))
    lab.run("pretrain.epochs = 0")
    assert set(lab.json("submit", "tiny", "--method", "mean", "--across")["members"]) == {"tiny:0", "tiny:lexical"}
    rng = np.random.default_rng(0)
    labels, noise = rng.integers(2, size=1000).astype(np.int8), 2 * rng.normal(size=1000)
    candidates = [*(BINARY.link(labels + noise + rng.normal(size=1000) / 3) for _ in range(4)), BINARY.link(noise)]
    crowded, whole = (fit_blend(candidates, split_of(labels), AUC, "stack", False, unlike) for unlike in ([], [4]))
    assert whole.score > crowded.score + 0.1


def test_a_stackers_score_is_not_flattered_by_the_rows_that_it_was_fitted_on():
    rng, fitted, reported = np.random.default_rng(0), [], []
    for _ in range(4):
        split = split_of(rng.integers(2, size=200).astype(np.int8))
        blend = fit_blend(list(rng.random((8, 200))), split, AUC, "stack", True)
        fitted += fold_scores(AUC, split, blend.out_of_fold, list(split.rows))
        reported.append(blend.score)
    assert np.mean(fitted) > 0.58
    assert np.mean(reported) == pytest.approx(0.5, abs=0.04)


@pytest.mark.parametrize("task", ["multiclass", "regression"])
def test_a_stacker_submits_other_tasks(lab, task):
    lab.label_for(task)
    lab.run("pretrain.epochs = 0")
    written = lab.json("submit", "tiny", "--method", "stack")
    assert written["score"] > Lab().leaderboard("tiny").set_index("trial").score[-1] - 0.1
    assert len({row[0] for row in lab.rows(written["file"])}) > 1


def test_a_refit_trains_on_every_row_and_changes_no_score_threshold_or_weight(lab):
    lab.run("search.metric = 'f1'\ntricks.pseudo_labels = {}")
    board, blend = lab.json("leaderboard"), ("submit", "tiny", "--method", "mean", "--trial", "0,lexical")
    plain = lab.json(*blend)
    lab.trained()
    refitted = lab.json(*blend, "--refit")
    assert {(len(one.job.part.train), len(one.job.part.valid)) for one in InlinePool.assignments} == {(160, 0)}
    assert sorted(lab.trained()) == ["fold", "fold", "lexical fold"]  # The teacher too, and no pretraining.
    assert all(refitted[name] == plain[name] for name in ("score", "threshold", "members"))
    assert (plain["refit"], refitted["refit"], lab.json("leaderboard")) == (False, True, board)


def test_a_refit_scores_a_late_file_and_is_trained_once(lab):
    lab.run("pretrain.epochs = 0")
    own = lab.submitted("--refit")
    assert not np.allclose(own, lab.submitted())
    lab.trained()
    late = lab.submitted("--refit", "--test", lab.write("late.tsv", lab.demo.test[::-1]))
    assert late[::-1] == pytest.approx(own, abs=1e-5)
    assert lab.trained() == ["scoring"]


def test_an_import_cannot_be_refitted(lab):
    lab.run("pretrain.epochs = 0\n" + SWITCHES, "--trials", 1)
    number = Lab().import_predictions("tiny", Lab().out_of_fold("tiny"), test=Lab().test_predictions("tiny"))
    assert "cannot be refitted" in lab.refusal("submit", "tiny", "--trial", number, "--refit")
