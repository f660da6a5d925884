"""A cluster hangs under a call and under a followed log. Watches are in test_reading.py."""

import asyncio

from cockpit.backends.kube import cluster, logs
from cockpit.errors import AnswerLost
from tests.lab.kube.helpers import relayed
from tests.support.outage import call_rides_out
from tests.support.views import following
from tests.support.waiting import until


async def test_a_log_whose_connections_die_in_silence_loses_no_line(start, shop, config, save, monkeypatch):
    def progress():
        return " ".join(each.record.progress or "" for each in rig.service.gate.queue.calls.values())

    def lost_at_first(*given, **query):
        monkeypatch.setattr(logs, "_open", real_open)
        raise AnswerLost("No answer.")

    real_open = logs._open
    monkeypatch.setattr(logs, "_open", lost_at_first)
    monkeypatch.setattr(logs, "_QUIET_SECONDS", 1)
    monkeypatch.setattr(logs, "_RESUME_SECONDS", 0.1)
    shop.pod("solo", "echo before; exec sleep 999")
    async with relayed(config) as relay:
        rig = await start(variables=save(config))
        await call_rides_out(rig, relay, "k8s_get_pods")
        async with following(rig, "k8s_logs", name="solo") as lines:
            await until(lambda: lines, progress, seconds=90)
            with monkeypatch.context() as hurried:
                hurried.setattr(cluster, "_ANSWER_SECONDS", 0.5)
                flowing, relay.flowing = relay.flowing, asyncio.Event()  # what waits on this one is never passed on
                await asyncio.to_thread(shop.kubectl, "exec", "solo", "--", "sh", "-c", "echo during >/proc/1/fd/1")
                await until(lambda: "Trying again" in progress(), progress, seconds=90)
            relay.flowing = flowing
            await until(lambda: "during" in lines and "Resumed" in progress(), progress, seconds=90)
    assert lines == ["before", "during"]
