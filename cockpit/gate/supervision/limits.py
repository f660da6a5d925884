"""Each agent's share of the gate and of the queue, so that one that loops buries neither."""

import math
import time
from collections import defaultdict, deque

from cockpit.errors import Refusal
from cockpit.gate.admission import Admission
from cockpit.records import Caller

_WINDOW_SECONDS = 60


def _limit(admission: Admission, key: str) -> tuple[int, str]:
    """Its value, and how to raise it."""
    config, name = admission.config, admission.requester.caller.name
    own = getattr(config.agent(name), key, None)
    table = f"[agents.{name}]" if config.agents is not None else "[limits]"
    return own or getattr(config.limits, key), f"An operator can raise {key} under {table}."


class AgentLimits:
    def __init__(self) -> None:
        self._began: defaultdict[Caller, deque[float]] = defaultdict(deque)

    def count(self, admission: Admission | None) -> Refusal | None:
        """One that is turned away here is not counted, so that waiting always helps."""
        if admission is None or admission.requester.caller.is_operator:
            return None
        began, now = self._began[admission.requester.caller], time.monotonic()
        while began and began[0] <= now - _WINDOW_SECONDS:
            began.popleft()
        most, cure = _limit(admission, "calls_per_minute")
        if len(began) < most:
            began.append(now)
            return None
        wait = math.ceil(began[-most] + _WINDOW_SECONDS - now)
        return Refusal("rate_limited", f"This agent may make {most:,} calls a minute. Wait {wait} s. {cure}")

    def require_room(self, admission: Admission, waiting: int) -> None:
        most, cure = _limit(admission, "waiting_calls")
        if waiting >= most and not admission.requester.caller.is_operator:
            raise Refusal(
                "too_many_waiting",
                f"This agent has as many calls waiting as it may: {most}. Wait for those, withdraw some, or put "
                f"several changes in one request_subplan. {cure}",
            )
