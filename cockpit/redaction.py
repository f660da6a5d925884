"""Masking: Secrets by structure, then known credentials, secret-named fields and token-shaped text."""

import re
import threading
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

MASK = "[masked]"

_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_MOST_KNOWN = 2000

_SECRET_NAME = re.compile(
    r"passw(or)?d|passphrase|secret|token(?!iz)|credential|authorization$|cookie$|key[_-]?data"
    r"|(api|access|private|signing|encryption|master|license|account)[_.-]?key"
    r"|(^|[_.-])(pass|auth|dsn)$|require ?pass$|masterauth$|[_.-]pwd$|[a-z0-9][_-]key$"
)
# Such a field says where a secret is kept or how it is used, not what it is.
_ABOUT_A_SECRET = re.compile(r"(name|ref|file|path|dir|type|ttl|seconds|enabled|length|expiry|tokens)$")
# A cheap first look, in lower case: most text holds none of these, and is left alone at once.
_HINTS = (
    *("pass", "pwd", "secret", "token", "credential", "auth", "cookie", "key", "dsn", "bearer ", "://"),
    *("eyj", "akia", "asia", "aiza", "xox", "sk-", "k_live_", "hvs.", "glpat-", "github_pat_"),
    *("ghp_", "gho_", "ghu_", "ghs_", "ghr_"),
)
_SHORT = 64
_KEY_BEGINS = re.compile(r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----")
_KEY_ENDS = re.compile(r"-----END [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----")
_PRIVATE_KEY = re.compile(rf"{_KEY_BEGINS.pattern}.*?(?:{_KEY_ENDS.pattern}|\Z)", re.DOTALL)
_TOKEN = re.compile(
    r"(?<![\w-])(?:eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*|(?:AKIA|ASIA)[A-Z0-9]{16}\b|AIza[\w-]{35}"
    r"|gh[pousr]_\w{20,}|github_pat_\w{20,}|glpat-[\w-]{20,}|xox[abeprs]-[\w-]{10,}"
    r"|sk-[\w-]{32,}|[sr]k_live_\w{16,}|hvs\.[\w-]{20,})"
    r"|(?<=[Bb]earer )[\w.~+/=-]{12,}"
)
_URL_PASSWORD = re.compile(r"(://[^\s/:@]{0,200}:)[^\s/]{1,500}(?=@)")
_NAME_THEN_VALUE = re.compile(r"(?<![\w./-])([\w.-]{3,80}+)(\\?[\"']?[ \t]{0,20}[=:](?!//)[ \t]{0,20}| (?!-))")
_VALUE = re.compile(
    r"""\\"(?P<escaped>.{0,4000}?)\\"|"(?P<double>(?:[^"\\\n]|\\.)*+)"?|'(?P<single>[^'\n]*+)'?"""
    r"""|(?P<bare>(?:(?:Basic|Bearer|Token) )?[^\s"'{][^\s"']*+)"""
)
_TAG_OR_PORT = re.compile(r"(v?\d+(\.\d+)+[\w.-]*|v?\d{1,5}|latest|stable|main)(?![\w+=])")
_ASSIGNMENT = re.compile(r"([\w.-]+)=(.+)", re.DOTALL)


@lru_cache(maxsize=4096)
def is_secret_name(name: str) -> bool:
    lowered = name.lower()
    return bool(_SECRET_NAME.search(lowered)) and not _ABOUT_A_SECRET.search(lowered)


def _hints_at_secret(text: str) -> bool:
    lowered = text.lower()
    return any(hint in lowered for hint in _HINTS)


_short_hints_at_secret = lru_cache(maxsize=8192)(_hints_at_secret)  # field names and states recur


class Redactor:
    def __init__(self) -> None:
        self._known: dict[str, None] = {}
        self._longest_first: tuple[str, ...] = ()
        self._learning = threading.Lock()

    def learn(self, credentials: Iterable[str]) -> None:
        """Mask these wherever they turn up. A plain word is skipped: it would blank out names everywhere."""
        with self._learning:
            for value in credentials:
                plain_word = len(value) < 12 and (value.isalpha() or value.isdigit())
                if len(value) >= 8 and not plain_word and value not in MASK:
                    self._known.pop(value, None)
                    self._known[value] = None
            self._known = dict.fromkeys(list(self._known)[-_MOST_KNOWN:])
            self._longest_first = tuple(sorted(self._known, key=len, reverse=True))

    def learn_environment(self, assignments: Iterable[str]) -> None:
        pairs = (assignment.partition("=") for assignment in assignments)
        self.learn(value for name, _, value in pairs if is_secret_name(name) and not value.startswith("/"))

    def text(self, text: str) -> str:
        if not text.isascii():  # file names may hold bytes that are not UTF-8, which JSON cannot carry
            text = text.encode(errors="backslashreplace").decode()
        if len(text) < 6:
            return text
        for credential in self._longest_first:
            if credential in text:
                text = text.replace(credential, MASK)
        if not (_hints_at_secret if len(text) > _SHORT else _short_hints_at_secret)(text):
            return text
        text = _PRIVATE_KEY.sub(MASK, text)
        text = _URL_PASSWORD.sub(rf"\1{MASK}", text)
        return _mask_named_values(_TOKEN.sub(MASK, text))

    def value(self, value: Any) -> Any:
        """A masked copy of JSON-like data."""
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, dict):
            return self._mapping(value)
        if isinstance(value, list | tuple):
            return self.arguments(value)
        return value

    def arguments(self, items: Iterable[Any]) -> list[Any]:
        """Mask a list that may be an environment (`NAME=value`) or a command line (`--flag`, `value`)."""
        masked = []
        after_flag = False
        for item in items:
            if not isinstance(item, str):
                masked.append(self.value(item))
                after_flag = False
                continue
            assignment = _ASSIGNMENT.fullmatch(item)
            if after_flag and not item.startswith("-"):
                masked.append(MASK)
            elif assignment and is_secret_name(assignment[1]):
                masked.append(f"{assignment[1]}={MASK}")
            else:
                masked.append(self.text(item))
            after_flag = item.startswith("--") and not assignment and is_secret_name(item[:80])
        return masked

    def _mapping(self, mapping: dict[Any, Any]) -> dict[str, Any]:
        is_secret = mapping.get("kind") == "Secret"
        names_a_secret = isinstance(name := mapping.get("name"), str) and is_secret_name(name)
        masked = {}
        for raw_key, item in mapping.items():
            key = str(raw_key)
            if is_secret and key in ("data", "stringData") and isinstance(item, dict):
                item = dict.fromkeys(item, MASK)
            elif key == _LAST_APPLIED or is_secret_name(key) or (names_a_secret and key == "value"):
                item = _blank(item)
            masked[self.text(key)] = self.value(item)
        return masked


