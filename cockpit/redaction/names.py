"""Telling from a field's or a variable's name that its value is a secret."""

import re
from functools import lru_cache

_SECRET_NAME = re.compile(
    r"passw(or)?d|passphrase|secret|token(?!iz)|credential|authorization$|cookie$|key[_-]?data"
    r"|(api|access|private|signing|encryption|master|license|account)[_.-]?key"
    r"|(^|[_.-])(pass|auth|dsn)$|require ?pass$|masterauth$|[_.-]pwd$|[a-z0-9][_-]key$"
)
# Such a field says where a secret is kept or how it is used, not what it is.
_ABOUT_A_SECRET = re.compile(
    r"(name|ref|file|path|dir|type|ttl|seconds|enabled|length|expiry|tokens|issuer|audience|host|user|header|public[_-]?key)$"
)
_SURELY = re.compile(r"(password|passwd|passphrase|pass|pwd|secret|token|key|key_base)[_.-]?\d*$")


@lru_cache(maxsize=4096)
def is_secret_name(name: str) -> bool:
    lowered = name.lower()
    return bool(_SECRET_NAME.search(lowered)) and not _ABOUT_A_SECRET.search(lowered)


def is_surely_secret_name(name: str) -> bool:
    """Sure enough to mask its value wherever else that turns up."""
    return is_secret_name(name) and bool(_SURELY.search(name.lower()))
