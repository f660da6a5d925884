"""The two failures to log in that an operator can mend from the screen."""

from typing import Any

from cockpit.backends.hosts.ssh_config import Route
from cockpit.errors import CockpitError, Offer, Refusal


class UnknownHostKey(Refusal):
    def __init__(self, route: Route, key: Any) -> None:
        super().__init__(
            "unauthorized",
            f"The host key of {route.alias} is not known: {key.get_fingerprint()}. "
            "Only an operator can accept it, with ssh_trust_host.",
            [Offer(label=f"check and accept the key of {route.alias}", tool="ssh_trust_host", args={})],
        )
        self.route = route
        self.key = key


class LockedKeys(CockpitError):
    def __init__(self, route: Route, paths: list[str]) -> None:
        super().__init__(
            "unauthorized",
            f"The key for {route.alias} needs its passphrase: {', '.join(paths)}. "
            "An operator gives it with ssh_unlock_key, or runs `ssh-add`.",
            [Offer(label="give the key's passphrase", tool="ssh_unlock_key", args={})],
        )
        self.paths = paths
