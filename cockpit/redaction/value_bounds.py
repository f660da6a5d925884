"""Where a value ends, as shells, settings files and logs write it."""

import re

from cockpit.redaction.patterns import lazily_compiled
from cockpit.redaction.values import Span

QUOTED = lazily_compiled(
    r"""[bruN@]?(?:\"\"\"(.{0,8000}?)\"\"\"|'''(.{0,8000}?)'''|"((?:[^"\\\n]|\\.)*+)"?|'((?:[^'\n]|'')*+)'?)""",
    re.DOTALL,
)
_CHARACTER = r"""(?:[^\s"'\\]|\\(?![n"])|["'](?=\w))"""
_PLACEHOLDER = r"\$\{[^}\n]{0,200}\}+|\$?\{\{.{0,200}?\}\}|<[A-Za-z _-]{1,40}>"
_SPACE = r"[ \t]++(?![#\s]|$)"
_WORD = lazily_compiled(rf"{_PLACEHOLDER}|{_CHARACTER}*+")
_IN_QUERY = lazily_compiled(rf"{_PLACEHOLDER}|(?:(?!&){_CHARACTER})*+")
_FIELD = lazily_compiled(rf"{_PLACEHOLDER}|(?:(?![;&,][A-Za-z_][\w .-]{{0,40}}=){_CHARACTER})*+")
_LINE = lazily_compiled(rf"(?:{_CHARACTER}|{_SPACE})*+")
_SETTING = lazily_compiled(rf"(?:{_CHARACTER}|{_SPACE}(?![\w.-]{{1,40}}[=:]|\.?/|-|&&|\\$))*+")
_IN_BRACES = lazily_compiled(r"\{(?:[^}\n]|\}\}){1,300}+\}(?=;|$)")  # ODBC's quotes


def end_of(pattern: re.Pattern[str], text: str, position: int, most: int = 1 << 24) -> int:
    found = pattern.match(text, position, position + most)
    return found.end() if found else position


def word_at(text: str, position: int) -> Span:
    """A word of a command or a setting, without its quotes."""
    if quoted := QUOTED.match(text, position):
        return quoted.span(quoted.lastindex or 0)
    return position, end_of(_WORD, text, position)


def field_at(text: str, start: int, most: int, *, in_query: bool) -> Span:
    """A value without quotes among others, as in `a=1;b=2` or `f(a=1, b=2)`."""
    if braced := _IN_BRACES.match(text, start):
        return braced.span()
    value = text[start : end_of(_IN_QUERY if in_query else _FIELD, text, start, most)]
    return start, start + len(_trimmed(value))


def line_at(text: str, start: int, most: int, *, whole: bool) -> Span:
    """A value without quotes that may hold spaces. Unless it is `whole`, another setting or a command ends it."""
    value = text[start : end_of(_LINE if whole else _SETTING, text, start, most)]
    return start, start + len(_trimmed(value))


def _trimmed(value: str) -> str:
    value = value.rstrip(" ,;")
    for opening, closing in ("()", "[]", "{}"):
        if opening not in value:
            value = value.rstrip(closing)
    return value
