"""A workspace that release 0.1.0 wrote opens whole. `fixtures/make_format_1.py` says what is in it."""

import csv
import io
import json
import shutil
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest

from gaic_lab.store.queries import load_trials
from tests import checkpoints

with ZipFile(ARCHIVE := Path(__file__).parents[1] / "fixtures" / "format-1.zip") as archive:
    EXPECTED = json.loads(archive.read("expected.json"))
STUDIES = "ids", "bert", "roberta"
NOT_KEPT = "submit ids --trial 2 --test data/late.tsv"


@pytest.fixture
def old(lab, monkeypatch):
    shutil.unpack_archive(ARCHIVE, lab.folder)
    lab.folder /= "workspace"
    monkeypatch.chdir(lab.folder)
    return lab


def assert_holds(shown, expected):
    """Later releases may show more, but nothing else."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_holds(shown[key], value)
    elif isinstance(expected, list):
        for pair in zip(shown, expected, strict=True):
            assert_holds(*pair)
    else:
        assert shown == expected


def assert_predicts(old, command):
    """Training again on another kind of CPU rounds differently, so what must be refitted is allowed more."""
    refitted = command == NOT_KEPT or "lexical --test" in command
    tolerance = 1e-12 if command in EXPECTED["written"] else 2e-3 if refitted else 1e-4
    expected = list(csv.reader(io.StringIO((EXPECTED["written"] | EXPECTED["late"])[command])))
    rows, header = old.rows(old.json(*command.split())["file"]), len(expected[0]) > 1
    assert rows[:header] == expected[:header]
    assert [row[:-1] for row in rows] == [row[:-1] for row in expected]
    values = ([float(row[-1]) for row in table[header:]] for table in (rows, expected))
    np.testing.assert_allclose(*values, atol=tolerance, rtol=0)


def test_it_shows_the_same_leaderboards_notes_and_log(old):
    for command, expected in EXPECTED["shown"].items():
        assert_holds(old.json(*command.split()[:-1]), expected)
    assert Path("db/lab.db.0001.backup").exists()


def test_it_writes_the_same_submissions(old):
    for command in EXPECTED["written"]:
        assert_predicts(old, command)
    assert old.trained() == []


def test_it_gives_the_same_late_predictions_and_trains_only_what_was_not_kept(old):
    for command in EXPECTED["late"]:
        assert_predicts(old, command)
        assert old.trained().count("fold") == (3 if command == NOT_KEPT else 0)


def test_its_studies_resume_and_train_nothing_again(old):
    old.call("leaderboard")
    Path("studies/mine.py").write_text(Path("studies/mine.py").read_text() + "# A comment.\n")
    for name in STUDIES:
        before = old.json("leaderboard", name)
        assert old.json("study", "run", name) == before
    assert old.trained() == []
    assert {
        trial.full_name.replace("lexical", "-1"): trial.jobs for trial in load_trials(old.workspace, detail=True)
    } == EXPECTED["jobs"]


def test_today_plans_the_same_jobs(old):
    """So its pretrainings and teachers still serve new trials, and its dropped weights can be made again."""
    old.call("study", "try", "ids", "--from", 0, "--set", "tricks.mine=true", "--set", "tricks.pseudo_labels=true")
    old.call("study", "try", "bert", "--from", 0)
    old.call("study", "try", "roberta", "--from", 0)
    assert old.trained() == []
    old.call("study", "try", "bert", "--from", 0, "--set", "tricks.fgm=true")
    assert old.trained() == ["fold", "fold"]


def test_its_models_work_with_no_trick_file_under_a_later_version(old, raise_core_version):
    Path("studies/mine.py").unlink()
    raise_core_version()
    assert "cannot be trained again" in old.refusal(*NOT_KEPT.split())
    assert old.trained() == []
    for command in EXPECTED["late"].keys() - {NOT_KEPT}:
        assert_predicts(old, command)
    old.call("study", "export", "bert", "--model", "model", "--pretrained", "mlm")
    old.call("study", "export", "ids", "--trial", 3, "--pretrained", "ids-mlm")
    assert set(old.trained()) == {"scoring", "lexical fold"}


def test_once_a_study_has_run_its_models_need_no_base(old):
    old.call("study", "run", "roberta")
    shutil.rmtree("roberta")
    assert_predicts(old, "submit roberta --trial 0 --test data/late.csv")


def test_weights_are_not_converted_with_a_base_that_has_changed(old):
    Path("bert/vocab.txt").write_text("\n".join(checkpoints.TOKENS[:6] + checkpoints.TOKENS[:5:-1]), encoding="utf-8")
    assert "do not repeat the trial's predictions" in old.refusal(
        "submit", "bert", "--trial", 0, "--test", "data/late.csv"
    )


def test_a_tricks_file_is_taken_for_a_trials_source_only_if_the_trial_ran_it(old):
    source = Path("studies/mine.py").read_text()
    assert old.json("study", "show", "ids", 3)["sources"] == {"mine": source}
    assert not [trial for trial in load_trials(old.workspace) if "unrecorded" in trial.version.values()]

    shutil.copy("db/lab.db.0001.backup", "db/lab.db")
    Path("studies/mine.py").write_text(source.replace("lengths <", "lengths >"))
    assert old.json("study", "show", "ids", 3)["sources"] == {}
    assert "did not record the version of the trick mine" in old.call("compare", "ids", 2, 3).stdout
    assert "different versions of the trick mine" in old.call("study", "try", "ids", "--from", 2).stdout


def test_opening_it_runs_no_trick_and_imports_no_torch(old):
    Path("studies/mine.py").write_text("raise SystemExit(3)")
    script = "import sys, gaic_lab.api; gaic_lab.api.Lab().leaderboard('ids'); sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_a_base_that_was_absent_at_the_upgrade_is_recognised_later(old):
    Path("roberta").rename("away")
    Path("roberta").mkdir()
    assert "unrecorded" in old.json("study", "show", "roberta")["version"].values()
    Path("away").replace("roberta")
    assert "version" not in old.call("study", "try", "roberta", "--set", "tricks.swap=true").stdout
