import pytest

from tests.lab.services import servers
from tests.services.certificates import Certificates


@pytest.fixture(scope="package")
def certificates(tmp_path_factory):
    return Certificates(tmp_path_factory.mktemp("tls"))


@pytest.fixture
def alertmanager():
    with servers.alertmanager() as server:
        yield server
