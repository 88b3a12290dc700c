import shutil

import pytest

from gaic_lab.store.workspace import Workspace
from tests.synthetic import fill_workspace


@pytest.fixture(scope="session")
def filled_folder(tmp_path_factory):
    return fill_workspace(tmp_path_factory.mktemp("filled")).root


@pytest.fixture
def workspace(filled_folder, tmp_path):
    """Ranked 1, 3, 5, 6, 11, 0, 4, 2, 8; then 7 and 10, pruned; 9, failed; and the lexical reference."""
    return Workspace(shutil.copytree(filled_folder, tmp_path / "workspace"))
