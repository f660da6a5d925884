"""Shakes out races: `pytest -p tests.support.unsteady` makes messages and threads late, and short timers slow.

The first two are what a busy machine does. The last is how a quick one looks to a test.
"""

import asyncio
import random
import time
from concurrent.futures import Future

import pytest

_LATEST_SECONDS = 0.1
_SHORT_SECONDS = (0.021, 0.6)  # above the tests' own polling
_STRETCH = 3


@pytest.fixture(autouse=True)
def unsteady(monkeypatch):
    read_line, begin_job = asyncio.StreamReader.readline, Future.set_running_or_notify_cancel
    call_later = asyncio.BaseEventLoop.call_later

    async def late_line(reader):
        line = await read_line(reader)
        if line.startswith(b'{"id"') and random.random() < 0.3:
            await asyncio.sleep(random.uniform(0, _LATEST_SECONDS))
        return line

    def late_job(future):
        if random.random() < 0.1:
            time.sleep(random.uniform(0, _LATEST_SECONDS))
        return begin_job(future)

    def slow_timer(loop, delay, *rest, **options):
        short = _SHORT_SECONDS[0] < delay <= _SHORT_SECONDS[1]
        return call_later(loop, delay * _STRETCH if short else delay, *rest, **options)

    monkeypatch.setattr(asyncio.StreamReader, "readline", late_line)
    monkeypatch.setattr(Future, "set_running_or_notify_cancel", late_job)
    monkeypatch.setattr(asyncio.BaseEventLoop, "call_later", slow_timer)
