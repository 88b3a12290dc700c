"""What `study init` chooses, and how it sizes that."""

import tomllib
from pathlib import Path
from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gaic_lab.api import Lab
from gaic_lab.data.study_files import StudyReader
from gaic_lab.execution.pace import Pace
from gaic_lab.lab.study_template import StudyTemplate
from gaic_lab.portfolio import choice
from gaic_lab.portfolio.kind import Kind, kind_of
from gaic_lab.portfolio.recipes import portfolio
from gaic_lab.portfolio.sizing import Contest, fold_choices, size_for
from gaic_lab.spec.settings import DataSettings
from gaic_lab.spec.study import load_study
from gaic_lab.tricks.loading import TrickLoader
from tests import checkpoints
from tests.search.test_bases import as_text

INIT = "study", "init", "mine", "--train", "train.tsv", "--test", "test.tsv"


def written():
    return tomllib.loads(Path("studies/mine.toml").read_text(encoding="utf-8"))


@pytest.mark.parametrize(
    ("sentence", "labels", "kind"),
    [
        ("What is the best way to learn {}?", (0, 1), "english"),
        ("A man is playing the guitar in room {}", (0.5, 2.2, 4.1), "graded"),
        ("A dog and a cat run to gate {}", ("neutral", "ENTAILMENT", "contradiction"), "entailment"),
        ("今天{}点的天气怎么样", (0, 1), "chinese"),
        ("今日の{}時の天気はどうですか", (0, 1), "other"),
        ("Wat is de beste manier om in {} te reizen of te werken", (0, 1), "other"),
    ],
)
def test_the_kind_of_data(lab, sentence, labels, kind):
    lab.write("train.tsv", [(sentence.format(n), sentence.format(n + 99), labels[n % len(labels)]) for n in range(60)])
    data = StudyReader(DataSettings(train=["train.tsv"], header=False), lab.folder, None).load()
    assert kind_of(data.dataset.texts, data.rows.task, ids=False) == kind


def test_every_recipe_makes_a_valid_study_file_and_every_kind_ends_with_one_from_scratch():
    shape = {"base": "some/base", "layers": 12, "hidden": 768}
    template = StudyTemplate("mine", {"train": "train.tsv"}, None, 5, unfit={"both_orders"})
    for starter in [*portfolio().starters, *(one.model_copy(update=shape) for one in portfolio().any_base)]:
        study = load_study(Path("mine.toml"), TrickLoader(Path()).table, template.text(starter))
        assert study.recipe(study.space.near_start(study.start)).finetune.lr == pytest.approx(starter.rate)
    assert set(portfolio().starters[-1].kinds) == set(get_args(Kind))
    assert portfolio().starters[-1].base == "scratch"


@given(st.integers(100, 500_000), st.floats(60, 40_000), st.floats(1e-5, 0.1), st.integers(1, 16), st.data())
def test_a_recipe_that_fits_ends_in_time_and_more_time_never_gives_fewer_folds(rows, seconds, forward, cores, data):
    starter = data.draw(st.sampled_from(portfolio().starters))
    pace = Pace(3 * forward * bool(starter.pretraining), 3 * forward, forward)
    size, longer = (
        size_for(starter, Contest(fold_choices(rows, 0, ten=True), 2 * rows, rows, time, 1, cores, True), pace, 0)
        for time in (seconds, 2 * seconds)
    )
    assert not size.fits or size.seconds <= seconds
    assert not size.fits or (longer.fits and longer.folds.run >= size.folds.run)


@pytest.fixture
def offering(lab, monkeypatch):
    """A call that puts a base at the head of the portfolio, as its sentence encoder too."""

    def offer(base):
        as_text(lab)
        shape, offline = {"base": str(base), "kinds": list(get_args(Kind)), "layers": 2}, choice.portfolio()
        starter = next(one for one in portfolio().starters if one.frozen == 0.5).model_copy(update=shape)
        encoders = [portfolio().encoders[0].model_copy(update=shape)]
        own = offline.model_copy(update={"starters": [starter, *offline.starters], "encoders": encoders})
        monkeypatch.setattr(choice, "portfolio", lambda: own)

    return offer


def test_init_picks_a_base_and_says_its_size_and_the_study_runs(lab, offering):
    offering(base := checkpoints.write_bert(lab.folder / "base"))
    assert f"{base}: 134 MB, here already" in lab.call(*INIT).stdout
    assert (written()["model"]["base"], written()["trees"]["encoder"]) == (str(base), str(base))
    assert set(Lab().run("studies/mine.toml", trials=1, submit=True).trial) == {0, -1, -3}


def test_init_falls_back_to_scratch_with_a_line(lab, offering):
    offering(lab.folder / "absent")
    said = lab.call(*INIT)
    assert said.output.count("absent cannot be had") == 1
    assert "from scratch, since no base can be had" in said.stdout
    assert (written()["model"]["base"], written()["trees"]) == ("scratch", {})


@pytest.mark.parametrize("has_head", [False, True])
def test_init_gives_a_base_mlm_only_under_its_own_head(lab, has_head):
    as_text(lab)
    checkpoints.write_other(lab.folder / "base", "distilbert", classes=None if has_head else ("no", "yes"))
    lab.call(*INIT, "--base", "base")
    assert (written()["pretrain"]["epochs"] > 0) == has_head


def test_init_leaves_the_users_folds_alone(lab):
    lab.call(*INIT, "--folds", 3, "--minutes", 0.1)
    assert (written()["data"]["folds"], "only_folds" in written()["data"]) == (3, False)


def test_a_base_whose_layers_share_their_weights_is_not_frozen(lab):
    as_text(lab)
    checkpoints.write_other(lab.folder / "base", "albert")
    lab.call(*INIT, "--base", "base", "--minutes", 0.1)
    assert "frozen" not in written()["finetune"]
    study = lab.study("model = { base = 'base', hidden = '-' }\nfinetune.frozen = 1")
    assert "finetune.frozen needs" in lab.refusal("study", "run", study)
