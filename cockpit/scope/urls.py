"""URLs read one way only, so that what is checked is what is sent, and `allowed_urls`."""

import re
from fnmatch import fnmatchcase
from typing import NamedTuple, Self
from urllib.parse import quote, unquote

from cockpit.config.model import Workspace
from cockpit.errors import Refusal
from cockpit.scope.names import out_of_scope

_PORTS = {"http": "80", "https": "443"}
_HOST = r"[a-z0-9_{0}-]+(?:\.[a-z0-9_{0}-]+)*\.?|\[[0-9a-f:.]+\]"
_SHAPE = r"(https?)://({host})(?::({port}))?(/[^?#]*)?(?:\?([^#]*))?(?:#.*)?"
_URL = re.compile(_SHAPE.format(host=_HOST.format(""), port=r"\d{1,5}"), re.IGNORECASE | re.ASCII)
_ENTRY = re.compile(_SHAPE.format(host=_HOST.format("*"), port=r"\d{1,5}|\*"), re.IGNORECASE | re.ASCII)
_LEFT_AS_IS = "%/:@!$&'()*+,;=?"


class Url(NamedTuple):
    scheme: str
    host: str  # an IPv6 address keeps its brackets
    port: str
    path: str
    query: str

    @classmethod
    def parse(cls, text: str) -> Self:
        if (url := cls._read(_URL, text)) is None or not 0 < int(url.port) < 65536:
            raise Refusal(
                "invalid_arguments",
                "A URL must be http:// or https://, a host in ASCII, then a port and a path if any. It holds no login.",
            )
        if _climbs(url.path):
            raise Refusal("invalid_arguments", "A URL's path must hold no . or .. part, however it is encoded.")
        return url

    @classmethod
    def _read(cls, shape: re.Pattern[str], text: str) -> Self | None:
        if not (found := shape.fullmatch(text)):
            return None
        scheme, host, port, path, query = found.groups("")
        path, query = (quote(part, _LEFT_AS_IS, errors="replace") for part in (path or "/", query))
        return cls(scheme.lower(), host.lower(), port or _PORTS[scheme.lower()], path, query)

    @property
    def authority(self) -> str:
        return self.host if self.port == _PORTS[self.scheme] else f"{self.host}:{self.port}"

    @property
    def origin(self) -> str:
        return f"{self.scheme}://{self.authority}"

    @property
    def target(self) -> str:
        return f"{self.path}?{self.query}" if self.query else self.path

    def __str__(self) -> str:
        return self.origin + self.target

    def under(self, prefix: str) -> bool:
        """By whole parts: `/api2` is not under `/api`."""
        return f"{self.path}/".startswith(f"{prefix.rstrip('/')}/")


def _climbs(path: str) -> bool:
    """Servers differ in how often they decode, and in what they take for a separator."""
    for _ in range(3):
        path = unquote(path)
    return any(part.partition(";")[0].strip() in (".", "..") for part in re.split(r"[/\\]", path))


def allows(workspace: Workspace, url: Url) -> bool:
    entries = (Url._read(_ENTRY, entry) for entry in workspace.allowed_urls or ())
    return any(
        entry.scheme == url.scheme
        and (entry.host == url.host or ("*" in entry.host and fnmatchcase(url.host, entry.host)))
        and entry.port in ("*", url.port)
        and url.under(entry.path.removesuffix("/*"))
        for entry in entries
        if entry and not entry.query
    )


def require_allowed(workspace: Workspace, url: Url) -> None:
    if not allows(workspace, url):
        raise out_of_scope(workspace, "allowed_urls", url.origin + url.path, entry=url.origin + url.path)
