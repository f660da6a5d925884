"""Secrets that a format gives away: URLs, SQL, password hashes, tables, and files such as `.pgpass`."""

import re
from collections.abc import Iterator

from cockpit.redaction.names import Secrecy, secrecy
from cockpit.redaction.patterns import lazily_compiled
from cockpit.redaction.values import UUID, Span, is_like_a_password, is_placeholder, is_random, is_secret

_STRING = r"""(?:'((?:[^'\\\n]|''|\\.)++)'|"([^"\n]++)")"""
_ARGUMENT = r"""(?:'[^'\n]{0,300}+'|"[^"\n]{0,300}+"|[\w.]{1,80}+)"""

# Each key lists words, one of which the lower-cased text must contain. The pattern's group is the secret.
_SHAPES = [
    (hints.split("|"), lazily_compiled(pattern, re.MULTILINE))
    for hints, pattern in {
        "://": (
            r"""://[^\s/:"']{0,200}+:(?!\d{1,5}(?:[/?#,]|\s))((?:(?!://)[^\s"']){1,300}?)"""
            r"""@(?=[\w\[$(/{-])(?![^\s/"',?]{0,100}@)"""
        ),
        "@tcp(|@unix(": r"(?<=\w):([^\s:]{1,200})@(?:tcp|unix)\(",
        "@": r"(?<![\w/:.@-])(?!mailto|sips?:)[\w.-]{1,60}+:([^\s:@/]{4,100}+)@(?!sha\d)[\w.-]{1,200}+:\d{2,5}\b",
        "-server |isakmp |key-string ": (
            r"^ *+(?:(?:tacacs|radius)-server (?:host \S++ )?key|crypto isakmp key|key-string)(?: \d)? (\S++)"
        ),
        "createuser ": r"^createUser \S++ (?:MD5|SHA\S*+) (\S++(?: (?:DES|AES\S*+) \S++)?)",  # SNMP
        "authinfo:": r'^AuthInfo:.{0,300}?"P:([^"\n]++)"',
        "jdbc:oracle": r"jdbc:oracle:\w{1,9}:\w{1,60}/([^\s@]{1,200})@",
        "bearer ": r"[Bb]earer ((?=[A-Za-z-]{0,40}+[\d_.=+/~][\w=]|\w{20})[\w.~+/=|:-]{8,}+)",
        "identified ": (
            r"(?i)\bidentified (?:(?:with|via) \S{1,40}+ )?(?:by|as|using) (?:password |values )?"
            rf"(?:{_STRING}|([^\s;]++)(?=;| default| account))"
        ),
        "password": rf"(?i)\b(?:password ?\( ?|set password for \S{{1,200}}+ ?= ?){_STRING}",
        "pass:": r"(?<= )pass:([^\s\"']++)",
        "$": (
            r"(?<![\w$])(?:\$\$?(?:2[abxy]?|[15679y]|apr1|argon2i?d?|scrypt|pbkdf2[\w-]{0,9}|[PH])"
            r"|SCRAM-SHA-\d{1,3}|pbkdf2_sha\d{1,3})\$([\w$./+=,:-]{20,}+)"
        ),
        "pass ": r"(?:^|[>:] )PASS (?!\S*\.[a-z]{2,3}$)([^\s/]{4,}+)\r?$",  # FTP and POP
        "loginmodule": r'\buser_[\w.-]{1,60}+="([^"\n]++)"',
        "bundle_": r"\bBUNDLE_\w{1,80}__\w{1,80}+[:=] ?[\"']?[^\s:\"']{1,80}+:([^\s\"'/][^\s\"']*+)",
        "]:": r"^\[[\w.-]{1,200}+\]:\d{1,5}[ \t]++[^\s:]{1,200}+:(\S++)\r?$",  # Postfix's logins
        "sha}|md5}|sha256}|sha512}": r"\{(?:S?SHA\d{0,3}|S?MD5)\}([\w+/=]{16,}+)",
        ":*:|432:|433:": r"^[\w.*/-]{1,200}+:(?:\d{4,5}|\*):[\w.*-]{1,80}+:[\w.*@-]{1,80}+:(\S++)\r?$",  # .pgpass
        '" "': r'^"[\w.@-]{1,80}+" "([^"\n]++)"(?: "")?\r?$',  # PgBouncer's users
        "auth-pass |community ": r"(?:^sentinel auth-pass \S{1,80}+|snmp-server community) (\S++)",
        '<<"': r'pass(?:word)?, {0,9}<<"([^"\n]++)"',  # Erlang
        " >": r"(?i)(?:^user|acl setuser) \S{1,80}+(?: [^\s>]{1,80}+){0,9}+ >(\S++)",  # Redis
        "auth": r"""(?:^|\] |> )"?AUTH"? (?:"?[\w-]{1,60}+"? )?"?(?!PLAIN|LOGIN)([^\s"]{6,}+)"?\r?$""",
        "auth plain ": r"AUTH PLAIN (\S{8,}+)",
        "auth(|auth=|auth |login(|credential|getconnection|mysqli|pdo(": (
            rf"(?i)(?:auth ?[=:]? ?|login|credentials?|getConnection|mysqli(?:_connect)?|PDO)\("
            rf"(?:{_ARGUMENT}, ?){{1,2}}?(?:{_ARGUMENT}, ?(?=['\"]))?{_STRING}\s?[,)]"
        ),
        " * |\t*|2tpd|pptpd": r"""^"?[\w@.-]{1,80}+"?[ \t]++(?:\*|pptpd|l2tpd)[ \t]++"?([^\s"]{6,}+)"?[ \t]++\*\r?$""",
    }.items()
]
HINTS = (*(hint for hints, _ in _SHAPES for hint in hints), "insert into", *"!#*%^")
_USER = lazily_compiled(r"://([\w.~%+=-]{16,}+)(?::(?:x-oauth-basic)?)?@")
_HOOK = lazily_compiled(
    r"""(?:rtmps?://|https?://(?=[^\s"']{0,100}?(?:hook|/bot\d|hc-ping|heartbeat|/push/|/integrations?/)))"""
    r"""[^\s/"']++([^\s"'?]{1,500}+)"""
)
_LOGIN = lazily_compiled(
    r"""(?<![^\s=,"'])[a-z][\w.-]{1,40}+[:/]((?=\w{0,40}+(?:[!#*^]|%(?![\dA-F]{2})))[^\s@,"']{8,64}+)"""
)
_INSERT = lazily_compiled(r"(?i)insert into [^\s(]{1,100}+ ?\(([^()]{1,1000}+)\)\s{0,20}+values")
_ROW = lazily_compiled(r"\s{0,20}+,?\s{0,20}+\(((?:'[^']{0,2000}+'|[^()']|\([^()]{0,200}+\))*+)\)")
_CELL = lazily_compiled(r"(?:'[^']*+'|\([^()]*+\)|[^,'])++")
_HEADER = lazily_compiled(r"^[^\n,|\t]{0,40}+([,|\t])[^\n]{0,400}$", re.MULTILINE)


