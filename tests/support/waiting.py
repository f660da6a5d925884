"""Waiting on a condition. Each returns the condition's first true value."""

import asyncio
import inspect
import time

PATIENCE = 30


async def until(condition, explain=lambda: "", seconds=PATIENCE):
    give_up = time.monotonic() + seconds
    while True:
        value = condition()
        if value := (await value if inspect.isawaitable(value) else value):
            return value
        assert time.monotonic() < give_up, f"gave up waiting\n{explain()}"
        await asyncio.sleep(0.01)


def block_until(condition, explain=lambda: "", seconds=PATIENCE):
    give_up = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < give_up, f"gave up waiting\n{explain()}"
        time.sleep(0.05)
    return value
