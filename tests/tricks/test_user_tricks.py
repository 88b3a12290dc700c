import pickle
import re
from pathlib import Path

from tests.tiny import first_job

OWN = '[tricks.mine]\nfile = "mine.py"\nenabled = [false, true]\nweight = 0.25'


def documented_trick():
    page = (Path(__file__).parents[2] / "docs" / "architecture.md").read_text(encoding="utf-8")
    return re.search(r"```python\n(.*?)```", page, re.DOTALL)[1]


def test_the_manuals_own_trick_is_searched_and_keyed_by_its_source(lab):
    (lab.folder / "mine.py").write_text(documented_trick())
    board = lab.run(OWN)
    assert board[0]["fold_aucs"] != board[1]["fold_aucs"]
    assert lab.json("study", "show", "tiny", "1")["folds"][0]["report"]["mine.rows_reweighted"] > 0

    def key(changes=OWN):
        job = first_job(lab.planner(changes), {"tricks.mine.enabled": True})
        assert pickle.loads(pickle.dumps(job)).content() == job.content()
        return job.key

    before = key()
    (lab.folder / "moved.py").write_text(documented_trick())
    assert key(OWN.replace("mine.py", "moved.py")) == before
    (lab.folder / "mine.py").write_text(
        documented_trick().replace("    weight:", '    """Mine."""\n\n    # Why.\n    weight:')
    )
    assert key() == before
    (lab.folder / "mine.py").write_text(documented_trick().replace("lengths <", "lengths >"))
    assert key() != before


def test_a_broken_trick_file_is_named_with_its_line(lab):
    (lab.folder / "mine.py").write_text("import math\nmath.nothing\n")
    assert "mine.py, line 2: AttributeError" in lab.refusal("study", "run", lab.study(OWN))


def test_a_setting_may_be_a_list(lab):
    for layers in ("[1, 2]", "[3]"):
        source = f"from gaic_lab.training.trick import Trick\nclass Mine(Trick):\n    layers: list[int] = {layers}\n"
        (lab.folder / "mine.py").write_text(source)
        lab.run("pretrain.epochs = 0\ntricks.mine = { file = 'mine.py', enabled = [false, true] }")
    assert "mine.layers=[3]" in lab.call("leaderboard").stdout
    assert "[1, 2]" in lab.call("compare", "tiny", 1, 2).stdout
    assert len(lab.json("effects", "tiny")) == 2
