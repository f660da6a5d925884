import pytest

from tests.support.command import Command
from tests.support.workshop import Workshop


@pytest.fixture
def workshop():
    return Workshop()


@pytest.fixture
async def rig(start, workshop):
    """A service with the workshop's tools."""
    return await start(catalogue=workshop.catalogue)


@pytest.fixture
def command(rig):
    """The installed command, talking to that service. Run it in a thread."""
    return Command(rig.home.state_dir)
