"""The arguments that every log tool shares."""

from typing import Annotated

from cockpit.catalogue.arguments import described

Tail = Annotated[int, described("How many of the last lines.", ge=0, le=1_000_000, expects="0 to 1000000")]
Since = Annotated[str, described("Only lines after this: a span such as 10m, or an ISO time.")]
Timestamps = Annotated[bool, described("Begin each line with its time.")]
Follow = Annotated[bool, described("Keep reading new lines until the timeout or the output limit.")]
