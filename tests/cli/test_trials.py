import csv
import io
import json
import subprocess
import sys
from pathlib import Path

import pytest
from sklearn.metrics import roc_auc_score
from typer.main import get_command

from gaic_lab.api import InputError, Lab
from gaic_lab.cli.main import app
from gaic_lab.spec.study import load_study
from gaic_lab.tricks.loading import TrickLoader
from tests.checkpoints import write_other
from tests.test_docs import commands
from tests.tiny import SWITCHES


def test_exported_predictions_give_the_leaderboards_scores(lab):
    (trial,) = lab.run().values()
    lab.call("study", "export", "tiny", "--trial", 0, "--oof", "oof.csv")
    header, *rows = lab.rows("oof.csv")
    assert header == ["row", "fold", "label", "prediction"]
    assert [(int(row[0]), int(row[2])) for row in rows] == [(n, row[2]) for n, row in enumerate(lab.demo.train)]
    folds = [[(int(label), float(value)) for _, own, label, value in rows if own == fold] for fold in "01"]
    assert [roc_auc_score(*zip(*fold, strict=True)) for fold in folds] == pytest.approx(trial["fold_aucs"])


def test_try_changes_only_what_is_set_and_never_repeats(lab):
    first = lab.run()[0]["params"]
    attempt = [
        "study",
        "try",
        "tiny",
        "--from",
        0,
        "--set",
        "tricks.fgm.epsilon=0.5",
        "--set",
        "finetune.schedule=constant",
    ]
    tried = lab.json(*attempt)
    assert {key for key, value in tried["params"].items() if first.get(key) != value and "fgm" not in key} == {
        "finetune.schedule"
    }
    assert (tried["params"]["tricks.fgm.enabled"], tried["params"]["tricks.fgm.epsilon"]) == (True, 0.5)
    assert "already, as trial 1" in lab.call(*attempt).stdout
    assert lab.json("study", "try", "tiny", "--from", 0, "--set", "seed=7")["seeds"] == [7]
    assert "did you mean 'lr'" in lab.refusal("study", "try", "tiny", "--set", "finetune.lrr=1")
    assert "applies only" in lab.refusal("study", "try", "tiny", "--set", "finetune.mask_rate=0.2")
    assert "no recipe" in lab.refusal("study", "try", "tiny", "--from", "lexical")


def test_ablate_and_confirm(lab):
    (whole,) = lab.run("[tricks.swap]\n[tricks.fgm]").values()
    gaps = {gap["trick"]: gap for gap in lab.json("study", "ablate", "tiny")}
    board = {str(trial["trial"]): trial for trial in lab.json("leaderboard")}
    assert set(gaps) == {"swap", "fgm"}
    for name, gap in gaps.items():
        assert board[gap["b"]]["params"][f"tricks.{name}.enabled"] is False
        assert gap["delta"] == pytest.approx(whole["auc"] - board[gap["b"]]["auc"])

    a, b = lab.json("study", "confirm", "tiny", "--top", 2, "--seeds", 3)
    assert a["seeds"] == b["seeds"] == [1, 2, 3]
    assert a["params"] == board[str(a["confirms"])]["params"]
    assert lab.json("compare", "tiny", a["trial"], b["trial"])["cautions"] == []


def test_an_exported_recipe_reproduces_its_trial_from_another_folder(lab):
    board = lab.run("seed = 3\nfinetune.lr = [1e-3, 2e-3]\n[tricks.pseudo_labels]\n[pretrain.tricks.swap]")
    lab.call("study", "export", "tiny", "--trial", 1, "--recipe", "kept/best.toml")
    lab.trained()
    assert lab.json("study", "run", "kept/best.toml")[0]["fold_aucs"] == board[1]["fold_aucs"]
    assert lab.trained() == []


def test_studies_on_the_same_folds_rank_compare_and_blend_together(lab):
    lab.run('name = "apart"\ndata.fold_seed = 1')
    lab.run('name = "first"\nfinetune.lr = 1e-3')
    lab.run()
    assert sorted(trial["study"] for trial in lab.json("leaderboard") if trial["trial"] == 0) == ["first", "tiny"]
    assert {trial["study"] for trial in lab.json("leaderboard", "tiny")} == {"tiny"}
    assert lab.json("compare", "tiny", 0, "first:0")["differences"] == {"finetune.lr": [3e-3, 1e-3]}
    assert "first:0" in lab.json("submit", "tiny", "--across", "--method", "mean")["members"]
    assert "different data or folds" in lab.refusal("compare", "tiny", 0, "apart:0")


