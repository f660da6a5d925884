"""The one redactor: it walks data, knows the credentials that the service has seen, and masks text."""

import re
import threading
from collections.abc import Iterable
from typing import Any

import msgspec

from cockpit.redaction.manifests import without_secret_values
from cockpit.redaction.names import is_secret_name, is_surely_secret_name
from cockpit.redaction.shapes import KEY_BEGINS, KEY_ENDS, MASK, mask_shapes

_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_MOST_KNOWN = 2000
_ASSIGNMENT = re.compile(r"([\w.-]+)=(.+)", re.DOTALL)
_COULD_BE_A_NAME = re.compile(r"[A-Za-z]{1,11}|\d{1,11}|(?=.{1,19}$)[a-z]+([-_.][a-z]+)+")
_BASE64_ENDING = re.compile(r"(?<![\w+/=])[A-Za-z0-9+/=]{2,76}+$")


class Redactor:
    def __init__(self) -> None:
        self._known: dict[str, None] = {}
        self._longest_first: tuple[str, ...] = ()
        self._learning = threading.Lock()

    def learn(self, credentials: Iterable[str]) -> None:
        """Mask these wherever they turn up. A plain word is skipped: it would blank out names everywhere."""
        with self._learning:
            for value in credentials:
                if len(value) >= 8 and not _COULD_BE_A_NAME.fullmatch(value) and value not in MASK:
                    self._known.pop(value, None)
                    self._known[value] = None
            self._known = dict.fromkeys(list(self._known)[-_MOST_KNOWN:])
            self._longest_first = tuple(sorted(self._known, key=len, reverse=True))

    def learn_environment(self, assignments: Iterable[str]) -> None:
        pairs = (assignment.partition("=") for assignment in assignments)
        self.learn(value for name, _, value in pairs if is_surely_secret_name(name) and not value.startswith("/"))

    def text(self, text: str) -> str:
        if not text.isascii():  # file names may hold bytes that are not UTF-8, which JSON cannot carry
            text = text.encode(errors="backslashreplace").decode()
        if len(text) < 6:
            return text
        for credential in self._longest_first:
            if credential in text:
                text = text.replace(credential, MASK)
        return mask_shapes(text)

    def value(self, value: Any) -> Any:
        """A masked copy, as plain JSON data."""
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, dict):
            return self._mapping(value)
        if isinstance(value, list | tuple):
            return self.arguments(value)
        if value is None or isinstance(value, int | float):
            return value
        return self.value(msgspec.to_builtins(value, enc_hook=str))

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
            elif key == "manifest" and isinstance(item, str):
                item = without_secret_values(item)
            elif key == "value" and "op" in mapping and str(mapping.get("path")).startswith(("/data", "/stringData")):
                item = MASK  # a patch does not say which kind it is for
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
        if self._in_key and not KEY_ENDS.search(line):
            line, self._in_key = _BASE64_ENDING.sub(MASK, line), bool(_BASE64_ENDING.search(line))
        else:
            self._in_key = bool(KEY_BEGINS.search(line)) and not KEY_ENDS.search(line)
        return self._redactor.text(line)


def _blank(item: Any) -> Any:
    if isinstance(item, list):
        return [_blank(each) for each in item]
    return MASK if isinstance(item, str | int | float) and not isinstance(item, bool) and item != "" else item
