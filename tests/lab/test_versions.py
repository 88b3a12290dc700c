"""A trial keeps the code that it ran, and no verdict passes another version off as the same."""

from pathlib import Path

import pytest

from tests import checkpoints
from tests.tiny import SWITCHES

HARMFUL = """
from dataclasses import replace
from gaic_lab.training.trick import Trick

class Mine(Trick):
    def edit_rows(self, rows, run, rng):
        return replace(rows, targets=1 - rows.targets)
"""
HARMLESS = HARMFUL.replace("1 - rows.targets", "rows.targets")
MINE = '[tricks.mine]\nfile = "mine.py"\n'


@pytest.fixture
def edited(lab):
    """Trial 0 ran a harmful trick, whose file has since been made harmless."""
    Path("mine.py").write_text(HARMFUL)
    lab.first = lab.run(MINE + "[tricks.swap]\nrate = 0.0")[0]
    Path("mine.py").write_text(HARMLESS)
    return lab


def test_try_runs_the_recorded_source_and_says_so(edited):
    said = edited.call("study", "try", "tiny", "--set", "tricks.swap=false").stdout
    assert "mine.py has changed or gone since trial 0 ran" in said
    assert "score exactly the same" in said
    assert edited.json("study", "show", "tiny", 1)["sources"] == {"mine": HARMFUL}


def test_try_runs_the_new_source_when_asked_and_marks_the_verdict(edited):
    said = edited.call("study", "try", "tiny", "--set", "tricks.mine.file=mine.py").stdout
    assert "different versions of the trick mine, so no setting can be credited" in said
    assert edited.json("study", "show", "tiny", 1)["fold_aucs"] != edited.first["fold_aucs"]
    assert list(edited.json("compare", "tiny", 0, 1)["differences"]) == ["version of tricks.mine"]
    marks = {word for word in edited.call("leaderboard").stdout.split() if word.startswith("mine@")}
    assert len(marks) == 2


@pytest.mark.parametrize("gone", [False, True])
def test_ablate_and_confirm_run_the_recorded_source(edited, gone):
    if gone:
        Path("mine.py").unlink()
    (rerun,) = edited.json("study", "confirm", "tiny", "--seeds", 1)
    assert rerun["version"] == edited.first["version"]
    gaps = {gap["trick"]: gap for gap in edited.json("study", "ablate", "tiny", "--trial", 0)}
    assert (gaps["swap"]["a"], gaps["swap"]["delta"]) == ("0", 0)
    assert gaps["mine"]["delta"] != 0


def test_an_exported_recipe_brings_the_recorded_source(edited):
    edited.call("study", "export", "tiny", "--recipe", "kept/best.toml")
    edited.trained()
    assert edited.json("study", "run", "kept/best.toml")[0]["fold_aucs"] == edited.first["fold_aucs"]
    assert edited.trained() == []
    assert Path("mine.py").read_text() == HARMLESS


def test_effects_gives_each_version_of_a_trick_its_own_row(lab):
    for source in (HARMFUL, HARMLESS):
        Path("mine.py").write_text(source)
        board = lab.run("search.pruning = false\n" + SWITCHES + "mine = { file = 'mine.py', enabled = [false, true] }")
    assert len(board) == 12
    effects = {effect["trick"]: effect for effect in lab.json("effects", "tiny")}
    harmless, harmful = sorted((e["delta"] for name, e in effects.items() if name.startswith("mine@")), key=abs)
    assert harmless == pytest.approx(0, abs=1e-9) != harmful
    assert "mine" not in effects
    assert "different versions of the trick mine" in effects["swap"]["cautions"][0]


def test_a_comment_makes_no_new_version(lab):
    Path("mine.py").write_text(HARMFUL)
    before = lab.run(MINE)
    lab.trained()
    Path("mine.py").write_text(f"# Why.\n{HARMFUL}")
    assert lab.run(MINE) == before
    assert "Warning" not in lab.call("study", "try", "tiny").stdout
    assert lab.trained() == []


def test_after_an_upgrade_finished_trials_count_and_new_ones_are_marked(lab, raise_core_version):
    before = lab.run(SWITCHES, "--trials", 3)
    raise_core_version()
    lab.trained()
    assert lab.run(SWITCHES, "--trials", 3) == before
    assert lab.trained() == []
    assert len(lab.run(SWITCHES)) == 4
    assert "core@1" in (shown := lab.call("leaderboard").stdout) and "core@2" in shown
    assert "different versions of the training code" in lab.json("compare", "tiny", 3, 0)["verdict"]
    assert "different versions of the training code" in lab.call("effects", "tiny").stdout
    assert (
        "another version of the training code"
        in lab.call("study", "export", "tiny", "--trial", 0, "--recipe", "r.toml").stdout
    )
    assert "another version of the training code" in Path("r.toml").read_text()


def test_after_an_upgrade_an_ablation_runs_both_sides_anew(lab, raise_core_version):
    lab.run("[tricks.swap]")
    raise_core_version()
    (rerun,) = lab.json("study", "confirm", "tiny", "--seeds", 1)
    assert "another version of the training code" in rerun["note"]
    (gap,) = lab.json("study", "ablate", "tiny", "--trial", 0)
    assert (gap["a"], gap["b"], set(gap["differences"])) == ("2", "3", {"tricks.swap.enabled", "tricks.swap.rate"})


def test_a_base_that_changes_under_its_name_is_another_version(lab):
    for seed in (0, 1):
        checkpoints.write_bert(Path("base"), seed)
        board = lab.run("model = { base = 'base', hidden = '-' }\npretrain = '-'")
    assert set(board) == {0, 1}
    assert "different versions of the base base" in lab.json("compare", "tiny", 0, 1)["verdict"]
    assert (
        "another version of the base" in lab.call("study", "export", "tiny", "--trial", 0, "--recipe", "r.toml").stdout
    )


def test_one_name_cannot_stand_for_two_tricks(lab):
    Path("mine.py").write_text(HARMFUL)
    Path("other.py").write_text(HARMLESS)
    study = lab.study(f"{MINE}[tricks.pseudo_labels]\n[teacher.tricks.mine]\nfile = 'other.py'")
    assert "stands for two different files" in lab.refusal("study", "run", study)


def test_a_rerun_under_another_version_is_no_further_evidence(lab, raise_core_version):
    board = lab.run(SWITCHES)
    before = lab.json("effects", "tiny")
    raise_core_version()
    for number in board:
        lab.call("study", "try", "tiny", "--from", number)
    for old, new in zip(before, lab.json("effects", "tiny"), strict=True):
        assert (new["low"], new["high"]) == pytest.approx((old["low"], old["high"]))
        assert (new["trials_on"], new["trials_off"]) == (old["trials_on"], old["trials_off"])


def test_another_test_file_is_another_version(lab):
    lab.run()
    lab.run(f"data.test = '{lab.write('short.tsv', lab.demo.test[:9])}'")
    assert "different versions of the test, extra or unlabelled pairs" in lab.json("compare", "tiny", 0, 1)["verdict"]


def test_a_trick_may_name_its_settings_and_its_version_freely(lab):
    for source in (HARMFUL, HARMLESS):
        Path("mine.py").write_text(f"{source}    version = 2\n    code: str = 'a'\n    source: str = 'b'\n")
        board = lab.run(f"{MINE}code = 'x'")
    assert board[0]["fold_aucs"] != board[1]["fold_aucs"]
    assert board[1]["params"]["tricks.mine.source"] == "b"
