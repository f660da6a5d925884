"""A cluster's connections die in silence under a followed log. Watches are in test_reading.py."""

import asyncio

from cockpit import wire
from cockpit.backends.kube import logs
from tests.lab.kube.helpers import relayed
from tests.support.outage import call_rides_out
from tests.support.views import following
from tests.support.waiting import until


async def test_a_log_whose_connection_dies_in_silence_goes_on_with_no_line_lost(start, shop, config, save, monkeypatch):
    monkeypatch.setattr(logs, "_QUIET_SECONDS", 1)
    monkeypatch.setattr(logs, "_RESUME_SECONDS", 0.1)
    shop.pod("solo", "echo before; exec sleep 999")

    async def progress():
        (record,) = await rig.operator.ask(wire.SearchLog(statuses=["running"]))
        return rig.service.gate.queue.calls[record.id].record.progress or ""

    async def says(text):
        return text in await progress()

    async with relayed(config) as relay:
        rig = await start(variables=save(config))
        await call_rides_out(rig, relay, "k8s_get_pods")
        async with following(rig, "k8s_logs", name="solo") as lines:
            await until(lambda: lines)
            dead, relay.flowing = asyncio.Event(), relay.flowing
            flowing, relay.flowing = relay.flowing, dead  # what waits on this one is never passed on
            await asyncio.to_thread(shop.kubectl, "exec", "solo", "--", "sh", "-c", "echo during >/proc/1/fd/1")
            await until(lambda: says("Trying again"), seconds=60)
            relay.flowing = flowing
            await until(lambda: "during" in lines and says("Resumed"), lambda: lines, seconds=60)
    assert lines == ["before", "during"]
