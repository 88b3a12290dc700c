import pytest

from tests.checkpoints import ADAPTED, KIN, write_bert, write_other


@pytest.fixture(scope="session")
def bert(tmp_path_factory):
    return write_bert(tmp_path_factory.mktemp("bert"))


@pytest.fixture(scope="session", params=[*KIN, *ADAPTED])
def other(request, tmp_path_factory):
    return write_other(tmp_path_factory.mktemp(request.param), request.param)
