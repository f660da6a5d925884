"""An engine hangs, resets and returns."""

import asyncio

import pytest

from cockpit import wire
from cockpit.backends.containers import docker_client, docker_engine
from cockpit.inventory import containers
from tests.support.outage import view_rides_out
from tests.support.relay import relay_to
from tests.support.waiting import until


@pytest.fixture
async def relayed(start, engine):
    async with relay_to(lambda: asyncio.open_unix_connection(engine.folder / "api.sock")) as relay:
        yield await start(f'[workspaces.lab]\ndocker_host = "tcp://127.0.0.1:{relay.port}"'), relay


async def test_its_view_rides_out_an_outage_and_a_log_does_not_pass_for_quiet(engine, relayed, monkeypatch):
    (rig, relay), web, updates = relayed, engine.run(), []
    monkeypatch.setattr(containers, "_QUIET_SECONDS", 0.1)
    monkeypatch.setattr(docker_engine, "_QUIET_SECONDS", 0.1)
    await view_rides_out(rig, relay, "containers")

    request = wire.Submit("container_logs", {"container": web, "follow": True}, live=True)
    following = asyncio.create_task(rig.operator.ask(request, updates.append))
    await until(lambda: wire.Lines(["started"]) in updates)
    relay.requests.clear()
    await until(lambda: sum(b"/_ping" in each for each in relay.requests) > 1)
    assert not following.done()
    for each in rig.service.backends._connections.values():
        if isinstance(each, docker_engine.DockerEngine) and each._client:
            each._client.timeout = 0.3
    monkeypatch.setattr(docker_client, "_ANSWER_SECONDS", 0.3)
    relay.flowing.clear()
    assert "No answer from" in (await following).error.text
