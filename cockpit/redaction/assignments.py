"""Values that follow a secret's name in text: `a=b`, `a: b`, `a b`, `--a b`, `<a>b</a>`, `f("a", "b")`."""

import re
from collections.abc import Iterator

from cockpit.redaction.names import HINT, Secrecy, secrecy
from cockpit.redaction.patterns import lazily_compiled
from cockpit.redaction.value_bounds import QUOTED, end_of, field_at, line_at, word_at
from cockpit.redaction.values import UUID, Span, is_like_a_password, is_secret, is_sentence

_NAME = lazily_compiled(r"[\w.-]{0,80}+")
_SEPARATOR = lazily_compiled(
    r"""(?P<element>(?:[ ][^<>\n]{0,200}+|")?>\s{0,80}+(?:<!\[CDATA\[|<value>)?(?=[^<]{1,4000}+</)
          | </[\w-]{0,20}(?:name|key)>\s{0,80}+<[\w-]{0,20}(?:value|string)>)
      | (?P<pair>["']?[ \t]{1,20}+(?i:value|content)= | ",?\s{1,40}+value[ ]{1,20}+=[ ]
          | ["']\s{0,20}+\{[^{}]{0,300}?\b(?:default|value)\s{0,20}+=[ ]{0,20}+
          | [ ]{1,40}+(?:->[ ]|[!=]==?[ ](?=["'])|--plaintext[ ]) | "\]=>\s{1,9}+string\(\d+\)[ ])
      | (?P<cell>[ ]{1,40}+\|[ ](?=\S{1,200}+[ ]{1,80}+\|\r?$))
      | (?P<equals>(?::[ ]?&?(?:str|[sS]tring)|[ ]string)?["']?\[?\]?[ \t]{0,40}+
          (?:=>|[:?+]=|=(?![=~])|:-(?=[^\s}]*\})) [ \t]{0,40}+
          (?:\\\r?\n[ \t]{0,40}+ | \(?\r?\n[ \t]{1,40}+(?=["']|[^\s=:]{1,200}+={0,2}\r?$))?)
      | (?P<colon>"[ ]?:[ ]?\r?\n[ \t]{0,40}+(?="[^"\n]{1,4000}+"(?![ ]?:))
          | ["']?\]?[ \t]{0,40}+(?:::[ ]|:(?!//|:)[ \t]{0,40}+))
      | (?P<argument>["'],[ ]?(?=["']) | \((?=["']))
      | (?P<phrase>[ ](?:is|was|(?:set[ ])?to|now|for[ ]\S{1,60}+(?:[ ]is|(?<=:))):?[ ])
      | (?P<space>["']?[ \t]{1,40}+(?:[05789][ ](?=\S{4}))?)""",
    re.VERBOSE | re.MULTILINE,
)
_TEXT = lazily_compiled(r"[^<]*?(?=\]\]>|\s{0,80}+<)")
_HEREDOC = lazily_compiled(r"""<<[-~]?['"]?(\w{1,20}+)['"]?\r?\n(.{0,8000}?)\r?\n[ \t]*+\1""", re.DOTALL)
_VALUE_FIRST = lazily_compiled(r'\bvalue="([^"]+)" (?:name|key)="$')
_CHANGED_TO = lazily_compiled(r'" [-=]> (?=")')  # in Terraform's plans
_SCHEME = lazily_compiled(r"(?i)(?:bearer|basic|token|apikey|negotiate) +")

