"""Long words of random characters: vendors' tokens, secrets in base64, and those that could be anything."""

import base64
import re
from collections.abc import Callable, Iterator
from itertools import pairwise

from cockpit.redaction import pem, vendor_tokens
from cockpit.redaction.names import Secrecy, secrecy
from cockpit.redaction.patterns import lazily_compiled
from cockpit.redaction.values import UUID, Span, is_like_a_password, is_random

# A quick test that any text with such a word passes.
HINT = r"[A-Za-z0-9]{16}|xox|glpat|[A-Z][a-z]{0,2}[A-Z0-9][\w+/~.-]{6}|[a-z0-9][A-Z][\w+/~.-]{0,2}[A-Z0-9]|[A-Z]="
_WORD = lazily_compiled(r"(?<![\w+/~.-])[\w+/~.-]{16,}+(?:={1,2}+(?![\w/$.-]|[\"'][\w/]))?", re.ASCII)
_HEX = lazily_compiled(r"(?:0x)?(?:[0-9a-f]+|[0-9A-F]+)")
_MIXED = lazily_compiled(r"[A-Z][A-Z\d]{0,9}+[a-z]{1,2}+[A-Z\d]|[a-z]\d{1,3}+[A-Z]|\d[a-z]{1,3}+[A-Z\d]")
_LONG_RUN = lazily_compiled(r"[A-Za-z\d]{16}")
_NAME_BEFORE = lazily_compiled(r"""([A-Za-z][\w.-]*+)(?:["'\]]?[ ]{0,9}[:=]>?[ ]{0,9}|[ >]|[ ]{2,9})(?:W/)?[\["'(]?$""")
_VARIABLE_BEFORE = lazily_compiled(r"""\b([A-Z][A-Z\d_]++)(?:["']?(?:=|: |,?\s++["']?value["']?: )["']?)([^\s"']*)$""")
_PUBLIC_BEFORE = lazily_compiled(
    r"(?:(?:ssh|ecdsa|sk)-[\w@.-]+ |\|1\|\S*|base64,|\barn:\S*|\bp=|ENC\[\S*|[/@]sha\d+:|pin-sha256=\"?)$"
)
_AN_ID = lazily_compiled(
    r"nonce-.*|Ag[A-C].{150,}|pk[_.].*|[a-z]{1,8}_(?:test_|live_)?[A-Za-z\d]{14,27}"
    r"|(?:chatcmpl|req|msg|run|org)[-_]\w+|age1\w+|Qm\w{44}|_[ZR]N\w+"
    r"|[0-7][\dA-HJKMNP-TV-Z]{25}|A(?:ID|RO|NP|IP|GP)A[A-Z\d]{17}|AAAA[BCE].*|LS0tLS1CRUdJTiBDRVJUSUZJQ0FUR.*"
    r"|MII[A-Za-z\d+/]{3}CCA.*|ocid1\..*"
    r"|(?:[A-Z][a-z]+)+/[a-z\d]+(?:-[a-z\d]+)+"  # an object, such as Pod/web-544df975fc-w28rn
)
_CAPITALS = lazily_compiled(r"""[A-Z][A-Z\d_]["']?(?:=|: |,?\s++["']?value)""")
_PATH = lazily_compiled(r"(?:~|\.{0,2})/[a-z._-]{2,}/")
# A word by itself, with a sign within it that names, code and sentences do not have there.
_WITH_A_SIGN = lazily_compiled(
    r"""(?<![^\s"'=])([A-Za-z\d]{1,30}+(?:[!*^]|%(?![\dA-F]{2}))[A-Za-z\d][\w!#$%^&*?@]{1,40}+)(?![^\s"',;])"""
)
_VARIABLE = lazily_compiled(r"""\b([A-Z][A-Z\d_]{2,80}+)=["']?([^\s"']{10,100}+)""")


