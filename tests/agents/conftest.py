import pytest

from tests.agents.scripted_model import ScriptedModel


@pytest.fixture
def model():
    with ScriptedModel() as running:
        yield running
