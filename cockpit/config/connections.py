"""A workspace's named connections to services."""

from pathlib import Path

from msgspec import Struct


class Connection(Struct, frozen=True, kw_only=True):
    kind: str = ""  # the table's name if left out
    url: str = ""


def settled_connection(where: str, name: str, connection: Connection, folder: Path) -> Connection:
    """With its kind, and with its files named from the config's folder. Raises a Mistake."""
    return Connection(kind=connection.kind or name, url=connection.url)
