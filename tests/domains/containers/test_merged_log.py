"""Marked containers' logs as one."""

import re
import time

import pytest

from tests.support.screen import seat_at
from tests.support.waiting import until

pytestmark = pytest.mark.lab


async def test_two_logs_are_merged_in_the_order_in_which_they_were_written(start, engine):
    def lines():
        return re.findall(r"\[(\w+)\] (.*?) *│", seat.text())

    async def say(name, text):
        engine.docker("exec", name, "sh", "-c", f"echo '{text}' >>/said")
        await until(lambda: text.strip() in engine.docker("logs", name))
        if engine.runtime == "podman":  # Its API gives whole seconds.
            second = int(time.time())
            await until(lambda: time.time() >= second + 1)

    for name in ("api", "web"):
        engine.run("exec tail -n +1 -F /said 2>/dev/null", name=name)
    written = [("web", "ERROR no reply"), ("api", "slow query"), ("web", "  at call")]
    for name, text in written:
        await say(name, text)
    async with seat_at(await start(engine.config), view="containers") as seat:
        await seat.shows("Containers (2)")
        await seat.press("space", "j", "space", "l")
        await until(lambda: lines() == written, seat.text)
        await seat.type("/error\r")
        await until(lambda: lines() == written[::2], seat.text)
        await seat.press("t")
        await until(lambda: len(re.findall(r"\d\d:\d\d:\d\d\S+ \[web\]", seat.text())) == 2, seat.text)
