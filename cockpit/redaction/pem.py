"""PEM: a private key is masked, and a certificate is public."""

import base64
import re
from collections.abc import Iterator

from cockpit.redaction.patterns import lazily_compiled
from cockpit.redaction.values import Span
from cockpit.util.text import timestamp

_BEGINS = r"-{4,5} ?BEGIN [A-Z\d ]{0,30}(?:PRIVATE KEY[A-Z ]{0,10}|Static key V1) ?-{4,5}"
_ENDS = _BEGINS.replace("BEGIN", "END")
_PRIVATE_KEY = lazily_compiled(
    rf"{_BEGINS}(?:(?:(?!-BEGIN).){{0,20000}}?{_ENDS}|(?:(?:\s|\\n)++[A-Za-z0-9+/=]{{8,}}+)*+)"
    r"|(?<=Private-Lines: )\d++(?:\s++[A-Za-z0-9+/=]{4,}+$)++",
    re.DOTALL | re.MULTILINE,
)
# An excerpt may begin inside a key, so a full line is recognised alone, and the last by what follows it.
_KEY_LINE = lazily_compiled(r"(?<![\w+/=.-])(?:[A-Za-z0-9+/=]{70}|[A-Za-z0-9+/=]{64})(?=\r?$)", re.MULTILINE)
_LAST_KEY_LINE = lazily_compiled(rf"(?<![\w+/=])[A-Za-z0-9+/=]{{2,70}}+(?=\r?\n.{{0,200}}?{_ENDS})")
_PUBLIC = lazily_compiled(
    r"-----BEGIN [A-Z\d ]{0,20}(?:CERTIFICATE|PUBLIC KEY|CRL|SIGNATURE|PARAMETERS)[A-Z ]{0,10}-----"
    r"(?:[A-Za-z0-9+/=\s]|\\[nr])*+"
)
_CERTIFICATE = lazily_compiled(r"-----BEGIN CERTIFICATE-----((?:[A-Za-z0-9+/=\s]|\\[nrt])*+)-----END CERTIFICATE-----")
_MOST_DESCRIBED = 5


def private_keys(text: str) -> Iterator[Span]:
    if "PRIVATE KEY" in text or "Static key" in text or "Private-Lines" in text:
        for pattern in (_PRIVATE_KEY, _LAST_KEY_LINE):
            yield from (each.span() for each in pattern.finditer(text))


def is_key_line(word: re.Match[str]) -> bool:
    """Whether a line is base64 of PEM's width, and not a hex digest or a path."""
    is_full = len(word[0]) in (64, 70) and _KEY_LINE.match(word.string, word.start())
    return bool(is_full) and sum(map(str.isupper, word[0])) >= 10 and sum(map(str.islower, word[0])) >= 5


def without_public_blocks(text: str) -> str:
    """Replace public blocks with blanks, so that nothing in them is taken for a secret."""
    return _PUBLIC.sub(lambda block: re.sub(r"[^\n]", " ", block[0]), text) if "-----BEGIN" in text else text


def certificates(text: str) -> list[str]:
    """The subject and expiry of the first few, also in JSON or among numbered lines."""
    found = []
    for block in _CERTIFICATE.findall(text)[:_MOST_DESCRIBED]:
        from cryptography import x509

        try:
            body = re.sub(r"\\n *+\d++\\t|\\[nr]", "", block)
            certificate = x509.load_der_x509_certificate(base64.b64decode(body))
            subject, expiry = certificate.subject.rfc4514_string(), certificate.not_valid_after_utc.timestamp()
        except (ValueError, x509.InvalidVersion):
            continue
        found.append(f"{subject or 'no subject'}, expires {timestamp(expiry)}")
    return found
