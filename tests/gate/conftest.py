import pytest

from tests.support.workshop import Workshop


@pytest.fixture
def workshop():
    return Workshop()


@pytest.fixture
async def rig(start, workshop):
    """A service with the workshop's tools. The `cockpit` fixture has the same home, and so talks to it."""
    return await start(catalogue=workshop.catalogue)
