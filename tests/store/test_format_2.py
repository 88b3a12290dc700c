"""A workspace that release 0.2.0 wrote opens whole. `fixtures/make_format_2.py` says what is in it."""

import json
import shutil
from pathlib import Path

import numpy as np

from tests.store.test_format_1 import assert_holds


def test_it_shows_and_submits_the_same_and_trains_nothing_again(lab, monkeypatch):
    shutil.unpack_archive(Path(__file__).parents[1] / "fixtures" / "format-2.zip", lab.folder)
    expected = json.loads((lab.folder / "expected.json").read_bytes())
    lab.folder /= "workspace"
    monkeypatch.chdir(lab.folder)
    for command, shown in expected["shown"].items():
        assert_holds(lab.json(*command.split()), shown)
    for command, rows in expected["written"].items():
        written = lab.rows(lab.json(*command.split())["file"])
        np.testing.assert_allclose(np.array(written, dtype=float), np.array(rows, dtype=float), atol=1e-4)
    assert_holds(lab.json("study", "run", "tiny"), expected["shown"]["leaderboard tiny"])
    assert set(lab.trained()) == {"scoring"}
    lab.call("study", "try", "tiny", "--from", 3, "--set", "finetune.epochs=1")  # The student's soft labels are found.
    assert lab.trained() == ["fold", "fold"]