def test_a_teammates_predictions_are_checked_against_the_folds(lab):
    (own,) = lab.run().values()
    lab.call("study", "export", "tiny", "--oof", "oof.csv")
    lab.call("submit", "tiny", "--out", "theirs.csv")
    header, *rows = lab.rows("oof.csv")

    def taking(rows):
        Path("oof.csv").write_text("".join(",".join(row) + "\n" for row in [header, *rows]))
        return "study", "import", "tiny", "--oof", "oof.csv", "--test", "theirs.csv"

    row, fold, label, value = rows[0]
    assert "line 2: the study has fold" in lab.refusal(*taking([[row, str(1 - int(fold)), label, value], *rows[1:]]))
    assert "line 2: the study has label" in lab.refusal(*taking([[row, fold, str(1 - int(label)), value], *rows[1:]]))
    assert "should be a probability" in lab.refusal(*taking([[row, fold, label, "3"], *rows[1:]]))
    assert "159 rows" in lab.refusal(*taking(rows[1:]))
    for _ in range(2):
        assert "Imported as trial 1" in lab.call(*taking(rows[::-1])).stdout
    assert lab.json("study", "show", "tiny", 1)["fold_aucs"] == pytest.approx(own["fold_aucs"])
    assert list(Lab().test_predictions("tiny", 1).prediction) == pytest.approx(
        [float(x) for (x,) in lab.rows("theirs.csv")]
    )
    assert set(lab.run()) == {0, 1}


def test_users_text_stays_text(lab):
    Path("train.tsv").write_text("".join(f"=cmd {a}\t@[/x] {b}\t{y}\n" for a, b, y in lab.demo.train))
    lab.run()
    lab.call("study", "note", "tiny", 0, "=[/bold] \x1b[31m'; DROP TABLE")
    assert "=[/bold] \\x1b[31m'; DROP TABLE" in lab.call("leaderboard").stdout
    assert next(csv.DictReader(io.StringIO(lab.call("leaderboard", "--csv").stdout)))["note"].startswith("'=[/bold]")
    assert "@[/x]" in lab.call("labels", "tiny").stdout
    lab.call("labels", "tiny", "--out", "labels.csv")
    assert {(row[3][:2], row[4][:2]) for row in lab.rows("labels.csv")[1:]} == {("'=", "'@")}


@pytest.mark.parametrize(
    "command", [["leaderboard"], ["effects", "tiny"], ["labels", "tiny"], ["submissions"], ["study", "list"], ["gc"]]
)
def test_every_listing_has_json_csv_and_a_table(lab, command):
    lab.run(SWITCHES)
    records = lab.json(*command)
    assert len(list(csv.DictReader(io.StringIO(lab.call(*command, "--csv").stdout)))) == len(records) > 0
    assert lab.call(*command).stdout.count("\n") >= min(len(records), 20) + 2


