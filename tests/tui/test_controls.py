"""Starting, stopping, varying and dropping from the application."""

import asyncio
import os
import subprocess

import psutil
import pytest

from gaic_lab.api import Lab
from gaic_lab.lab import background
from tests.tui.driving import SMALL, in_event_loop, using


@pytest.fixture
def in_this_process(lab, monkeypatch):
    """The commands that the application starts run here instead, which saves their imports."""

    class Ended:
        def __init__(self, command, stdout, **_):
            from typer.testing import CliRunner

            from gaic_lab.cli.main import app

            with monkeypatch.context() as patch:
                patch.setattr("signal.signal", lambda *_: None)
                result = CliRunner().invoke(app, command[command.index("gaic_lab") + 1 :], catch_exceptions=False)
            stdout.write(result.output.encode())
            self.wait = lambda: result.exit_code

    monkeypatch.setattr(background, "subprocess", type("", (), {"Popen": Ended, "DEVNULL": subprocess.DEVNULL}))


@in_event_loop
async def test_a_variant_a_refit_and_a_drop(lab, in_this_process):
    lab.run("pretrain.epochs = 0")
    async with using(lab.workspace, size=SMALL) as user:
        await user.press("v", "ctrl+s")
        assert "Change something first" in user.sees
        await user.press(*"0.01")
        await user.press("tab", *["down"] * 4, "space")
        await user.press("ctrl+s")
        assert "The difference is" in user.messages[-1]
        changed = Lab().compare("tiny", 1, 0)["differences"]
        assert (changed["finetune.lr"], changed["tricks.swap.enabled"]) == ([0.01, 0.003], [True, False])

        await user.press("v", *"fast", "enter")
        assert "finetune.lr = 'fast'" in user.messages[-1]
        await user.wait_for_poll()
        await user.press("w", "f", "enter")
        assert list(Lab().submissions().refit)[-1]
        chosen = user.selected
        await user.press("d", "enter")
        assert chosen in user.listed
        await user.press("d", "down", "enter")
        assert chosen not in user.listed and len(user.listed) == 2


@in_event_loop
async def test_a_run_outlives_the_application_and_another_can_stop_it(lab):
    (lab.folder / "studies").mkdir()
    lab.study("data = { train = '../train.tsv', test = '../test.tsv' }\npretrain.epochs = 99999", "studies/tiny.toml")

    async def until(found):
        async with asyncio.timeout(120):
            while not found():
                await asyncio.sleep(0.1)

    async with using(lab.workspace, size=SMALL) as user:
        await user.press("R")
        await user.pilot.press("enter")
        await until(lambda: lab.workspace.runner_of("tiny"))
    runner = lab.workspace.runner_of("tiny")
    try:
        assert os.getsid(runner.pid) != os.getsid(0)
        await until(lambda: len(Lab().studies()) and "running" in set(Lab().leaderboard().get("state", ())))
        async with using(lab.workspace, size=SMALL) as user:
            await user.press("X", "down", "enter")
            await until(lambda: not lab.workspace.runner_of("tiny"))
            await user.wait_for_poll()
            assert "Press R to go on" in user.sees
    finally:
        for process in psutil.wait_procs([runner], timeout=10)[1]:
            process.kill()
    assert "no gaic-lab command is running" in lab.refusal("study", "stop", "tiny")


@in_event_loop
async def test_a_scripts_curves_show_while_it_runs_and_the_scores_come_first(lab):
    lab.study()
    with Lab().track("tiny.toml", {"kind": "[b]mine"}) as trial:
        trial.log(0, step=1, reward=0.5)
        trial.predict(0, [n / 81 for n in range(81)])
        async with using(lab.workspace, size=SMALL) as user:
            assert "trial 0, a script" in user.sees and "Paused" not in user.sees
            await user.press("enter")
            assert user.sees.index("Folds") < user.sees.index("kind=[b]mine")
    async with using(lab.workspace) as user:
        await user.press("enter")
        assert "reward by step" in user.sees
