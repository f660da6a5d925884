"""Secrets known only by their position in YAML or JSON, in text that may be cut, templated or invalid.

It goes by indents and brackets, with no parser, so that every line stays where it is.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from cockpit.redaction import MASK
from cockpit.redaction.names import HINT, Secrecy, secrecy
from cockpit.redaction.patterns import lazily_compiled
from cockpit.redaction.value_bounds import QUOTED
from cockpit.redaction.values import Span, is_secret

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
SECRET_DATA = ("data", "stringData")
NAMING = ("name", "Name", "key", "Key", "ParameterKey", "OptionName")
VALUES = ("value", "Value", "ParameterValue", "default", "values")
_NOT_SECRETS = lazily_compiled(
    r"(?i)key|source|target|from|property|role|description|.*(user|username|email|url|type|mode)"
)

IS_A_SECRET = lazily_compiled(r"""kind["']?:\s{0,9}+["']?Secret|stringData""")
_WORTH_READING = lazily_compiled(
    rf"""(?:{HINT.pattern})(?:[\w.-]{{0,40}}+["']?[ ]{{0,9}}+[:=][ ]{{0,9}}+(?:[\[|>&!#\r\n]|\{{\s*+["']?value)"""
    r"""|[\w.-]{0,40}+(?<=s)["']?[ ]{0,9}+[:=][ ]{0,9}+\{"""
    r"""|[\w./-]{0,40}+["']?,?\s{0,80}+["']?(?:value|parametervalue|default))"""
    r"""|kind["']?:\s{0,9}+["']?secret(list)?\b|stringdata|sensitive|securestring"""
    r"""|\bvalue["']?:[^\n]{0,200}\s{1,80}+["']?name"""
)
_LINE = lazily_compiled(
    r"""^([ \t]*+(?:-(?:[ \t]++|\r?$))*+)(?:["']?([\w./@-]{1,200}+)["']?[ ]*+:(?:[ \t]++|(?=\r?$)))?"""
    r"""(?:[&!][!\w]\w*+(?:[ ]++|\r?$))?([^\r\n]*)""",
    re.MULTILINE,
)
_BLOCK = lazily_compiled(r"[|>][+\d-]{0,2}[ \t]*+(#.*)?")
_OPENING = lazily_compiled(r"[\[{]")
_TOKEN = lazily_compiled(
    r""""((?:[^"\\\n]|\\.)*+)"?|'([^'\n]*+)'?|(\$?\{\{[^{}\n]*+\}\}|\$\{[^{}\n]*+\}|\[masked\]"""
    r"""|(?:[^\s,:=\[\]{}"']|:(?![\s"'\[{]))++)|([\[\]{}])"""
)
_LINE_ENDS = lazily_compiled(r"[ \t]*+\r?\n")
_IS_KEY = lazily_compiled(r"[ \t]*+[:=]>?")


@dataclass(slots=True)
class _Node:
    key: str  # empty for an item of a list, and for a line that continues a value
    parent: "_Node | None"
    siblings: dict[str, str]
    span: Span = (0, 0)
    children: dict[str, str] = field(default_factory=dict)
    name: str = ""  # the name that decides whether its value is a secret
    hidden: bool = False  # it is in a Secret's data


def in_documents(text: str, lowered: str) -> Iterator[Span]:
    if not _WORTH_READING.search(lowered):
        return
    for nodes in (_by_indent(text), _by_brackets(text)):
        for node in list(nodes):  # a `kind` or a `name` may come last
            _settle(node)
            value = text[slice(*node.span)]
            if not value or value == MASK or value.startswith("[certificate "):
                continue
            if node.hidden or (node.name != node.key and is_secret(node.name, value)):
                yield node.span


def name_for(key: str, siblings: Mapping[str, object], outer: str) -> str:
    """The name that decides whether a field's value is a secret. `outer` is that of the enclosing mapping."""
    if key in VALUES:
        if siblings.get("sensitive") in (True, "true") or siblings.get("Type") == "SecureString":
            return "password"
        named = next((name for each in NAMING if isinstance(name := siblings.get(each), str) and name), key)
        return outer if secrecy(outer) > max(secrecy(named), Secrecy.UNKNOWN) else named
    if (outer, key) == ("authorization", "credentials") or outer.endswith("auth_users"):  # Prometheus's
        return "password"
    if key == "secret" and "name" in siblings and "age" in siblings:  # a kubectl column, which mostly names a Secret
        return "secrets"
    # Under `passwords` or `api_keys`, each field is named after the secret's owner.
    is_owner = secrecy(outer) >= Secrecy.UNLESS_PLAIN and outer[-1] in "sS" and secrecy(key) is Secrecy.UNKNOWN
    return outer if is_owner and not _NOT_SECRETS.fullmatch(key) else key


def _settle(node: _Node) -> None:
    parent = node.parent or _Node("", None, {})
    in_secret = node.key == "stringData" or (node.key == "data" and node.siblings.get("kind") == "Secret")
    if node.key == "data" and parent.parent and parent.parent.siblings.get("kind") == "SecretList":
        in_secret = True
    node.hidden = parent.hidden or in_secret
    if node.key:
        node.name = name_for(node.key, node.siblings, parent.name)
    elif parent.span[0] == parent.span[1]:
        node.name = parent.name


def _by_indent(text: str) -> Iterator[_Node]:
    top: dict[str, str] = {}
    stack: list[tuple[float, _Node]] = []
    blocks: list[tuple[int, _Node]] = []
    for line in _LINE.finditer(text):
        lead, key, rest = line[1], line[2] or "", line[3].rstrip()
        if not line[0].strip():
            continue
        margin = len(lead) - len(lead.lstrip())
        blocks = [(indent, node) for indent, node in blocks[:3] if indent < margin]
        # A block's line is its text, and is also read as YAML: a ConfigMap holds whole files so.
        yield from (_Node("", node, {}, (line.start() + margin, line.start(3) + len(rest))) for _, node in blocks)
        if not key and rest.startswith(("#", "{{")):
            continue
        if not key and rest.startswith("---"):
            top, stack = (top, stack) if blocks else ({}, [])
            continue
        # A list may stand at its key's own indent, and each item is a mapping of its own.
        for indent, name in ([(margin + 0.5, "")] if "-" in lead else []) + [(len(lead), key)]:
            while stack and stack[-1][0] >= indent:
                stack.pop()
            parent = stack[-1][1] if stack else None
            node = _Node(name, parent, parent.children if parent else top)
            stack.append((indent, node))
            yield node
        if _BLOCK.fullmatch(rest):
            blocks.append((len(lead), node))
        elif quoted := QUOTED.match(text, line.start(3), line.end(3)):
            node.span = quoted.span(quoted.lastindex or 0)
        elif not rest.startswith(("{", "[", "]", "}", "#")):
            node.span = line.start(3), line.start(3) + len(rest.partition(" #")[0])
        node.siblings[key] = text[slice(*node.span)]


def _by_brackets(text: str) -> Iterator[_Node]:
    position = 0
    while opening := _OPENING.search(text, position):
        named = re.search(
            r"""([\w.-]+)["']?[ ]*[:=][ ]*$""", text[max(position, opening.start() - 60) : opening.start()]
        )
        position, key = opening.start(), named[1] if named else ""
        stack: list[_Node] = []
        while token := _TOKEN.search(text, position):
            position, bracket = token.end(), token[4]
            parent = stack[-1] if stack else None
            siblings = parent.children if parent else {}
            if bracket in ("{", "["):
                stack.append(node := _Node(key, parent, siblings))
                yield node
            elif bracket:
                del stack[-1:]
            elif _IS_KEY.match(text, position):
                key = token[token.lastindex or 0]
                continue
            elif parent:
                yield _Node(key, parent, siblings, span := token.span(token.lastindex or 0))
                siblings[key] = text[slice(*span)]
                if key and not _LINE_ENDS.match(text, position):  # it may go on in more words
                    continue
            key = ""
            if not stack:
                break
        else:
            return
