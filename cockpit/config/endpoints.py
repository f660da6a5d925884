"""Where a cloud's APIs are, for sovereign clouds and tests."""

from msgspec import Struct


class Endpoints(Struct, frozen=True, kw_only=True):
    aws: str | None = None
