import pickle
import shutil
import sqlite3
from pathlib import Path

import numpy as np
import pytest
from sqlalchemy.engine.default import DefaultDialect

from tests.faults.processes import outcome
from tests.tiny import SWITCHES

GREEDY = """
import pathlib, torch
from gaic_lab.training.trick import Trick

class Greedy(Trick):
    def start(self, run):
        if not pathlib.Path("more memory").exists():
            torch.empty(2**50)
"""


def test_a_nan_fails_one_trial_for_good(lab):
    board = lab.run("finetune.lr = [3e-3, 1e30, 1e-3]")
    failed = list(board.values())[-1]
    assert [trial["state"] for trial in board.values()] == ["complete", "complete", "failed"]
    assert (failed["auc"], failed["params"]["finetune.lr"]) == (None, 1e30)
    assert "NaN" in lab.call("leaderboard").stdout
    assert "DivergedError" in lab.call("study", "show", "tiny", failed["trial"]).stdout
    lab.trained()
    lab.run("finetune.lr = [3e-3, 1e30, 1e-3]")
    assert lab.trained() == []


def test_out_of_memory_fails_one_trial_which_the_next_run_tries_again(lab):
    Path("greedy.py").write_text(GREEDY)
    study = '[tricks.greedy]\nfile = "greedy.py"\nenabled = [false, true]'
    assert "out of memory" in lab.run(study)[1]["failure"]
    Path("more memory").touch()
    assert {n: trial["state"] for n, trial in lab.run(study).items()} == {0: "complete", 1: "complete"}


@pytest.mark.parametrize("write", ["CREATE TABLE study_directions", "INSERT INTO trial_values"])
def test_a_disk_that_fills_under_optunas_tables_gets_advice_and_loses_nothing(lab, monkeypatch, write):
    execute = DefaultDialect.do_execute

    def or_fail(dialect, cursor, statement, *rest):
        if write in statement:
            raise sqlite3.OperationalError("database or disk is full")
        execute(dialect, cursor, statement, *rest)

    with monkeypatch.context() as patch:
        patch.setattr(DefaultDialect, "do_execute", or_fail)
        patch.setattr("optuna.storages._rdb.storage.random.random", lambda: 0)  # It would wait between tries.
        assert "disk is full. Finished work is kept" in lab.call("study", "run", lab.study(), status=1).stderr
    assert lab.trained()
    assert lab.run()[0]["state"] == "complete"
    assert lab.trained() == []


def test_repeated_failures_stop_the_study_with_advice(lab):
    message = lab.call("study", "run", lab.study("finetune.lr = { low = 1e14, high = 1e15 }"), status=1).stderr
    assert "3 trials failed in a row" in message
    assert "lower the learning rate" in message
    assert (
        "every trial failed" in lab.call("study", "run", lab.study('name = "one"\nfinetune.lr = 1e30'), status=1).stderr
    )


@pytest.mark.parametrize("damage", ["truncate", "delete", "flip"])
def test_damaged_artifacts_are_noticed_and_made_again(lab, damage):
    study = SWITCHES + "[tricks.pseudo_labels]"
    before = lab.json("study", "run", lab.study(study), "--trials", 3)
    submission = Path(lab.json("submit", "tiny")["file"]).read_text()
    for path in Path("db/artifacts").glob("*/*.[ns]*"):
        raw = path.read_bytes()
        if damage == "delete":
            path.unlink()
        elif damage == "truncate" or path.suffix != ".npz":
            path.write_bytes(raw[: len(raw) // 2])
        else:
            path.write_bytes(raw[:200] + bytes([raw[200] ^ 1]) + raw[201:])
    assert "`gaic-lab study run` makes it again" in lab.call("labels", "tiny", status=1).stderr
    assert outcome(lab.json("study", "run", "tiny.toml", "--trials", 3)) == outcome(before)
    assert Path(lab.json("submit", "tiny")["file"]).read_text() == submission


def test_lost_pretraining_is_trained_again_for_a_new_trial(lab):
    lab.run(SWITCHES, "--trials", 1)
    shutil.rmtree("db/artifacts/weights")
    lab.trained()
    assert len(lab.run(SWITCHES, "--trials", 2)) == 2
    assert lab.trained() == ["pretraining", "fold", "fold"]


class Payload:
    def __reduce__(self):
        return Path.touch, (Path("ran"),)


def test_a_pickle_among_the_artifacts_is_never_loaded(lab):
    lab.run()
    for n, path in enumerate(Path("db/artifacts/results").iterdir()):
        with path.open("wb") as file:
            pickle.dump(Payload(), file) if n % 2 else np.savez(file, valid=np.array([Payload()]))
    lab.call("compare", "tiny", 0, "lexical", status=1)
    assert not Path("ran").exists()