def in_known_formats(text: str, lowered: str) -> Iterator[Span]:
    for hints, pattern in _SHAPES:
        if any(map(lowered.__contains__, hints)):
            found = (each.span(each.lastindex or 0) for each in pattern.finditer(text))
            yield from (
                span for span in found if not is_placeholder(text[slice(*span)]) or text[slice(*span)].isdigit()
            )
    if "://" in text:
        yield from (user.span(1) for user in _USER.finditer(text) if is_random(user[1]))
        for hook in _HOOK.finditer(text):  # whoever knows a webhook's path can post to it
            parts = re.compile(r"[^/]+").finditer(text, *hook.span(1))
            yield from (part.span() for part in parts if is_random(part[0], 12) or UUID.fullmatch(part[0]))
    if "!" in text or "#" in text or "*" in text or "%" in text or "^" in text:
        yield from (login.span(1) for login in _LOGIN.finditer(text) if is_like_a_password(login[1]))
    if "insert into" in lowered:
        yield from _inserted(text)
    if "\n" in text and ("pass" in lowered or "secret" in lowered or "token" in lowered or "key" in lowered):
        yield from _columns(text)


def _inserted(text: str) -> Iterator[Span]:
    for statement in _INSERT.finditer(text):
        names, position = [name.strip(' \n`"') for name in statement[1].split(",")], statement.end()
        while row := _ROW.match(text, position):
            position = row.end()
            for name, cell in zip(names, _CELL.finditer(text, *row.span(1)), strict=False):
                if "'" in cell[0] and is_secret(name, cell[0].strip(" '")):
                    yield cell.start() + cell[0].index("'") + 1, cell.start() + cell[0].rindex("'")


def _columns(text: str) -> Iterator[Span]:
    """The cells under a secret's name, in CSV or a table that a database client printed."""
    position = 0
    while header := _HEADER.search(text, position):
        position, mark = header.end(), header[1]
        names = [name.strip(' \r"') for name in header[0].split(mark)]
        secret = [at for at, name in enumerate(names) if secrecy(name) is Secrecy.SECRET]
        is_table = mark != "\t" or (len(names) > 2 and all(names))
        if not secret or not is_table or not all(re.fullmatch(r"([A-Za-z_]++[ -]?){0,4}", name) for name in names):
            continue
        while row := re.compile(r"\n([^\n]*+)").match(text, position):
            cells, start = row[1].split(mark), row.start(1)
            if len(cells) != len(names) and (not row[1] or row[1].strip("-+=| \r")):
                break
            position = row.end()
            for at, cell in enumerate(cells):
                if at in secret and not is_placeholder(value := cell.strip(' \r"')) and value.strip("-"):
                    yield start + cell.index(value), start + cell.index(value) + len(value)
                start += len(cell) + 1
