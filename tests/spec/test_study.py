"""Reading study files."""

import pytest

from gaic_lab.errors import InputError
from gaic_lab.spec.recipe import Recipe
from gaic_lab.spec.settings import Positive, Settings
from gaic_lab.spec.study import load_study

DATA = '[data]\ntrain = "训练数据/标注.tsv"\n'
SPACE = """
[model]
layers = [1, 2]
[tricks.nudge]
enabled = [true, false]
size = { low = 1, high = 4, log = true }
"""


class Nudge(Settings):
    size: Positive = 1.0


def load(folder, text, encoding="utf-8"):
    (folder / "study.toml").write_bytes(text.encode(encoding))
    return load_study(folder / "study.toml", lambda params: {"nudge": Nudge})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_saved_on_windows(tmp_path, encoding):
    clean, saved = load(tmp_path, DATA + SPACE), load(tmp_path, (DATA + SPACE).replace("\n", "\r\n"), encoding)
    assert (saved.heading, saved.data, saved.space) == (clean.heading, clean.data, clean.space)


def test_another_encoding_is_refused_with_its_line(tmp_path):
    with pytest.raises(InputError, match=r"study\.toml, line 2: .*save it as UTF-8"):
        load(tmp_path, DATA, "gb18030")


def test_a_name_typed_on_macos(tmp_path):
    assert load(tmp_path, 'name = "cafe\u0301"\n' + DATA).heading.name == "caf\u00e9"


def test_values_lists_and_ranges(tmp_path):
    space = load(tmp_path, DATA + SPACE).space
    assert space.near_start({}) == space.fixed | {"tricks.nudge.enabled": False, "model.layers": 1}
    assert space.near_start({"tricks.nudge.enabled": True})["tricks.nudge.size"] == 2.0
    assert not space.dimensions["tricks.nudge.size"].whole
    assert len(list(space.points())) == 4


def test_a_recipes_params_give_the_same_recipe(tmp_path):
    study = load(tmp_path, DATA + SPACE)
    recipes = list(study.probes())
    assert {bool(recipe.tricks) for recipe in recipes} == {False, True}
    assert [Recipe.parse(recipe.params, study.tricks({})) for recipe in recipes] == recipes


BAD = {
    "[data]": r"data\.train is required",
    DATA + "fold = 5": r"unknown key data\.fold; did you mean 'folds'",
    DATA + "folds = 1": r"data\.folds = 1",
    DATA + "max_length = 513": r"data\.max_length = 513.*512",
    DATA + "folds = 3\nholdout = 0.1": "keep one",
    DATA + "encoding = 'hex'": "not a known encoding",
    DATA + "folds = \n": "not valid TOML.*line 3",
    DATA + 'test = "C:\\data\\test.tsv"': "Windows path",
    DATA + 'test = "data\\test.tsv"': r"data\.test.*Windows path",
    DATA + "[finetune]\nlr = [0.1, -1]": r"finetune\.lr = -1",
    DATA + "[finetune]\nlr = { low = 2, high = 1 }": r"finetune\.lr: low = 2 should be below",
    DATA + "[finetune]\nepochs = []": "a choice is a list of plain values",
    DATA + "[finetune]\nlr = { low = 1, high = " + "9" * 400 + " }": r"finetune\.lr",
    DATA + "[finetune]\nepochs = " + "9" * 5000: "not valid TOML",
    DATA + "[finetune]\nepochs = " + "[" * 2000: "not valid TOML",
    DATA + "[model]\nbase = 'bert'\nhidden = 64": r"model\.hidden applies only from scratch",
    DATA + "[tricks.nuge]": "did you mean 'nudge'",
    DATA + "[tricks]\nnudge = true": r"write \[tricks\.nudge\]",
    DATA + "[tricks.nudge]\nenabled = false\nsise = 1": "did you mean 'size'",
    "name = '../outside'\n" + DATA: "name = ",
}


@pytest.mark.parametrize(("text", "message"), BAD.items(), ids=range(len(BAD)))
def test_bad_input_names_the_file_and_the_key(tmp_path, text, message):
    with pytest.raises(InputError, match=rf"study\.toml: .*{message}"):
        load(tmp_path, text)