_LINE_BEGINS = lazily_compiled(r"[\s#;>*<+-]*+(?:\d+\t\s*)?(?:export )?")
_LINE_ENDS = lazily_compiled(r"""["']?[;.]?[ \t]*+(?:\r?$|#|\\$)""", re.MULTILINE)
_NESTED = lazily_compiled(r"""$|[\r\n]|[\[{(]\s*(["'\[\]{}]|$|\w+[:=] )|[\[{]\s|[|>][+-]?\d?\s""")
_CODE = lazily_compiled(r"""(await|new|not|lambda) |[A-Za-z_.:>-]++[(\[](?![^\s'"()\[\]]*+(\s|$))|[(\[]\w+[. ]""")
_ANOTHER_SETTING = lazily_compiled(r"[\w.-]+=[^=\s]|[\w-]{1,15}=(\s|$)")
_FAILURE = lazily_compiled(
    r"(?i)\b(cannot|can't|could|fail|err|invalid|unable|missing|bad|no\b|unexpected|expired|wrong)"
)
_SETTER = lazily_compiled(
    r"""(?i)\b(env|arg|setenv|(?<!the )(?<!to )(?<!not )setx?|define"""
    r"""|\w+_param|header_up|\w+[_-]header|option|(login|user|neighbor) \S+)"""
    r"""( -\w+)? (\S*[$"'/:])?$"""
)
_SETTING_COMMAND = lazily_compiled(r"(?i)(set|reset|add)-[\w-]+")
_NO_VALUE = lazily_compiled(r"--(no|ask|with|show|use|generate)-.*")
_IMAGE_TAG = lazily_compiled(r"v?\d+(\.\d+)+[\w.-]*|v?\d{1,5}([/:].*)?|latest|stable|main|[A-Z][a-z]+([A-Z][a-z]+)+|\*")
_MADE_UP = lazily_compiled(r"[A-Za-z\d]+([-_.][A-Za-z\d]+){2,}|[A-Za-z]+[-_.]?\d+\w*")
_NO_WORD = lazily_compiled(r"(?=.*[A-Za-z])(?![(\[<]|\d+[a-z]{1,2}\d*\w?$|.*\.\w+:\d)\S*[\d!#$%^&*:]\S*")


def in_assignments(text: str, lowered: str, *, in_command: bool = False) -> Iterator[Span]:
    """`in_command` is for a list of words that may be no command at all: only flags and `set` count there."""
    position = 0
    while hint := HINT.search(lowered, position):
        behind = text[max(position, hint.start() - 80) : hint.start()][::-1]
        start, position = hint.start() - end_of(_NAME, behind, 0), end_of(_NAME, text, hint.start())
        name = text[start:position]
        if secrecy(name) < Secrecy.IF_RANDOM or text[start - 1 : start + 1] in ("\\n", "\\t"):  # read once unescaped
            continue
        before = text[max(0, start - 80) : start].rpartition("\n")[2]
        if in_command and not (name.startswith("-") or _SETTING_COMMAND.match(name) or " set " in before.lower()):
            continue
        if before.endswith('="') and (earlier := _VALUE_FIRST.search(before)) and is_secret(name, earlier[1]):
            yield start - len(before) + earlier.start(1), start - len(before) + earlier.end(1)
        if not (separator := _SEPARATOR.match(text, position)):
            continue
        if span := _Assignment(name, before, separator).secret():
            yield span
            position = max(position, span[1])
            if changed := _CHANGED_TO.match(text, position):
                yield word_at(text, changed.end())
        elif separator.lastgroup in ("space", "phrase") and name.lower().endswith(("password", "passphrase")):
            yield from _mentioned(text, position)


def _mentioned(text: str, position: int) -> Iterator[Span]:
    """A sentence may put a few words between `password` and the password."""
    for word in re.finditer(r"""[^ "']+""", text[position : position + 120].partition("\n")[0]):
        if is_like_a_password(value := word[0].rstrip(".,\r")):
            yield position + word.start(), position + word.start() + len(value)


