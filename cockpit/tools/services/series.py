"""Prometheus's query results, which Loki's metric queries share, as charts and tables."""

import math
from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec import Raw, Struct, field

from cockpit.catalogue.tool import Output

_POINTS = 120  # about what a chart shows, and few enough for an agent to read many series
_NARROW = "Narrow the query, or aggregate it with sum by (...) or topk(...)."


class Data(Struct, rename="camel"):
    result_type: str
    result: Raw


class Answer(Struct):
    data: Data
    warnings: list[str] = field(default_factory=list)


class Series(Struct):
    metric: dict[str, str]
    value: tuple[float, str] | None = None
    values: list[tuple[float, str]] = field(default_factory=list)


def step_for(start: float, end: float) -> int:
    return max(1, math.ceil((end - start) / _POINTS - 0.01))


def label_text(labels: Mapping[str, str]) -> str:
    pairs = ",".join(f'{name}="{value}"' for name, value in labels.items() if name != "__name__")
    return labels.get("__name__", "") + (f"{{{pairs}}}" if pairs else "")


def shared_labels(each: list[dict[str, str]]) -> dict[str, str]:
    """Those that tell none of several apart."""
    if len(each) < 2:
        return {}
    return {name: value for name, value in each[0].items() if all(other.get(name) == value for other in each)}


def own_labels(labels: Mapping[str, str], shared: Mapping[str, str]) -> str:
    return label_text({name: value for name, value in labels.items() if name not in shared})


def shaped(answer: Answer, query: str, unit: str | None, span: tuple[float, float] | None) -> Output:
    """It blocks for a large answer."""
    kind, warned = answer.data.result_type, {"warnings": answer.warnings} if answer.warnings else {}
    if kind in ("scalar", "string"):
        _, text = msgspec.json.decode(answer.data.result, type=tuple[float, str])
        return Output({"value": text if kind == "string" else _shown(text)} | warned, partial=bool(warned))
    found = msgspec.json.decode(answer.data.result, type=list[Series] | None) or []
    shared = shared_labels([each.metric for each in found])
    data: dict[str, Any] = warned | ({"labels": label_text(shared)} if shared else {})
    names = [own_labels(each.metric, shared) or query for each in found]
    if kind == "vector":
        values = (_shown(each.value[1]) if each.value else "a histogram" for each in found)
        data["samples"] = [{"value": value, "series": name} for value, name in zip(values, names, strict=True)]
    else:
        drawn: list[dict[str, Any]] = [
            {"name": name, "labels": each.metric, "points": [[at, _number(text)] for at, text in each.values]}
            for name, each in zip(names, found, strict=True)
        ]
        data |= {"unit": unit or ""} | ({"start": int(span[0]), "end": int(span[1])} if span else {})
        data["series"] = sorted(drawn, key=lambda each: -_peak(each["points"]))  # a cut keeps the highest
    return Output(data, lambda _: _NARROW, partial=bool(warned))


def _peak(points: list[list[Any]]) -> float:
    return max((value for _, value in points if value is not None), default=-math.inf)


def _number(text: str) -> int | float | None:
    value = float(text)
    if not math.isfinite(value):
        return None
    return int(value) if value.is_integer() and abs(value) < 2**53 else value


def _shown(text: str) -> int | float | str:
    return text if (value := _number(text)) is None else value
