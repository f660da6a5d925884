"""Naming places in little room, and telling which of them are production."""

import re
from collections.abc import Collection, Iterable, Mapping
from fnmatch import fnmatchcase
from typing import Any

from cockpit.protocol.records import Record, Step
from cockpit.util.text import pluralize

PLACES = ("workspace", "host", "context", "namespace", "profile", "region", "project", "subscription", "cloud")
_PRODUCTION = re.compile(r"(?<![a-z])(?<!non[-_ ])(?<!pre[-_ ])(prod|production|prd)(?![a-z])", re.IGNORECASE)
_GENERATED = re.compile(r"^(arn:[^/]*/|gke_.*_|[^/]*@)(?=.)")  # what EKS, GKE and kubeadm put before a cluster's name


def short_names(names: Collection[str]) -> dict[str, str]:
    """Each name without its generated prefix, unless two would then look alike."""
    short = {name: _GENERATED.sub("", name) for name in names}
    return short if len(set(short.values())) == len(short) else {name: name for name in names}


def places_text(places: Mapping[str, list[str]], width: int) -> str:
    """As many names as fit. The longest list gives way first, and what is left out is counted by its noun."""
    kept = {noun: min(len(names), width // 3) for noun, names in places.items()}

    def listed(noun: str) -> str:
        names, rest = places[noun][: kept[noun]], len(places[noun]) - kept[noun]
        if not names:
            return pluralize(rest, noun)
        return ", ".join(names) + (f" +{pluralize(rest, noun)}" if rest else "")

    while len(text := ", ".join(map(listed, places))) > width:
        if not (shrinking := [noun for noun in places if kept[noun] and len(places[noun]) > 1]):
            break
        kept[max(reversed(shrinking), key=lambda noun: len(places[noun]))] -= 1
    return text


def named_production(where: Mapping[str, Any]) -> bool:
    """Whether a workspace or a target has `prod`, `production` or `prd` as a word of one of its names."""
    return any(_PRODUCTION.search(str(where.get(key) or "")) for key in (*PLACES, "connection", "account_name"))


def in_production(call: Record | Step) -> bool:
    if call.protected_by or named_production({"workspace": call.workspace}):
        return True
    if isinstance(call, Step):
        return named_production(call.args | call.target_args | call.target_details)
    return named_production(call.target or {}) or any(in_production(step) for step in call.steps if not step.struck)


def is_among(places: Iterable[Mapping[str, str]], args: Mapping[str, Any]) -> bool:
    """Whether arguments lead into one of these places, whose values may be patterns."""

    def fits(name: Any, pattern: str) -> bool:
        return name == pattern or (isinstance(name, str) and fnmatchcase(name, pattern))

    return any(all(fits(args.get(key), pattern) for key, pattern in place.items()) for place in places)
