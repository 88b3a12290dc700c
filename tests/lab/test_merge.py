"""Taking in a teammate's workspace."""

import sqlite3
from contextlib import closing
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest

from gaic_lab.api import Lab
from tests.tiny import TinyLab
from tests.tui.driving import edit_trial

PLAIN = "pretrain.epochs = 0\n"
MARKS = """
from pathlib import Path
from gaic_lab.training.trick import Trick

Path("their code ran").touch()

class Mine(Trick):
    pass
"""


@pytest.fixture
def mate(lab, tmp_path_factory):
    return TinyLab(tmp_path_factory.mktemp("mate"))


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_their_trials_join_once_and_nothing_of_theirs_changes_or_runs(lab, mate):
    (mate.folder / "mine.py").write_text(MARKS)
    theirs = Lab(mate.folder)
    theirs.run(mate.study(f"name = 'hers'\n{PLAIN}[tricks.mine]\nfile = 'mine.py'\nenabled = [false, true]"))
    with theirs.track("hers", {"kind": "noise"}) as trial:
        for fold, _, valid in trial.splits():
            trial.log(fold, 1, loss=0.25)
            trial.predict(fold, np.linspace(0, 1, len(valid)), np.linspace(0, 1, 40))
    theirs.run(mate.study(f"name = 'apart'\n{PLAIN}data.fold_seed = 1", "apart.toml"))
    expected, before = theirs.leaderboard("hers").set_index("trial").score, contents(mate.folder)
    Path("their code ran").unlink()
    lab.run(PLAIN)

    merged = lab.json("study", "merge", mate.folder)
    assert (merged["added"], merged["known"]) == ({"hers:1": "tiny:1", "hers:2": "tiny:2"}, 1)
    assert list(merged["left_out"].values()) == [1]
    board = Lab().leaderboard("tiny")
    assert list(board.set_index("trial").score[[0, 1, 2]]) == list(expected[[0, 1, 2]])
    assert Lab().merge(mate.folder)["added"] == {}
    assert Lab().leaderboard("tiny").equals(board)
    assert Lab().show("tiny", 2)["curves"]["loss"][0] == [(1, 0.25)]
    assert lab.submitted("--trial", 1) == pytest.approx(theirs.test_predictions("hers", 1).prediction)

    assert "cannot be trained again" in lab.refusal("submit", "tiny", "--trial", 1, "--test", "test.tsv")
    assert "without its trick, mine.py" in lab.call("study", "confirm", "tiny", "--seeds", 1).stdout
    assert Lab().merge(mate.folder, weights=True)["models"] == 2
    Lab().gc()
    assert lab.submitted("--trial", 1, "--test", "test.tsv") == pytest.approx(lab.submitted("--trial", 1), abs=1e-6)
    assert list(lab.run(PLAIN)) and not Path("their code ran").exists()
    assert contents(mate.folder) == before


def test_their_finished_trial_takes_the_place_of_our_unfinished_one_and_another_test_file_is_named(lab, mate):
    Lab(mate.folder).run(mate.study(PLAIN))
    lab.run(PLAIN)
    edit_trial(lab.workspace, 0, state="pruned", note="mine")
    assert Lab().merge(mate.folder)["added"] == {"tiny:0": "tiny:0"}
    assert (Lab().show("tiny", 0)["state"], Lab().show("tiny", 0)["note"][:4]) == ("complete", "mine")

    mate.write("test.tsv", mate.demo.test[:20])
    Lab(mate.folder).run(mate.study(PLAIN))
    assert "1 ran with another test file" in lab.call("study", "merge", mate.folder).stdout
    assert "another test file, and are left out" in lab.call("submit", "tiny").stdout


def test_no_name_of_theirs_leads_outside_and_scores_are_taken_anew(lab, mate):
    Lab(mate.folder).run(mate.study(PLAIN + "finetune.lr = [0.001, 0.002, 0.004]"))
    edits = [
        "UPDATE lab_folds SET job = '../../../escaped' WHERE trial_id = (SELECT id FROM lab_trials WHERE number = 0)",
        """UPDATE lab_trials SET params = json_set(params, '$."tricks.x.file"', '../../x.py', '$."model.base"', '/etc'),
           scores = '{"auc": [1, 1]}' WHERE number = 1""",
    ]
    with closing(sqlite3.connect(mate.workspace.database)) as database, database:
        for edit in edits:
            database.execute(edit)
    mate.workspace.artifacts.path("results", Lab(mate.folder).show("tiny", 2)["folds"][0]["job"]).write_bytes(b"cut")
    lab.study(PLAIN)
    merged = lab.json("study", "merge", mate.folder, "--into", "tiny.toml", "--weights")
    assert (merged["added"], sum(merged["left_out"].values())) == ({"tiny:1": "tiny:0"}, 2)
    taken = Lab().show("tiny", 0)
    assert (taken["params"]["tricks.x.file"], taken["params"]["model.base"]) == ("x.py", "etc")
    assert taken["score"] < 1
    assert not list(lab.folder.parent.rglob("escaped*"))
    assert "this workspace" in lab.refusal("study", "merge", ".")
    assert "no db/lab.db" in lab.refusal("study", "merge", mate.folder / "db")


def test_a_workspace_of_the_first_release_is_merged_and_stays_as_it_is(lab, monkeypatch):
    for folder in ("theirs", "ours"):
        with ZipFile(Path(__file__).parents[1] / "fixtures" / "format-1.zip") as archive:
            archive.extractall(folder)
    old = lab.folder / "theirs" / "workspace"
    monkeypatch.chdir("ours/workspace")
    name, before = Lab().studies().study[0], contents(old)
    score = Lab().show(name, 0)["score"]
    Lab().drop(name, 0)
    (added,) = Lab().merge(old)["added"].values()
    assert Lab().show(name, added)["score"] == pytest.approx(score)
    assert contents(old) == before