def in_words(text: str, *, strict: bool, holds_secret: Callable[[str], bool], name: str = "") -> Iterator[Span]:
    """`strict` takes all that cannot be told from a secret. `name` is the field that holds the text."""
    text = pem.without_public_blocks(text)
    for word in _WORD.finditer(text):
        value = word[0].rstrip(".")
        is_mixed = not value.islower() and bool(_MIXED.search(value))
        if not is_mixed and not _LONG_RUN.search(value) and "xox" not in value and "glpat" not in value:
            continue
        if value.isalpha() and not is_random(value):
            continue
        is_hex = bool(_HEX.fullmatch(value))
        if (is_hex and not (strict and _in_capitals(name, text, word.start()))) or re.match(r"sha\d{1,3}-", value):
            continue
        span = word.start(), word.start() + len(value)
        if not is_hex and (tokens := list(vendor_tokens.tokens(text, *span))):
            yield from tokens
            continue
        decoded = from_base64(value) if is_mixed else ""
        before = text[max(0, word.start() - 120) : word.start()]
        if decoded and holds_secret(decoded):
            yield span
        elif decoded and re.search(r"\s.|^[{<]", decoded):  # a document, and no secret in it
            continue
        elif (strict or pem.is_key_line(word)) and _is_opaque(
            value, before, name, is_mixed=is_mixed, is_encoded=bool(decoded)
        ):
            yield from _random_parts(text, span)
    if strict:
        yield from (word.span(1) for word in _WITH_A_SIGN.finditer(text) if is_like_a_password(word[1]))
        settings = [(each[1], each.span(2)) for each in _VARIABLE.finditer(text)] if "=" in text else []
        for variable, span in settings + ([(name, (0, len(text)))] if name.isupper() else []):
            if secrecy(variable) and is_like_a_password(text[slice(*span)]):
                yield span


def _in_capitals(name: str, text: str, position: int) -> bool:
    """A quick look for a variable's name, which spares the work on the ids that fill logs."""
    return name.isupper() or bool(_CAPITALS.search(text, max(0, position - 80), position))


def _is_opaque(value: str, before: str, field: str, *, is_mixed: bool, is_encoded: bool) -> bool:
    if _AN_ID.fullmatch(value) or UUID.fullmatch(value) or _PUBLIC_BEFORE.search(before[-70:]) or _PATH.match(value):
        return False
    named = None if value.startswith("//") else _NAME_BEFORE.search(before[-60:])
    variable = _VARIABLE_BEFORE.search(before) if before else None
    name = variable[1] if variable and (not named or named[1] == "value") else named[1] if named else field
    if secrecy(name) is Secrecy.PUBLIC:
        return False
    # A digest and a hex key look alike. It counts as a digest where ids are common, and as a key in a variable.
    is_variable = name.isupper() and not (named and named[0].rstrip("\"'")[len(name) :] == " ")
    rest = re.sub(r"\b[0-9a-f]{12,}\b", "", value)
    if not is_mixed or value.isupper() or (rest != value and not is_random(rest, 10)):
        runs = re.findall(r"[A-Za-z\d]{20,}", value)
        is_whole = not re.search(r"[./]", value) or value.startswith("//")
        is_prefixed = re.fullmatch(r"[a-z]{2,8}_(?:[a-z\d]{2,6}_)?[0-9a-z]{32,}", value)
        return bool(is_variable or is_prefixed) and is_whole and any(is_random(run, 20) for run in runs)
    is_short_id = len(value) <= 22 and before.endswith(("[", "{"))  # as Elasticsearch logs them
    return is_encoded or (is_random(value, 16 if is_variable else 20) and not is_short_id)


def _random_parts(text: str, span: Span) -> Iterator[Span]:
    """The parts of a word to mask. A URL keeps its host and the plain words of its path."""
    if not text.startswith("//", span[0]) or text[span[0] - 1 : span[0]] != ":":
        yield span
        return
    for above, part in pairwise(re.compile(r"[^/]+").finditer(text, *span)):
        if is_random(part[0]) and not UUID.fullmatch(part[0]) and secrecy(above[0].removesuffix("s")):
            yield part.span()


def from_base64(value: str) -> str:
    """The text that a base64 value encodes, or nothing if it is not text."""
    try:
        padded = value.rstrip("=") + "=" * (-len(value.rstrip("=")) % 4)
        text = base64.b64decode(padded, "-_", validate=True).decode()
    except ValueError:
        return ""
    return text if "".join(text.split()).isprintable() else ""
