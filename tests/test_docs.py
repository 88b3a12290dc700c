"""The manual against the code."""

import re
from pathlib import Path

import pytest
from typer.main import get_command

from gaic_lab.cli.main import app
from gaic_lab.spec.params import show_value
from gaic_lab.spec.recipe import PRETRAINED_DEFAULTS
from gaic_lab.spec.settings import DataSettings, Finetune, Model, Pretrain, Search, Trees
from gaic_lab.spec.study import Heading, load_study
from gaic_lab.tricks.loading import BUILT_IN, TrickLoader

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("README*.md"), *ROOT.glob("docs/*.md")])
TABLES = {
    "": Heading,
    "data.": DataSettings,
    "model.": Model,
    "pretrain.": Pretrain,
    "finetune.": Finetune,
    "trees.": Trees,
    "search.": Search,
}


def text(page):
    return (ROOT / page).read_text(encoding="utf-8")


def setting_rows(tables):
    for prefix, settings in tables.items():
        for name, field in settings.model_fields.items():
            key = prefix + name
            default = show_value(field.default) if isinstance(field.default, int | float | str) else ""
            if key in PRETRAINED_DEFAULTS:
                default += f" ({'all' if PRETRAINED_DEFAULTS[key] is None else show_value(PRETRAINED_DEFAULTS[key])})"
            yield f"| `{key}` | {default} | {field.description} |"


@pytest.mark.parametrize(
    ("page", "tables"),
    [("docs/study-file.md", TABLES), ("docs/tricks.md", {f"{name}.": trick for name, trick in BUILT_IN.items()})],
)
def test_the_manual_has_every_setting_as_it_is(page, tables):
    section = text(page).partition("\n## Settings\n")[2].partition("\n## ")[0]
    assert sorted(line for line in section.splitlines() if line.startswith("| `")) == sorted(setting_rows(tables))


def test_the_manuals_study_file_loads():
    example = re.search(r"```toml\n(.*?)```", text("docs/study-file.md"), re.DOTALL)[1]
    assert "finetune.lr" in load_study(ROOT / "example.toml", TrickLoader(Path()).table, example).space.dimensions


def commands(group, words="gaic-lab"):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, f"{words} {name}")
        else:
            yield f"{words} {name}", {option for parameter in command.params for option in parameter.opts}


def test_every_command_is_documented_and_every_documented_option_exists():
    for words, options in commands(get_command(app)):
        assert f"`{words}" in text("docs/commands.md")
        for page in PAGES:
            for use in re.findall(rf"{words}\b[^`#\n]*", text(page)):
                assert set(re.findall(r"--[a-z0-9-]+", use)) <= options | {"--help"}, use


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", text(page))
    assert [target for target in targets if not (page.parent / target).exists()] == []
