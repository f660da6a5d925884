"""The garbage collector's pace in the screen and the service."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_ALLOCATIONS = 20_000  # between collections; at Python's own pace, loading a long table is mostly collecting


@contextmanager
def made_to_last() -> Iterator[None]:
    """For start-up's imports: nothing that they make is garbage, so the collector need never walk it."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.set_threshold(_ALLOCATIONS)
        gc.enable()
