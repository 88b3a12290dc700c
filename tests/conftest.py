import gc
import os
from contextlib import nullcontext
from functools import cache
from pathlib import Path

import pytest
from hypothesis import settings

# One thread everywhere: tests run side by side, and a CPU's results depend on the number of threads.
os.environ["OMP_NUM_THREADS"] = "1"
gc.set_threshold(200_000)  # As the command does.

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def optunas_migrations_read_once():
    """Optuna runs the files of all its migrations whenever it opens a database, which is a tenth of a tiny study."""
    from alembic.util import load_python_file

    def load(folder, name):
        return (once if "optuna" in Path(folder).parts else load_python_file)(folder, name)

    once = cache(load_python_file)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("alembic.util.load_python_file", load)
        yield


@pytest.fixture
def real_data():
    if "GAIC_LAB_REAL_DATA" not in os.environ:
        pytest.skip("GAIC_LAB_REAL_DATA is not set")
    return Path(os.environ["GAIC_LAB_REAL_DATA"]).resolve()


@pytest.fixture
def lab(tmp_path, monkeypatch, optunas_migrations_read_once):
    """An empty workspace as the current folder, with jobs run in this process."""
    from gaic_lab.portfolio.recipes import portfolio
    from tests.tiny import InlinePool, TinyLab

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("gaic_lab.execution.dispatcher.open_pool", lambda options, *_: InlinePool(options.workers or 1))
    monkeypatch.setattr("gaic_lab.lab.run.head_start", nullcontext)
    monkeypatch.setattr("gaic_lab.execution.pace._SECONDS", 0)
    small = [one for one in portfolio().starters if one.base == "scratch" and one.hidden <= 64]  # Nothing to download.
    offline = portfolio().model_copy(update={"starters": small, "encoders": []})
    monkeypatch.setattr("gaic_lab.portfolio.choice.portfolio", lambda: offline)
    InlinePool.forget()
    return TinyLab(tmp_path)


@pytest.fixture
def raise_core_version(monkeypatch):
    """A call that makes the rest of the test run as a later release, whose training computes something else."""
    from gaic_lab.jobs import versions

    return lambda: monkeypatch.setattr(versions, "CORE_VERSION", versions.CORE_VERSION + 1)
