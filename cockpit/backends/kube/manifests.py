"""Manifests as people save them. A broken one is refused whole, naming its document and line."""

import re
from functools import cache, lru_cache
from typing import Any, NamedTuple

import msgspec

from cockpit.backends.kube.kubeconfig import Json
from cockpit.errors import Refusal

_MOST_NODES = 500_000
_NAME = re.compile(r"(?!\.\.?$)[^/%\s]+")
_TAG = "tag:yaml.org,2002:"


class Document(NamedTuple):
    place: str  # such as "document 2, line 14"
    body: Json


def broken(place: str, why: str) -> Refusal:
    return Refusal("invalid_arguments", f"The manifest is broken in {place}: {why}. Nothing of it was applied.")


@cache
def _loader() -> Any:
    """As kubectl reads YAML: a date, `=` and `12:30` stay text."""
    import yaml

    class Loader(yaml.SafeLoader):
        def construct_text(self, node: Any) -> Any:
            """JSON writes a character such as an emoji as two escapes, which YAML would leave apart."""
            return self.construct_scalar(node).encode("utf-16", "surrogatepass").decode("utf-16")

        def construct_number(self, node: Any) -> Any:
            return node.value if ":" in node.value else yaml.SafeLoader.yaml_constructors[node.tag](self, node)

    for tag in ("str", "timestamp", "value"):
        Loader.add_constructor(_TAG + tag, Loader.construct_text)
    for tag in ("int", "float"):
        Loader.add_constructor(_TAG + tag, Loader.construct_number)
    return Loader


@lru_cache(maxsize=2)  # each step of the gate asks
def documents(text: str, *, may_be_empty: bool = False) -> list[Document]:
    """Every object, with those inside a List too. Slow on a large manifest."""
    import yaml

    text = text.removeprefix("\ufeff")
    if text.lstrip().startswith("{"):  # JSON may be indented with tabs, and holds none inside its strings
        text = text.replace("\t", " ")
    found: list[Document] = []
    number = 0
    try:
        loader = _loader()(text)
        while (number := number + 1) and loader.check_node():
            node = loader.get_node()
            place = f"document {number}, line {node.start_mark.line + 1}"
            if (body := loader.construct_document(node)) is not None:
                found += _objects(place, _plain(place, body))
    except yaml.MarkedYAMLError as error:  # its own message quotes the line, which may hold a secret
        mark = error.problem_mark or error.context_mark
        raise broken(f"document {number}, line {mark.line + 1 if mark else 1}", str(error.problem)) from None
    except yaml.reader.ReaderError as error:
        raise broken(f"line {text.count(chr(10), 0, error.position) + 1}", "it holds a control character") from None
    except (RecursionError, ValueError, LookupError, OverflowError, TypeError):
        raise broken(f"document {number}", "it is nested too deeply, or has a value that its tag forbids") from None
    if not found and not may_be_empty:
        raise Refusal("invalid_arguments", "The manifest holds no object: only comments or empty documents.")
    return found


def _plain(place: str, body: Any) -> Any:
    """As JSON would carry it. Aliases can make a small file stand for a vast one."""
    room, waiting = _MOST_NODES, [body]
    while waiting and (room := room - 1):
        if isinstance(each := waiting.pop(), dict | list):
            waiting += each.values() if isinstance(each, dict) else each
    if waiting:
        raise broken(place, "its aliases make it too large")
    try:
        return msgspec.json.decode(msgspec.json.encode(body))
    except TypeError:
        raise broken(place, "it has a key, such as on or no, that YAML does not read as text; quote it") from None


def _objects(place: str, body: Any) -> list[Document]:
    if not isinstance(body, dict):
        raise broken(place, "it is not an object with apiVersion, kind and metadata")
    if str(body.get("kind")).endswith("List") and isinstance(body.get("items"), list):
        items = enumerate(body["items"], 1)
        return [each for index, item in items for each in _objects(f"{place}, item {index}", item)]
    about = body["metadata"] if isinstance(body.get("metadata"), dict) else {}
    for key, holder in (("apiVersion", body), ("kind", body), ("name", about)):
        if not holder.get(key) or not isinstance(holder[key], str):
            raise broken(place, f"it has no {key}, as text")
    for key in ("name", "namespace"):
        if about.get(key) and not (isinstance(about[key], str) and _NAME.fullmatch(about[key])):
            raise broken(place, f"its {key} {about[key]!r} is not one that Kubernetes allows")
    return [Document(place, body)]
