"""Outside text made safe for a terminal, and values written the way people read them."""

import re
import time
from datetime import UTC, datetime
from functools import lru_cache

# Controls, bidi marks and overrides, zero-width and tag characters, line separators, lone surrogates.
_HIDDEN = re.compile(
    "[\x00-\x1f\x7f-\x9f\xad\u061c\u180e\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069"
    "\ud800-\udfff\ufeff\ufff9-\ufffb\U000e0000-\U000e007f]"
)
_SPAN = re.compile(r"(\d{1,9}(?:\.\d+)?)([smhdwy])")
_EARLIEST, _LATEST = -30_610_224_000, 253_402_300_799  # the range of four-digit years
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800, "y": 31536000}
_KUBECTL_UNITS = {120: "s", 600: "ms", 3 * 3600: "m", 8 * 3600: "hm", 48 * 3600: "h", 8 * 86400: "dh"}
_KUBECTL_UNITS |= {730 * 86400: "d", 8 * 31536000: "yd"}


def visible(text: str) -> str:
    """One line in which every character that could steer a terminal or hide is spelled out."""
    if text.isprintable():
        return text
    return _HIDDEN.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def visible_block(text: str) -> str:
    """Like `visible`, keeping line breaks and tab stops."""
    return visible_text(text.expandtabs())


def visible_text(text: str) -> str:
    """Like `visible`, keeping line breaks and the tabs themselves: it may be saved or applied again."""
    return "\n".join("\t".join(map(visible, line.split("\t"))) for line in text.replace("\r\n", "\n").split("\n"))


def has_hidden(text: str) -> bool:
    return _HIDDEN.search(text) is not None


def selector_value(text: str) -> str:
    """Escape a text as one value in a Kubernetes field selector."""
    return re.sub(r"[\\,=]", r"\\\g<0>", text)


def timestamp(moment: float | None = None) -> str:
    when = datetime.fromtimestamp(time.time() if moment is None else min(max(moment, _EARLIEST), _LATEST), UTC)
    return when.strftime("%Y-%m-%dT%H:%M:%SZ")


def epoch(stamp: str) -> float:
    return datetime.fromisoformat(stamp).timestamp()


def seconds_in(span: str) -> float | None:
    """The seconds in a span such as `1h30m`. None for any other text."""
    whole = span and not _SPAN.sub("", span)
    return sum(float(count) * _SECONDS[unit] for count, unit in _SPAN.findall(span)) if whole else None


def parse_since(text: str) -> float:
    """The moment meant by a span such as `1h30m`, or by an ISO time (local unless it names a zone)."""
    if (seconds := seconds_in(text)) is not None:
        return max(0, time.time() - seconds)
    try:
        return epoch(text)
    except (ValueError, OverflowError):
        raise ValueError(f"{text!r} is neither a span such as 10m or 2h nor a time such as 2026-01-31T09:00Z") from None


def age(seconds: float) -> str:
    """A span in its one or two largest units."""
    seconds = max(0, int(seconds))
    minutes, hours, days = seconds // 60, seconds // 3600, seconds // 86400
    if seconds < 120:
        return f"{seconds}s"
    if minutes < 180:
        return f"{minutes}m"
    if hours < 48:
        return f"{hours}h"
    if days < 8 and hours % 24:
        return f"{days}d{hours % 24}h"
    return f"{days}d" if days < 730 else f"{days // 365}y"


def kubectl_age(seconds: float) -> str:
    """A span as kubectl words it: with a second unit while the first is small."""
    return _kubectl_age(max(0, int(seconds)))


@lru_cache(maxsize=256)  # the screen asks twice for each row, and siblings are of one age
def _kubectl_age(seconds: int) -> str:
    large, *small = next((list(units) for below, units in _KUBECTL_UNITS.items() if seconds < below), ["y"])
    count, rest = divmod(seconds, _SECONDS[large])
    return f"{count}{large}" + "".join(f"{rest // _SECONDS[unit]}{unit}" for unit in small if rest >= _SECONDS[unit])


def duration(milliseconds: float) -> str:
    if milliseconds < 1000:
        return f"{milliseconds:.0f}ms"
    return f"{milliseconds / 1000:.1f}s" if milliseconds < 60_000 else age(milliseconds / 1000)


def size(amount: float) -> str:
    for unit in ("B", "KiB", "MiB", "GiB"):
        if amount < 1024:
            return f"{amount:.0f} {unit}" if unit == "B" or amount >= 100 else f"{amount:.1f} {unit}"
        amount /= 1024
    return f"{amount:.1f} TiB"


def severity_rank(severity: str) -> int:
    """A sort key that puts the worst severity first."""
    ranks = {"critical": 0, "page": 0, "error": 1, "high": 1, "warning": 2, "info": 4, "low": 4, "none": 5}
    return ranks.get(severity.lower(), 3)


def pluralize(count: int, noun: str) -> str:
    if count == 1:
        return f"1 {noun}"
    return f"{count:,} {noun}{'es' if noun.endswith('s') else 's'}"


def short_list(names: list[str], most: int = 8) -> str:
    """The first few names, and how many more there are."""
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest
