"""Secrets that can be told in text by their shape, or by the name before them."""

import re
from functools import lru_cache

from cockpit.redaction.names import is_secret_name

MASK = "[masked]"

# A cheap first look, in lower case: most text holds none of these, and is left alone at once.
_HINTS = (
    *("pass", "pwd", "secret", "token", "credential", "auth", "cookie", "key", "dsn", "bearer ", "://", "@tcp("),
    *("eyj", "akia", "asia", "aiza", "xox", "sk-", "k_live_", "hvs.", "glpat-", "github_pat_"),
    *("ghp_", "gho_", "ghu_", "ghs_", "ghr_"),
)
_PEM_WIDTH = 64

KEY_BEGINS = re.compile(r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----")
KEY_ENDS = re.compile(r"-----END [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----")
_PRIVATE_KEY = re.compile(
    rf"{KEY_BEGINS.pattern}(?:(?:(?!-----BEGIN).){{0,20000}}?{KEY_ENDS.pattern}|(?:(?:\s|\\n)++[A-Za-z0-9+/=]{{8,}}+)*+)",
    re.DOTALL,
)
# An excerpt may begin inside a key, so its full lines are also known by themselves, and its last by what follows.
_KEY_LINE = re.compile(r"(?<![\w+/=.-])(?:[A-Za-z0-9+/=]{70}|[A-Za-z0-9+/=]{64})(?=\r?$)", re.MULTILINE)
_LAST_KEY_LINE = re.compile(rf"(?<![\w+/=])[A-Za-z0-9+/=]{{2,70}}+(?=\r?\n.{{0,200}}?{KEY_ENDS.pattern})")

_TOKEN = re.compile(
    r"(?<![\w-])(?:eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*|(?:AKIA|ASIA)[A-Z0-9]{16}\b|AIza[\w-]{35}"
    r"|gh[pousr]_\w{20,}|github_pat_\w{20,}|glpat-[\w-]{20,}|xox[abeprs]-[\w-]{10,}"
    r"|sk-[\w-]{32,}|[sr]k_live_\w{16,}|hvs\.[\w-]{20,})"
    r"|(?<=[Bb]earer )[\w.~+/=-]{12,}"
)
_URL_PASSWORD = re.compile(r"""(://[^\s/:@]{0,200}:)(?!\d{1,5}[/?#])[^\s"',]{1,500}(?=@)""")
_DSN_PASSWORD = re.compile(r"(?<=\w)(:)[^\s:]{1,200}(?=@tcp\()")

_COLOURS = r"(?:\x1b\[[0-9;]{0,20}m){0,3}+"
_COLOUR = re.compile(r"^[0-9;]{1,20}m")
_NAME_THEN_VALUE = re.compile(
    rf"(?<![\w./-])([\w.-]{{3,80}}+){_COLOURS}"
    rf"(\\?[\"']?[ \t]{{0,20}}(?:=>|:=|[=:])(?!//)[ \t]{{0,20}}| (?!-)|>){_COLOURS}"
)
_QUOTED = r"""\\"(?P<escaped>.{0,4000}?)\\"|"(?P<double>(?:[^"\\\n]|\\.)*+)"?|'(?P<single>[^'\n]*+)'?"""
_WORD = re.compile(rf"""{_QUOTED}|(?P<bare>(?!\{{\s|\{{["'}}]|\{{$)[^\s"']++)""")
_REST_OF_LINE = re.compile(rf"""{_QUOTED}|(?P<bare>(?!\{{\s|\{{["'}}]|\{{$)[^\s"'][^\r\n"']*+)""")
_ELEMENT = re.compile(r"(?P<text>[^<\n]*+)(?=</)")
_SWITCH = re.compile(r"(true|false|null|\{\}|\[\])\r?$", re.MULTILINE)
_TAG_OR_PORT = re.compile(r"(v?\d+(\.\d+)+[\w.-]*|v?\d{1,5}|latest|stable|main)(?![\w+=])")

_IS_SECRET_MANIFEST = re.compile(r"""\bkind["']?:\s*["']?Secret\b""")
_YAML_BLOCK = re.compile(r"^( {0,80})([\w.-]{3,80}+):[ \t]*([|>][+-]?)?\r?\n(?=\1 )", re.MULTILINE)
_JSON_DATA = re.compile(r'("(?:data|stringData)"\s*:\s*\{)((?:[^"{}]|"(?:[^"\\]|\\.)*+")*+)')
_NAME_VALUE_PAIR = re.compile(
    r"""(\bname["']?:[ \t]*["']?([\w.-]{3,80}+)["']?,?\s{1,80}+["']?value["']?:[ \t]*)("(?:[^"\\\n]|\\.)*+"|[^\r\n]+)"""
)


def mask_shapes(text: str) -> str:
    """The same number of lines, so that offsets into a file still hold."""
    if len(text) < _PEM_WIDTH:
        return _mask_hinted(text) if _short_hints_at_secret(text) else text
    text = _KEY_LINE.sub(lambda line: MASK if _looks_random(line[0]) else line[0], text)
    return _mask_hinted(text) if _hints_at_secret(text) else text


def _hints_at_secret(text: str) -> bool:
    lowered = text.lower()
    return any(hint in lowered for hint in _HINTS)


_short_hints_at_secret = lru_cache(maxsize=8192)(_hints_at_secret)  # field names and states recur


def _looks_random(run: str) -> bool:
    """As base64 does, and a hex digest or a path does not."""
    return sum(map(str.isupper, run)) >= 10 and sum(map(str.islower, run)) >= 5


def _mask_hinted(text: str) -> str:
    if "PRIVATE KEY" in text:
        text = _PRIVATE_KEY.sub(lambda key: "\n".join([MASK] * (key[0].count("\n") + 1)), text)
        text = _LAST_KEY_LINE.sub(MASK, text)
    if "@" in text:
        text = _DSN_PASSWORD.sub(rf"\1{MASK}", _URL_PASSWORD.sub(rf"\1{MASK}", text))
    return _mask_named_values(_mask_manifest(_TOKEN.sub(MASK, text)))


def _mask_manifest(text: str) -> str:
    """YAML or JSON that was read as text: a Secret's data, secret-named blocks, and name-value pairs."""
    is_secret = bool(_IS_SECRET_MANIFEST.search(text))
    if is_secret:
        text = _JSON_DATA.sub(lambda data: data[1] + re.sub(r'(:\s*)"(?:[^"\\]|\\.)*+"', rf'\1"{MASK}"', data[2]), text)
    text = _NAME_VALUE_PAIR.sub(lambda pair: f'{pair[1]}"{MASK}"' if is_secret_name(pair[2]) else pair[0], text)
    pieces, position = [], 0
    for block in _YAML_BLOCK.finditer(text):
        indent, name, is_text = block.groups()
        hidden = is_secret_name(name) if is_text else is_secret and name in ("data", "stringData")
        if (
            hidden
            and block.start() >= position
            and (body := re.compile(rf"(?:{indent} .*\n?|\r?\n)*+").match(text, block.end()))
        ):
            first_indent = body[0][: len(body[0]) - len(body[0].lstrip(" "))]
            kept = " *" if is_text else rf"{first_indent}[\w.-]+: *| *"
            pieces += [text[position : block.end()], re.sub(rf"(?m)^((?>{kept}))[^\r\n]+", rf"\1{MASK}", body[0])]
            position = body.end()
    return "".join([*pieces, text[position:]])


def _mask_named_values(text: str) -> str:
    pieces, position = [], 0
    for found in _NAME_THEN_VALUE.finditer(text):
        if found.start() >= position and (value := _value_after(found)) and value.lastgroup:
            start, end = value.span(value.lastgroup)
            if end > start:
                pieces += [text[position:start], MASK]
                position = end
    return "".join([*pieces, text[position:]])


def _value_after(found: re.Match[str]) -> re.Match[str] | None:
    text, separator = found.string, found[2]
    name = _COLOUR.sub("", found[1]) if text.endswith(("[", ";"), 0, found.start()) else found[1]
    if (separator == " " and not name.startswith("--")) or not is_secret_name(name):
        return None
    if separator == ">":
        return _ELEMENT.match(text, found.end())
    if separator == ":" and "pass" not in name.lower() and _TAG_OR_PORT.match(text, found.end()):
        return None  # an image or a host, such as auth:1.4
    if separator.startswith(":") and _SWITCH.match(text, found.end()):
        return None
    before = text[max(0, found.start() - 80) : found.start()].rpartition("\n")[2]
    has_spaces = name.lower().endswith(("authorization", "cookie")) or (
        not before.strip(" \t-") and separator.endswith(" ")
    )
    return (_REST_OF_LINE if has_spaces and separator != " " else _WORD).match(text, found.end())