class _Assignment:
    """A name and what follows it. Settings, commands, code and sentences differ in how far a name counts."""

    def __init__(self, name: str, before: str, separator: re.Match[str]) -> None:
        self.name, self.before, self.separator, self.kind = name, before, separator[0], separator.lastgroup
        self.text, self.start = separator.string, separator.end()
        # A longer slice would be quadratic on a line with many names.
        self.after = self.text[self.start : self.start + 200]
        self.is_first = bool(_LINE_BEGINS.fullmatch(before))
        self.is_quoted = bool(QUOTED.match(self.after))
        self.is_password = "pass" in name.lower()
        self.is_header = name.lower().endswith(("authorization", "cookie")) and not name.startswith("-")
        span = word_at(self.after, 0)
        self.word, self.is_last = self.after[slice(*span)], bool(_LINE_ENDS.match(self.after, span[1]))

    def secret(self) -> Span | None:
        if (at_most := min(self._counts_as(), secrecy(self.name))) < Secrecy.IF_RANDOM:
            return None
        start, end = self._span(200)  # enough to judge it by
        if self.is_header and (scheme := _SCHEME.match(self.text, start, end)):
            start = scheme.end()
        value = self.text[start:end]
        in_prose = not self.is_quoted and self.kind in ("colon", "space", "phrase")
        if (in_prose or (self.kind == "equals" and " " in value and not self.is_quoted)) and is_sentence(value):
            return None
        return (start, self._span(len(self.text))[1]) if is_secret(self.name, value, at_most) else None

    def _span(self, most: int) -> Span:
        if self.kind == "element":
            return self.start, end_of(_TEXT, self.text, self.start)
        if heredoc := _HEREDOC.match(self.text, self.start):
            return heredoc.span(2)
        if self.is_quoted:
            return word_at(self.text, self.start)
        is_setting = self.is_first and (self.kind == "colon" or (self.kind == "equals" and self.name[0] != "-"))
        if is_setting or (self.is_header and self.kind != "space"):
            return line_at(self.text, self.start, most, whole=self.is_header)
        return field_at(self.text, self.start, most, in_query=self.before.endswith(("?", "&")))

    def _counts_as(self) -> Secrecy:
        if self.kind == "element":
            is_value = not self.separator.startswith('"') or self.before.endswith(('name="', 'key="'))
            return Secrecy.SECRET if is_value else Secrecy.UNKNOWN
        closes_a_prompt = self.is_quoted and self.before.endswith(self.after[0]) and self.separator[0] != self.after[0]
        if closes_a_prompt or _NESTED.match(self.after):  # `documents` reads lists, mappings and blocks
            return Secrecy.UNKNOWN
        match self.kind:
            case "equals":
                return Secrecy.UNKNOWN if self._is_no_literal() else Secrecy.SECRET
            case "argument":
                return Secrecy.SECRET if self._is_passed() else Secrecy.UNKNOWN
            case "cell":
                is_row = self.before.strip() == "|" and "_" in self.name
                return Secrecy.SECRET if is_row and "_" not in self.word else Secrecy.UNLESS_PLAIN
            case "colon":
                return self._after_a_colon()
            case "space":
                return self._after_a_space()
            case "phrase":
                is_given = self.is_quoted or (self.is_last and self.separator.endswith(": "))
                is_sure = is_given and self.is_password and not _FAILURE.search(self.before)
                return Secrecy.SECRET if is_sure else self._in_a_sentence()
        return Secrecy.SECRET

    def _is_no_literal(self) -> bool:
        """Whether the value is an expression in source code, or is left empty as in `password= user=`."""
        if self.separator == "= ":
            return bool(_ANOTHER_SETTING.match(self.after))
        owner, _, own = self.name.rpartition(".")
        is_itself = re.fullmatch(r";?" if owner else r"[,)]+", self.word.removeprefix(own)) and own in self.word
        return bool(not self.is_quoted and (is_itself or (self.separator.endswith(" ") and _CODE.match(self.after))))

    def _is_passed(self) -> bool:
        """Whether the value is an argument, as in `define("NAME", "value")` or `setPassword("value")`.

        A list of names does not count.
        """
        if secrecy(self.word) is Secrecy.SECRET and re.fullmatch(r"[a-z_-]+|[A-Z_]+", self.word):
            return False
        if self.separator == "(":
            return bool(re.search(r"(^|\.)(set|with)[A-Z_]\w+$|\.(password|token|apiKey)$", self.name))
        return bool(re.search(r"""\w\( ?['"]$""", self.before))

    def _after_a_colon(self) -> Secrecy:
        is_path = self.before.endswith("/") and not self.before.endswith("//") and self.separator[0] == ":"
        is_path = is_path or bool(re.search(r"://(\S*/)?$", self.before))
        if is_path or self.name in ("PASS", "Pin"):  # /etc/passwd: Permission denied; a test's result; apt's setting
            return Secrecy.IF_RANDOM
        if self.separator == ":" and not self.is_quoted and not self.is_password:
            if _IMAGE_TAG.fullmatch(self.word) or self.before.endswith(":"):  # auth:1.4, or part of an ARN
                return Secrecy.UNKNOWN
            return Secrecy.SECRET if self.is_first or self.before.endswith("${") else Secrecy.UNLESS_PLAIN
        if not self.is_first and not self.is_header and re.search(r"[A-Za-z:] $", self.before):
            is_loose = self.name.isalpha() and not self.is_password
            if is_loose or _FAILURE.search(self.before) or is_sentence(self.after.partition("\n")[0]):
                return Secrecy.UNLESS_PLAIN  # the cause, after `cannot fetch token:`
        return Secrecy.SECRET

    def _after_a_space(self) -> Secrecy:
        if re.match(r"[-<|>&]|[a-z_.-]+=[^=\s]", self.after):
            return Secrecy.UNKNOWN
        if self.name.startswith("-") and not self.before[-1:].isalnum():
            asks = _NO_VALUE.fullmatch(self.name) or re.match(r"(\S*/)?(psql|pg_\w+) ", self.before)
            return Secrecy.UNLESS_PLAIN if asks else Secrecy.SECRET
        if _SETTER.search(self.before) or (self.is_last and _SETTING_COMMAND.match(self.name)):
            return Secrecy.SECRET
        if self.is_quoted:  # but not: secret "db" not found
            is_setting = self.is_last and (self.is_first or self.after.rstrip().endswith(";"))
            is_named = self.name.lower().endswith(("secret", "token", "key")) and not self.name.isupper()
            is_named = is_named and self.name.isalpha()
            if self.after.startswith('" {', len(self.word) + 1):  # a block's label
                return Secrecy.UNKNOWN
            return Secrecy.SECRET if is_setting or not is_named else self._in_a_sentence()
        if self.before.endswith("/"):
            return Secrecy.UNKNOWN
        is_keyword = self.name.islower() and self.separator == " " and re.search(r"\w(pass|pw|community)", self.name)
        begins_a_sentence = self.name.istitle() and "_" not in self.name  # Fluent Bit's Shared_Key begins none
        if self.is_first and (self.is_last or is_keyword) and not begins_a_sentence and self.name != "PASS":
            return Secrecy.SECRET
        return Secrecy.SECRET if self.separator.strip().isdigit() and self.is_last else self._in_a_sentence()

    def _in_a_sentence(self) -> Secrecy:
        """In a sentence, only something that looks like neither a word nor a name can be the secret."""
        word, level = self.word.rstrip(".,:;)!"), secrecy(self.name)
        is_password = self.is_password and level is Secrecy.SECRET
        if is_password and self.is_last and _MADE_UP.fullmatch(word) and not _FAILURE.search(self.before):
            return Secrecy.SECRET
        if is_password or self.name.lower() == "auth":
            return Secrecy.UNLESS_PLAIN if _NO_WORD.fullmatch(word) else Secrecy.IF_RANDOM
        if level is Secrecy.SECRET:
            return Secrecy.UNLESS_PLAIN if UUID.fullmatch(word) else Secrecy.IF_RANDOM
        return Secrecy.IF_RANDOM if self.is_first or self.name.lower() in ("key", "community") else Secrecy.UNKNOWN
