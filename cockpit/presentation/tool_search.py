"""Finding tools by the words of a task, and saying briefly how each is called."""

import json
import math
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any, Protocol, TypeVar

from cockpit.protocol.records import Risk, ToolInfo
from cockpit.util.error_codes import ErrorCode
from cockpit.util.errors import Refusal, suggestion

_IN_NAME, _IN_KEYWORDS, _IN_TEXT = 3, 2.5, 1
_PREFIX_SHARE = 0.4  # A word may be half typed.
_SYNONYM_SHARE = 0.8
_OTHER_RISK_SHARE = 0.55
_LEAST_SHARE = 0.45  # of the best score, for a tool to count as a match
_COMMON_ARGUMENTS = ("workspace", "reason", "offset", "timeout")


class Searchable(Protocol):
    """A tool, or something that is described as one."""

    @property
    def name(self) -> str: ...
    @property
    def keywords(self) -> str: ...
    @property
    def description(self) -> str: ...
    @property
    def risk(self) -> Risk: ...


T = TypeVar("T", bound=Searchable)


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.lower())


@lru_cache(maxsize=16_384)
def _stem(word: str) -> str:
    word = re.sub(r"(?<=\w{3})ies$", "y", word)
    return re.sub(r"(?<=\w{3})(ing|ed|(?<=[sx])es|(?<![su])s)$", "", word).removesuffix("e") or word


def _stems(text: str) -> list[str]:
    return list(map(_stem, _words(text)))


_FILLER = _words(
    "a all an and any are at be by can do does for from has have how i if in into is it its me my of on or our so that "
    "the their there this to was we when where whether which with"
)
# A task that begins with one of these words wants a change, unless it asks a question.
_CHANGING = _stems(
    "add annotate apply bounce bump cancel change copy cordon create decrease delete disable drain edit enable evict "
    "exec fix increase kill label lower modify mute patch pause raise reboot reload remove rename replace restart "
    "resume revert roll rollback run scale set silence start stop suspend sync terminate trigger uncordon undo update"
)
_ASKING = _words("what why who show list history recent recently")
# A task that has one of these words is about Kubernetes.
_KUBERNETES = _stems(
    "kubernetes kubectl pod deployment statefulset daemonset replicaset configmap namespace pvc hpa ingress cronjob "
    "node networkpolicy serviceaccount rbac crd svc probe toleration taint finalizer"
)
_SYNONYMS = {
    _stem(word): _stems(meant)
    for words, meant in {
        "list": "get",
        "show view see check inspect read fetch display": "get list describe",
        "modify update fix increase raise bump lower decrease add": "edit change set",
        "remove kill": "delete",
        "recently lately": "recent",
        "bounce recycle": "restart",
        "failing failed crashing down unhealthy wrong troubleshoot debug": "broken",
        "env variable": "environment env",
        "db database": "sql",
        "ram oom oomkilled": "memory",
        "server machine": "host",
    }.items()
    for word in words.split()
}


@lru_cache(maxsize=2048)
def _index(name: str, keywords: str, description: str) -> dict[str, float]:
    """Weigh a tool's stems. Two words also count as one, so that "configmap" finds "config map"."""
    weights: dict[str, float] = {}
    for weight, text in ((_IN_TEXT, description), (_IN_KEYWORDS, keywords), (_IN_NAME, name)):
        words = _words(text)
        weights |= dict.fromkeys(map(_stem, [*words, *map("".join, pairwise(words))]), weight)
    return weights


def _weight(stem: str, index: dict[str, float], *, is_last: bool) -> float:
    found = [index.get(stem, 0), *(index.get(each, 0) * _SYNONYM_SHARE for each in _SYNONYMS.get(stem, ()))]
    if not any(found) and (is_last or len(stem) > 4):
        found += [weight * _PREFIX_SHARE for each, weight in index.items() if each.startswith(stem)]
    return max(found)


def search(tools: Iterable[T], query: str) -> list[T]:
    """The tools that fit a task's words, best first. A word counts for more the fewer tools have it."""
    tools, words = list(tools), _words(query)
    if not query.strip():
        return tools
    telling = [word for word in words if word not in _FILLER] or words
    indexes = [_index(tool.name, tool.keywords, tool.description) for tool in tools]
    pairs = (pair for pair in map(_stem, map("".join, pairwise(words))) if pair in _KUBERNETES)
    stems, scores = [*pairs, *map(_stem, telling)], [0.0] * len(tools)
    stems = list(dict.fromkeys(["k8s", *stems] if any(stem in _KUBERNETES for stem in stems) else stems))
    for stem in stems:
        weights = [_weight(stem, index, is_last=stem == stems[-1]) for index in indexes]
        rarity = math.log(1 + len(tools) / max(1, sum(weight >= _IN_TEXT for weight in weights)))
        scores = [score + weight * rarity for score, weight in zip(scores, weights, strict=True)]
    changing = any(_stem(word) in _CHANGING for word in telling[:2]) and not any(word in _ASKING for word in words)
    for number, tool in enumerate(tools):
        if not scores[number]:
            continue
        scores[number] *= 1 if tool.risk.changes == changing else _OTHER_RISK_SHARE
        # Of two that fit alike, the one whose name says less besides is the closer.
        scores[number] *= 0.97 ** sum(stem not in stems for stem in _stems(tool.name))
    least = max(scores, default=0) * _LEAST_SHARE
    found = [(score, tool) for score, tool in zip(scores, tools, strict=True) if score > least]
    found.sort(key=lambda each: (each[1].name != query.strip(), -each[0], each[1].risk.level))
    return [tool for _, tool in found]


def _argument(name: str, schema: dict[str, Any]) -> str:
    if "enum" in schema:
        return f"{name}={'|'.join(map(str, schema['enum']))}"
    return f"{name}={json.dumps(schema['default'])}" if "default" in schema else name


def usage(schema: dict[str, Any], examples: Sequence[dict[str, Any]]) -> str:
    """How a tool is called, beyond the names of its required arguments."""
    left_out = (*schema["required"], *_COMMON_ARGUMENTS)
    optional = [_argument(name, each) for name, each in schema["properties"].items() if name not in left_out]
    said = [f"Optional: {', '.join(optional)}."] if optional else []
    return " ".join(said + ([f"For example: {' or '.join(map(json.dumps, examples[:2]))}"] if any(examples) else []))


def unknown_tool(name: str, tools: list[ToolInfo]) -> Refusal:
    """A near spelling is a typo. Anything else is a guess at a name, and is matched by its words."""
    guesses = search(tools, name[:100])[:3] if name.strip() else []
    advice = suggestion(name, (tool.name for tool in tools), likeness=0.87)
    if guesses and not advice:
        advice = f" Did you mean {' or '.join(repr(each.name) for each in guesses)}?"
        advice += f" The first takes, for example, {json.dumps(guesses[0].examples[0])}" if guesses[0].examples else ""
    advice = advice or " Search with `cockpit tools WORDS` or cockpit_tools."
    return Refusal(ErrorCode.UNKNOWN_TOOL, f"There is no tool {name[:80]!r}.{advice}")
