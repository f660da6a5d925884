"""What the clouds' metrics tools share."""

import time
from typing import Annotated

from cockpit.catalogue.arguments import described, invalid, moment

From = Annotated[str, described("From when: a span such as 3h, or an ISO time.")]
Until = Annotated[str, described("Until when, likewise; now if left out.")]
MOST_POINTS = 360


def period_of(since: str, until: str | None) -> tuple[int, int]:
    start, end = moment("since", since) or 0, time.time() if until is None else moment("until", until) or 0
    if start >= end:
        raise invalid("since must lie before until, and in the past.")
    return int(start), int(end) + 1
