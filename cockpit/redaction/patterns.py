"""Patterns that are compiled on first use. Most texts need few of them, and together they slow the start."""

import re
from typing import Any, cast


class _Uncompiled:
    def __init__(self, pattern: str, flags: int) -> None:
        self.pattern, self._flags = pattern, flags

    def __getattr__(self, name: str) -> Any:
        setattr(self, name, found := getattr(re.compile(self.pattern, self._flags), name))
        return found


def lazily_compiled(text: str, flags: int = 0) -> re.Pattern[str]:
    return cast(re.Pattern[str], _Uncompiled(text, flags))