def test_showing_results_imports_no_torch(lab):
    lab.run(SWITCHES)
    script = """
import sys
from gaic_lab.cli.main import app
for command in "leaderboard", "compare tiny 0 1", "effects tiny", "submit tiny --blend", "data inspect train.tsv":
    app(command.split(), standalone_mode=False)
sys.exit("torch" in sys.modules or "transformers" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).returncode == 0


def test_init_writes_a_study_that_fits_the_files(lab):
    assert "about" in lab.call("study", "init", "mine", "--train", "train.tsv", "--test", "test.tsv").stdout
    study = load_study(Path("studies/mine.toml"), TrickLoader(Path()).table)
    assert (study.data.train, study.data.test) == (["../train.tsv"], "../test.tsv")
    assert "tricks.pseudo_labels.enabled" in study.space.switches
    assert "exists" in lab.refusal("study", "init", "mine", "--train", "train.tsv")
    assert "name = '../up'" in lab.refusal("study", "init", "../up", "--train", "train.tsv")
    assert "nothing.tsv" in lab.refusal("study", "init", "other", "--train", "nothing.tsv")
    assert [path.name for path in Path("studies").iterdir()] == ["mine.toml"]


@pytest.mark.parametrize("rate", [0, 0.1])
def test_init_adds_no_dropout_to_a_base_that_was_trained_without(lab, rate):
    config = write_other(lab.folder / "base", "albert") / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"hidden_dropout_prob": rate}))
    lab.call("study", "init", "mine", "--train", "train.tsv", "--base", "base")
    study = load_study(Path("studies/mine.toml"), TrickLoader(Path()).table)
    assert study.recipe(study.space.near_start({})).model.dropout == rate


def test_inspect(lab):
    train, test = (lab.json("data", "inspect", name) for name in ("train.tsv", "test.tsv"))
    assert (train["rows"], train["positives"]) == (160, sum(label for *_, label in lab.demo.train))
    assert (test["rows"], test["positives"]) == (40, None)
    assert train["fingerprint"] in lab.call("data", "inspect", "train.tsv").stdout


def test_faults_in_the_input_get_one_line_before_any_training(lab):
    assert "no study has run" in lab.refusal("effects", "tiny")
    assert json.loads(lab.call("leaderboard", "--json").stdout) == []
    assert "missing.toml" in lab.refusal("study", "run", "missing.toml")
    assert "did you mean 'fgm'" in lab.refusal("study", "run", lab.study("[tricks.fmg]"))
    Path("train.tsv").write_text("1 2\t2\t1\n3\t4 5\t0\n5 6\t6\t2\n7\t8 9\t1\n9 1\t2 3\t0\n")
    assert "train.tsv, line 3" in lab.refusal("study", "run", lab.study())
    assert lab.trained() == []


def test_the_python_interface(lab, monkeypatch, tmp_path_factory):
    lab.study(SWITCHES)
    monkeypatch.chdir(tmp_path_factory.mktemp("elsewhere"))
    api = Lab(lab.folder)
    board = api.run("tiny.toml").set_index("trial")
    assert list(board.state) == ["complete"] * 4 + ["reference"]
    assert api.compare("tiny", 1, 0)["delta"] == pytest.approx(board.auc[1] - board.auc[0])
    on = (
        board[board["tricks.fgm.enabled"].eq(True)].auc.mean() - board[board["tricks.fgm.enabled"].eq(False)].auc.mean()
    )
    assert api.effects("tiny").set_index("trick").delta["fgm"] == pytest.approx(on)
    assert api.out_of_fold("tiny").shape == (160, 4)
    assert api.try_recipe("tiny", {"finetune.lr": 1e-3}) == 4
    assert (lab.folder / api.submit("tiny", blend="rank", test="test.tsv")["file"]).exists()
    with pytest.raises(InputError, match="no trial 9"):
        api.out_of_fold("tiny", 9)


def test_the_python_interface_can_do_all_that_the_command_can(lab):
    named = {"try": "try_recipe", "import": "import_predictions", "list": "studies"}
    names = {words.split()[-1] for words, _ in commands(get_command(app))} - {"tui"}
    assert {named.get(name, name) for name in names} <= set(dir(Lab))

    api = Lab()
    assert api.inspect("train.tsv", header=False)["rows"] == 160
    assert api.init("mine", "train.tsv", test="test.tsv", minutes=1) == lab.folder / "studies" / "mine.toml"
    api.run(lab.study("[tricks.swap]"))
    assert list(api.ablate("tiny", 0).trick) == ["swap"]
    assert list(api.confirm("tiny", top=1, seeds=2).seeds) == [[1, 2]]
    api.note("tiny", 0, "mine")
    api.pin("tiny", 0)
    assert (api.show("tiny", 0)["note"], api.show("tiny", 0)["pinned"]) == ("mine", True)
    api.unpin("tiny", 0)
    assert all(map(Path.exists, api.export("tiny", 0, oof="oof.csv", recipe="best.toml", model="model")))
    written = api.submit("tiny", [0], out="theirs.csv")
    assert api.import_predictions("tiny", "oof.csv", test="theirs.csv") == 3
    assert api.score("theirs.csv", 0.7)["submission"] == written["submission"]
    assert list(api.submissions("tiny").public) == [0.7]
    assert list(api.studies().trials) == [4]
    api.delete("tiny")
    assert api.gc().spare_files.sum() > 0
    assert api.studies().empty
