import random
import shutil
import tomllib
from collections import Counter
from concurrent.futures import Future
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from types import SimpleNamespace

import optuna
import pytest
import tomli_w
from sklearn.metrics import roc_auc_score

from gaic_lab.data.demo import generate
from gaic_lab.execution.worker import run_assignment
from gaic_lab.search.proposals import opening
from gaic_lab.spec.space import Space
from gaic_lab.store.queries import load_trials
from tests import checkpoints
from tests.tiny import SWITCHES, InlinePool, merged

RANGE = "data.folds = 3\nfinetune.lr = { low = 1e-5, high = 2e-2, log = true }\nsearch.trials = 12\n"


def outcome(board):
    return {n: (trial["state"], trial["params"], trial["fold_aucs"]) for n, trial in board.items()}


@pytest.mark.parametrize("count", [1, 2, 5, 7, 13])
def test_the_opening_is_balanced_and_starts_with_no_tricks(count):
    space = Space.parse({"tricks": {f"t{n}": {"enabled": [True, False]} for n in range(count)}})
    rows = opening(space)
    assert not any(rows[0].values())
    assert all(2 * sum(row[key] for row in rows) == len(rows) for key in space.switches)
    for a, b in combinations(space.switches, 2):
        assert set(Counter((row[a], row[b]) for row in rows).values()) == {len(rows) // 4}


def test_pretraining_and_teachers_are_paid_for_once_in_a_workspace(lab):
    tricks = "[tricks]\npseudo_labels.enabled = [false, true]\nconfident_learning.enabled = [false, true]"
    board = lab.run(tricks)
    assert len(board) == 4  # The space is used up.
    assert Counter(lab.trained()) == {"lexical fold": 2, "pretraining": 1, "fold": 8, "inner fold": 6}
    assert outcome(lab.run(tricks)) == outcome(lab.run('name = "again"\n' + tricks)) == outcome(board)
    assert lab.trained() == []
    assert len(lab.json("submissions", "tiny")) == 1
    assert board[0]["seconds"] == lab.run('name = "plain"')[0]["seconds"]


def test_a_search_prunes_and_goes_the_same_way_in_pieces_or_side_by_side(lab):
    whole = lab.run(RANGE)
    pruned = [trial for trial in whole.values() if trial["state"] == "pruned"]
    assert pruned
    assert all(len(trial["fold_aucs"]) < 3 for trial in pruned)
    assert lab.trained().count("fold") == sum(len(trial["fold_aucs"]) for trial in whole.values())
    for trials in (3, 8, 12):
        pieces = lab.run('name = "pieces"\n' + RANGE, "--trials", trials, "--workers", 2)
    assert outcome(pieces) == outcome(whole)
    assert {t["state"] for t in lab.run('name = "all"\nsearch.pruning = false\n' + RANGE).values()} == {"complete"}


def test_an_edited_space_keeps_the_trials_that_still_apply(lab):
    lab.run("finetune.lr = [1e-3, 2e-3]\n[tricks.pseudo_labels]")
    lab.trained()
    board = lab.run("finetune.lr = [4e-3, 2e-3, 1e-3]\n[tricks.pseudo_labels]")
    assert sorted(trial["params"]["finetune.lr"] for trial in board.values()) == [1e-3, 2e-3, 4e-3]
    assert lab.trained() == ["fold", "fold"]
    assert len(lab.run("finetune.lr = [2e-3, 8e-3]\n[tricks.pseudo_labels]")) == 5  # It has a new teacher.


@pytest.mark.parametrize("edit", ["label", "folds"])
def test_edited_data_or_folds_never_mix_with_old_trials(lab, edit):
    lab.run()
    original = Path("train.tsv").read_text()
    if edit == "label":
        Path("train.tsv").write_text(original.replace("\t0\n", "\t1\n", 1))
    assert list(lab.run("data.fold_seed = 1" if edit == "folds" else "")) == [1]
    assert "different data or folds" in lab.refusal("compare", "tiny", 0, 1)
    assert "different data or folds" in lab.refusal("submit", "tiny", "--trial", 0)
    assert "1 trial(s) ran on earlier data" in lab.call("leaderboard").stdout
    Path("train.tsv").write_text(original)
    assert list(lab.run()) == [0]


def test_a_new_test_file_is_never_answered_with_old_predictions(lab):
    lab.run()
    lines = Path("test.tsv").read_text().splitlines(keepends=True)
    Path("test.tsv").write_text("".join(reversed(lines)))
    assert set(lab.run()) == {0, 1}
    assert list(lab.json("submit", "tiny")["members"]) == ["tiny:1"]
    assert "another test file" in lab.refusal("submit", "tiny", "--trial", 0)


@pytest.mark.parametrize("split", ['folds = "-", holdout = 0.25', "folds = 4, only_folds = [2]"])
def test_a_single_fold(lab, split):
    board = lab.run(f"data = {{ {split} }}\n" + SWITCHES)
    assert [len(trial["fold_aucs"]) for trial in board.values()] == [1] * 4
    lab.call("study", "export", "tiny", "--oof", "oof.csv")
    assert sum(row[3] != "" for row in lab.rows("oof.csv")[1:]) == pytest.approx(40, abs=3)
    compared = lab.json("compare", "tiny", 0, 1)
    assert compared["delta"] == pytest.approx(board[0]["auc"] - board[1]["auc"])
    assert (compared["low"], compared["high"]) == (None, None)
    assert compared["verdict"].startswith("No verdict")
    assert lab.json("submit", "tiny", "--blend")["rows"] == 40


def test_several_seeds(lab):
    (trial,) = lab.run("search.seeds = 2").values()
    fold_results = lab.json("study", "show", "tiny")["folds"]
    assert [(result["fold"], result["seed"]) for result in fold_results] == [(0, 0), (0, 1), (1, 0), (1, 1)]
    assert trial["auc"] == pytest.approx(sum(result["auc"] for result in fold_results) / 4)


@pytest.mark.parametrize(("metric", "best"), [("log_loss", min), ("f1", max), ("accuracy", max)])
def test_other_metrics_rank_their_own_way(lab, metric, best):
    board = list(lab.run(f'search.metric = "{metric}"\nfinetune.lr = [1e-5, 3e-3, 1e-2]').values())
    assert board[0]["score"] == best(trial["score"] for trial in board)
    assert all(0 < trial["auc"] < 1 for trial in board)
    values = {value for (value,) in lab.rows(lab.json("submit", "tiny", "--blend")["file"])}
    assert (values <= {"0", "1"}) == (metric != "log_loss")


def test_a_time_budget_stops_a_run_that_then_resumes(lab):
    assert "are up" in lab.call("study", "run", lab.study(SWITCHES), "--minutes", 1e-6).stdout
    assert [trial["state"] for trial in lab.run(SWITCHES).values()] == ["complete"] * 4


def test_weights_are_kept_for_the_best_and_the_submitted(lab):
    worst = list(lab.run("search.keep = 1\n" + SWITCHES))[-1]

    def with_weights():
        trials, artifacts = load_trials(lab.workspace, detail=True), lab.workspace.artifacts
        return {
            t.number for t in trials if all(artifacts.weights_path(result.job).exists() for result in t.fold_results)
        }

    (best,) = with_weights()
    lab.trained()
    lab.call("submit", "tiny", "--trial", worst, "--test", "test.tsv")
    assert Counter(lab.trained()) == {"fold": 2, "scoring": 2}
    lab.call("gc")
    assert with_weights() == {best, worst}

    lab.call("study", "delete", "tiny", "--yes")
    assert sum(usage["spare_files"] for usage in lab.json("gc", "--dry-run")) > 10
    lab.call("gc")
    assert sum(usage["kept_bytes"] + usage["spare_bytes"] for usage in lab.json("gc")) == 0
    assert lab.json("study", "list") == []
    assert optuna.get_all_study_names("sqlite:///db/lab.db") == []


def test_optuna_reads_the_trials_from_the_same_file(lab):
    for changes in ("finetune.lr = [1e-3, 2e-3]", "finetune.lr = [3e-3, 2e-3, 1e-3]"):
        board = lab.run(changes)
        copy = optuna.load_study(study_name="tiny", storage="sqlite:///db/lab.db")
        assert {t.number: (t.value, t.params["finetune.lr"]) for t in copy.trials} == {
            n: (trial["auc"], trial["params"]["finetune.lr"]) for n, trial in board.items()
        }


def test_a_moved_workspace_still_works(lab, tmp_path_factory, monkeypatch):
    before = lab.run()
    lab.trained()
    moved = shutil.copytree(lab.folder, tmp_path_factory.mktemp("new") / "a 100% new [place]?")
    shutil.rmtree(lab.folder)
    lab.folder = moved
    monkeypatch.chdir(moved)
    assert outcome(lab.run()) == outcome(before)
    assert lab.trained() == []
    assert lab.json("study", "try", "tiny", "--set", "tricks.fgm=true")["state"] == "complete"


@pytest.mark.parametrize(
    "path", sorted((Path(__file__).parents[2] / "studies").glob("[!d]*.toml")), ids=lambda p: p.name
)
def test_a_ready_study_runs_at_tiny_size(lab, path):
    tables = tomllib.loads(path.read_text(encoding="utf-8"))
    small = {"data": {"train": "train.tsv", "test": "test.tsv"}, "finetune": {"epochs": 1}}
    small["data"] |= dict.fromkeys(("sample_submission", "only_folds"), "-")
    if "valid" in tables["data"]:
        lab.label_for("multiclass" if tables["search"]["metric"] == "accuracy" else "regression")
        lab.write("train.tsv", lab.demo.train[:100])
        small["data"] |= {"valid": lab.write("dev.tsv", lab.demo.train[100:]), "columns": "-"}
    elif "holdout" not in tables["data"]:
        small["data"]["folds"] = 2
    if tables.get("pretrain", {}).get("epochs"):
        small["pretrain"] = {"epochs": 1}
    base = tables["model"].get("base", "scratch")
    make = checkpoints.write_nezha if "nezha" in base.lower() else checkpoints.write_bert
    small["model"] = {"hidden": 16} if base == "scratch" else {"base": str(make(lab.folder / "base"))}
    if "teacher" in tables:
        small["teacher"] = {key: small[key] for key in ("model", "pretrain", "finetune")}
    Path("ready.toml").write_text(tomli_w.dumps(merged(tables, small)), encoding="utf-8")
    states = [trial["state"] for trial in lab.json("study", "run", "ready.toml", "--trials", 3)]
    assert set(states) == {"complete", "reference"}


def test_an_idle_worker_starts_a_later_trials_pretraining(lab, monkeypatch):
    waiting, submit = [], InlinePool.submit

    def hold_until_both_work(pool, assignment, busy, *, alone):
        done = submit(pool, assignment, busy, alone=alone) if assignment.job.title != "pretraining" else Future()
        if not done.done():
            waiting.append((assignment, done))
        for held, pending in waiting if len(waiting) == 2 else []:
            if not pending.done():
                pending.set_result(submit(pool, held, busy, alone=alone).result())
        return done

    monkeypatch.setattr(InlinePool, "submit", hold_until_both_work)
    board = lab.run('model.architecture = ["bert", "nezha"]\n' + SWITCHES, "--workers", 2, "--minutes", 1)
    assert len(board) == 8
    assert "running" not in {trial["state"] for trial in board.values()}


def test_a_study_beats_chance_on_test_rows_whose_labels_it_never_saw(lab):
    rows = generate(1800, 0).train
    Path("train.tsv").write_text("".join(f"{a}\t{b}\t{label}\n" for a, b, label in rows[:1400]))
    Path("test.tsv").write_text("".join(f"{a}\t{b}\n" for a, b, _ in rows[1400:]))
    (trial,) = lab.run('model.layers = 1\nfinetune = { epochs = 5, lr = 6e-3, pooling = "difference" }').values()
    hidden = [label for *_, label in rows[1400:]]
    assert trial["auc"] > 0.8
    assert roc_auc_score(hidden, lab.submitted("--trial", 0)) > 0.8
    assert roc_auc_score(hidden, lab.submitted("--trial", 0, "--test", "test.tsv")) > 0.8


@pytest.mark.parametrize("seed", [0, 1])
def test_the_outcome_does_not_depend_on_which_worker_finishes_first(lab, monkeypatch, seed):
    study = RANGE + "[tricks.pseudo_labels]\nenabled = [false, true]"
    in_order = outcome(lab.run(study, "--workers", 2))
    shutil.rmtree("db")
    started, overtakes, rng = {}, [], random.Random(seed)

    def start(pool, assignment, busy, *, alone):
        started[pending := Future()] = assignment
        return pending

    def finish_one(running, *_):
        oldest, pending = next(iter(started)), rng.choice(list(started))
        overtakes.append(pending is not oldest)
        pending.set_result(run_assignment(replace(started.pop(pending), device="cpu")))
        return SimpleNamespace(done=[pending])

    monkeypatch.setattr(InlinePool, "submit", start)
    monkeypatch.setattr("gaic_lab.execution.dispatcher.wait", finish_one)
    assert outcome(lab.run(study, "--workers", 2)) == in_order
    assert sum(overtakes) > 5
    assert "pruned" in {state for state, *_ in in_order.values()}
