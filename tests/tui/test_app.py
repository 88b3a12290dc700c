import re
import shutil
import subprocess
import sys
from pathlib import Path

from rich.cells import cell_len

from gaic_lab.store import queries
from gaic_lab.store.edits import delete_study
from gaic_lab.store.live import Live, LiveJob, post_live
from gaic_lab.store.workspace import Workspace
from tests.synthetic import fill_workspace
from tests.tui.driving import LARGE, SMALL, edit_trial, in_event_loop, using

HOSTILE = "[/x][b]中\x1b[2J\u202e"
AS_SHOWN = r"[/x][b]中\x1b[2J\u202e"


@in_event_loop
async def test_an_empty_workspace_says_what_to_run_and_fills_when_a_study_starts(tmp_path):
    async with using(Workspace(tmp_path), size=SMALL) as user:
        await user.press(*"2nwoas")
        assert "gaic-lab study run" in user.sees
        assert not list(tmp_path.iterdir())
        fill_workspace(tmp_path, trials=0)
        await user.wait_for_poll()
        assert user.listed == ["lexical"]
        for key, words in [("3", "Mark two"), ("4", "No trial of this study has a trick")]:
            await user.press(key)
            assert words in user.sees


@in_event_loop
async def test_an_unknown_or_deleted_study_gives_way_to_the_latest(workspace):
    fill_workspace(workspace.root, name="second", trials=2)
    async with using(workspace, "secnod", SMALL) as user:
        assert "did you mean 'second'?" in user.messages[0]
        assert "▾ second" in user.sees
        delete_study(workspace, queries.find_study(workspace, "second"))
        await user.wait_for_poll()
        assert "▾ synthetic" in user.sees


@in_event_loop
async def test_a_damaged_database_is_explained_once(workspace):
    workspace.database.write_text("not a database" * 100)
    async with using(workspace, size=SMALL) as user:
        await user.wait_for_poll()
        assert len(user.messages) == 1
        assert "file is not a database" in user.messages[0]


@in_event_loop
async def test_lost_predictions_are_explained(workspace):
    shutil.rmtree(workspace.artifact_folder / "results")
    async with using(workspace) as user:
        assert "missing or damaged" in user.messages[0]
        for key in "234":
            await user.press(key)
            assert "damaged" in user.sees


@in_event_loop
async def test_markup_and_control_characters_are_shown_as_text(tmp_path):
    workspace = fill_workspace(tmp_path, name="[b]x[@click=app.quit]", trials=2)
    fill_workspace(tmp_path, name=HOSTILE.replace("/", ""), trials=2)
    for number in (0, 1):
        params = {f"tricks.{HOSTILE}.enabled": bool(number), "model.base": f"{HOSTILE}{number}"}
        edit_trial(workspace, number, note=HOSTILE, failure=HOSTILE, log=HOSTILE, params=params)
    async with using(workspace, "[b]x[@click=app.quit]", notifications=True) as user:
        post_live(workspace, queries.studies(workspace)[0], Live(1, 2, None, [LiveJob(HOSTILE)]))
        await user.wait_for_poll()
        await user.press("a")
        for keys in (["1"], ["2"], ["3"], ["4"], ["1", "n"], ["escape", "o"], ["escape", "w", "enter", "5"]):
            await user.press(*keys)
            assert AS_SHOWN in user.sees
            assert "▾ [b]x[@click=app.quit]" in user.sees
            assert not re.search("[\x1b\u202e]", user.sees)
            assert {cell_len(line) for line in user.sees.splitlines() if line.endswith("╮")} <= {LARGE[0], LARGE[0] - 1}
        assert user.sees.count("submissions/[b]x[@click=app.quit]") == 3  # The log, its border and the toast.


@in_event_loop
async def test_help_theme_palette_and_quitting(workspace):
    async with using(workspace, size=SMALL) as user:
        await user.press("?")
        assert "Filter by trick, state or text" in user.sees
        await user.press("escape", "t")
        assert not user.app.current_theme.dark
        await user.press("ctrl+p")
        commands = {command.title: command for command in user.app.get_system_commands(user.home)}
        assert "Search for commands" in user.sees
        assert "Enter a submission's public score" not in commands
        await user.press("escape")
        await commands["Reverse the order"].callback()
        assert user.listed[0] == "8"
        await user.pilot.press("q")
        assert user.app.return_code == 0


def test_no_page_imports_torch_and_starting_needs_no_numpy(workspace):
    script = """
import asyncio, sys
from tests.tui.driving import SMALL, Workspace, using
print("numpy" in sys.modules)

async def visit():
    async with using(Workspace(sys.argv[1]), size=SMALL) as user:
        await user.press(*"2345w", "enter")
        return len(user.messages)

print(asyncio.run(visit()), {"torch", "transformers", "gaic_lab.search", "gaic_lab.cli"} & set(sys.modules))
"""
    command = [sys.executable, "-c", script, workspace.root]
    done = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[2])
    assert done.stdout.split() == ["False", "1", "set()"], done.stderr
