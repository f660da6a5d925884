from contextlib import ExitStack

import pytest

from tests.services.certificates import Certificates
from tests.services.stand_ins import TOKEN, StandIn, serving


@pytest.fixture(autouse=True)
def login(monkeypatch):
    monkeypatch.setenv("LAB_LOGIN", TOKEN)


@pytest.fixture(scope="package")
def certificates(tmp_path_factory):
    return Certificates(tmp_path_factory.mktemp("tls"))


@pytest.fixture
def serve():
    with ExitStack() as running:
        yield lambda kind=StandIn, certificates=None: running.enter_context(serving(kind(), certificates))