class LineRedactor:
    """Masks a stream of lines, remembering a private key that spans batches."""

    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self._in_key = False

    def lines(self, lines: list[str]) -> list[str]:
        block = "\n".join(lines)
        if not self._in_key and "PRIVATE KEY" not in block:
            return self._redactor.text(block).split("\n") if lines else []
        return [self._line(line) for line in lines]

    def _line(self, line: str) -> str:
        was_in_key = self._in_key
        self._in_key = (was_in_key or bool(_KEY_BEGINS.search(line))) and not _KEY_ENDS.search(line)
        if was_in_key and len(line.split()) > 4:  # prose again: the key's end was lost
            was_in_key = self._in_key = False
        return MASK if was_in_key else self._redactor.text(line)


def _blank(item: Any) -> Any:
    if isinstance(item, list):
        return [_blank(each) for each in item]
    return MASK if isinstance(item, str | int | float) and not isinstance(item, bool) and item != "" else item


def _mask_named_values(text: str) -> str:
    pieces, position = [], 0
    for found in _NAME_THEN_VALUE.finditer(text):
        name, separator = found.groups()
        if found.start() < position or (separator == " " and not name.startswith("--")):
            continue
        if separator == ":" and "pass" not in name.lower() and _TAG_OR_PORT.match(text, found.end()):
            continue  # an image or a host, such as auth:1.4
        if is_secret_name(name) and (value := _VALUE.match(text, found.end())) and value.lastgroup:
            start, end = value.span(value.lastgroup)
            if end > start:
                pieces += [text[position:start], MASK]
                position = end
    return "".join([*pieces, text[position:]])
