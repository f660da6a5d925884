"""Who is on the other end of a connection."""

import os
from dataclasses import dataclass, field

from cockpit.backends.environment import Environment
from cockpit.config.access import Account
from cockpit.errors import Refusal
from cockpit.records import Caller


@dataclass(frozen=True)
class Requester:
    caller: Caller
    run: str  # one for each connection
    environment: Environment
    read_only: bool = False  # a screen opened with --read-only
    account: Account = field(default_factory=lambda: Account.of(os.getuid()))  # as the kernel gave it

    def require_operator(self, act: str) -> None:
        if not self.caller.is_operator:
            raise Refusal(
                "not_an_operator",
                f"Only a person at a terminal can {act}. Ask an operator to do it on the Cockpit screen.",
            )

    def require_hands(self, act: str) -> None:
        """For what lets a change run."""
        self.require_operator(act)
        if self.read_only:
            raise Refusal("read_only", f"This screen is read-only, so it cannot {act}. Open it without --read-only.")
