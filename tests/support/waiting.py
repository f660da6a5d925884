"""Waiting on a condition. Each returns the condition's first true value."""

import asyncio
import inspect
import time

PATIENCE = 30
_LONGEST_REST = 0.2


def _rest(least, looked_at):
    """A costly look, such as a whole screen or a kubectl, would take a core from what it waits for."""
    return min(max(least, 2 * (time.monotonic() - looked_at)), _LONGEST_REST)


async def until(condition, explain=lambda: "", seconds=PATIENCE):
    give_up = time.monotonic() + seconds
    while True:
        looked_at = time.monotonic()
        value = condition()
        if value := (await value if inspect.isawaitable(value) else value):
            return value
        assert time.monotonic() < give_up, f"gave up waiting\n{explain()}"
        await asyncio.sleep(_rest(0.01, looked_at))


def block_until(condition, explain=lambda: "", seconds=PATIENCE):
    give_up = time.monotonic() + seconds
    while True:
        looked_at = time.monotonic()
        if value := condition():
            return value
        assert time.monotonic() < give_up, f"gave up waiting\n{explain()}"
        time.sleep(_rest(0.05, looked_at))
