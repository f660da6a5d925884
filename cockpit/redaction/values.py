"""What a value looks like: a name, a placeholder for a secret, or random characters."""

import re
from functools import lru_cache
from itertools import pairwise

from cockpit.redaction.names import Secrecy, secrecy
from cockpit.redaction.patterns import lazily_compiled

Span = tuple[int, int]

UUID = lazily_compiled(r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}")
_SWITCH = lazily_compiled(
    r"true|false|yes|no|on|off|null|nil|none|undefined|unset|empty|missing|(en|dis)abled?|required|optional|auto"
    r"|plain|login|(scram|cram)-[a-z\d-]+|expired|invalid|valid|present|absent|basic|bearer|digest"
    r"|ldap|oidc|oauth2?|saml"
    r"|include|omit|same-origin|read|write|always|never|prompt|ask|default|str|string|bytes|text|(var)?char(\(\d+\))?"
    r"|[~^<>=]{1,2}\d+(\.[\dx]+)+|v?\d+\.\d+\.\d+|\d{4}-\d\d-\d\d([T ][\d:.]+(Z|[+-][\d:]+)?)?"
    r"|(\d{1,4}(ms|[smhd]))+|on_create|-\d+|\d{1,3}(\.\d{1,3})?%?|\W{1,3}",
    re.IGNORECASE,
)
_PLACEHOLDER = lazily_compiled(
    r"""\$\{[^}]*\}+|\$\(\w+\)|(\$\(|`)[a-z./<-][a-z\d./<-]*([ )].*|$)"""
    r"""|\$(\d|ANSIBLE_VAULT.*|[A-Z_][A-Z\d_]*|[a-z_]+|env:\w+)"""
    r"""|[$#]?\{\{.*|\{%.*|%\(\w+\)s|%[A-Za-z_]+%|%[svq]"""
    r"|[#%]?\{[a-z_.]*\}|%env\(.*|<%.*|<[A-Za-z_ -]+>|\([a-z ]+\)|\(\([\w./-]+\)\)|__[A-Z_]+__|[*•xX.#]{3,}"
    r"|\[(?i:masked|redacted|filtered|hidden)\]|\**(?i:redacted)\**|\[certificate .*|\d+ bytes"
    r"|%\{.*|\$__\w+\{.*|\[[a-z]+\('.*|(?i:<?your[_ -][a-z_ -]+>?)|Optional\[\w+\]|str \| None.*|FILTERED|REDACTED"
    r"|[\w-]{0,8}\*{3,}\w{0,4}|:[a-z_]+|\?[a-z ]+\}?|Ag[A-C][\w+/=]{150,}"
    r"|[a-z\d_./-]+\.(key|pem|crt|json|txt|p12|jks|ya?ml)"
    r"|!(vault|Ref|Sub|GetAtt|secret|env_var|ENV)\b.*|ENC[\[(].*"
    r"|(arn|vault|secretref|env|file|ssm|classpath):[\w/$].*|@Microsoft\.KeyVault.*"
    r"|(var|local|data|module|self|this|settings|config|cfg|conf|args|opts|os|process|env|secrets|req|request|params"
    r"|(aws|random|azurerm|google|vault)_\w+)\.[A-Za-z_].*|[A-Za-z_.:]+(\((['\"].*|[A-Za-z_., ]*\).*|)|\[(['\"].*)?)",
    re.DOTALL,
)
_PLACE = lazily_compiled(r"(?:[a-z][a-z\d+]*://|~?/|\.\.?/|[A-Z]:\\|\$\{?\w+\}?/)")
_SEPARATORS = lazily_compiled(r"[-_./:@,=+~*\\\s]+")
# How much likelier a letter is in words than at random, as a logarithm. Any other counts as -0.7.
_LETTERS = dict.fromkeys("etaoinsrlcd", 0.6) | dict.fromkeys("umphg", -0.1) | dict.fromkeys("xjqz", -2.3)
_HEX = lazily_compiled(r"(?=.*\d)(?:[0-9a-f]{4,}|[0-9A-F]{4,})")
_ONE_CASE = lazily_compiled(
    r"[A-Z]?[a-z]{1,7}|[A-Z]{1,5}|\d{1,5}|\d{1,4}[a-zA-Z]{1,2}|[a-z]{1,8}\d{1,2}(?=[a-z]?$)[a-z]?"
)
_BY_THE_RULES = lazily_compiled(r"(?=\S{8,100}$)(?=.*[a-z])(?=.*[A-Z])(?=.*\d)(?=.*[!#$%^&*?@])[^/:,={}\"']+")
_LOGIN = lazily_compiled(r"[\w.@-]+:[^\s:/]{4,}")
# In Kubernetes, `secret` is as often the name of one, and `secretKey` of a key in it.
_MAY_REFER = lazily_compiled(
    r"(?<!client.)(?<!client)(?<!jwt.)(?<!jwt)[sS]ecret$|secretKey$|(?<!CLIENT)(?<!JWT)_SECRET$"
)
_REFERENCE = lazily_compiled(
    r"[a-z\d-]+/[a-z\d./-]+|([a-z\d.-]+[-_.])?(tls|certs?|crt|creds|credentials|auth|password|username|token|url)"
    r"|(api|access|tls)[-_.]?key|[a-z\d-]+-(db|database|pull|registry|oauth|env|admin)-secrets?"
)
_SENTENCE = lazily_compiled(
    r"\b(no|must|cannot|fail\w*|errors?|invalid|expired|missing|denied|required|refused"
    r"|unauthorized|forbidden|unknown|unexpected|incorrect|mismatch|bad|timeout|timed|exceeded|revoked|rejected|eof"
    r"|success\w*|(un)?changed|updated|rotated|refreshed|renewed|accepted|reset|loaded|found|set|ok|valid|files)\b",
    re.IGNORECASE,
)


@lru_cache(maxsize=4096)
def _random_length(part: str) -> int:
    """How many characters of a run of letters and digits are random: all of them, or none."""
    if _ONE_CASE.fullmatch(part) or part.isdigit():
        return 0
    return len(part) if _HEX.fullmatch(part) or _likeness(part[:80]) < 0 else 0


def _likeness(part: str) -> float:
    """Above zero for words: their letters are common, vowels keep coming, and the case seldom changes."""
    score = sum(_LETTERS.get(letter, -0.7) for letter in part.lower() if letter.isalpha())
    is_mixed = not (part.islower() or part.isupper())
    for one, next_one in pairwise(part):
        if one.isdigit() or next_one.isdigit():
            score -= 1.2 * (one.isdigit() != next_one.isdigit())
            continue
        score += 0.4 if (one in "aeiouyAEIOUY") != (next_one in "aeiouyAEIOUY") else -0.4
        if is_mixed:
            score += 0.5 if next_one.islower() else -0.9 if one.islower() else -0.5
    return score


def is_random(value: str, least: int = 16) -> bool:
    """Whether it has about that many random characters, and is not mostly words."""
    if len(value) < least:
        return False
    parts = [part for part in _SEPARATORS.split(value[:400]) if not part.isdigit()]
    count = sum(map(_random_length, parts))
    return count >= 0.7 * least and count >= 0.55 * sum(map(len, parts))


def is_plain(value: str) -> bool:
    """Words, a number, or a name such as `production-eu1`."""
    parts = _SEPARATORS.split(value[:400])
    if len(value) <= 6:
        return True
    if not all(part.isalnum() for part in parts if part) or is_random(value, 8):
        return False
    if len(parts) == 1:
        return value.isalpha() or value.isdigit()
    if value[0].isupper() and not value.isupper() and " " not in value and re.search(r"\W\d\w*$", value):
        return False  # as people make passwords: Winter.24
    # A pod's name ends in random characters, but they are few and in lower case.
    return not any(_random_length(part) and (len(part) > 10 or not part.islower()) for part in parts)


def is_like_a_password(value: str) -> bool:
    """Both cases, a digit and a sign, as password rules demand."""
    return bool(_BY_THE_RULES.fullmatch(value)) and not re.search(r"@[\w-]+\.[a-z]{2}|^\$[A-Z]", value)


def is_sentence(value: str) -> bool:
    """Whether it reads as a sentence, such as the cause after `cannot fetch token:`."""
    words = value[:200].split()[:12]
    return all(is_plain(word.strip("\"'()[].,:;!")) for word in words[:3]) and any(
        _SENTENCE.fullmatch(word.strip(".,:;!")) for word in words
    )


def is_placeholder(value: str) -> bool:
    """A switch, a placeholder, or where the secret is to be found."""
    if not value or _SWITCH.fullmatch(value) or _PLACEHOLDER.fullmatch(value[:500]):
        return True
    place = _PLACE.match(value)
    return place is not None and ("://" in place[0] or is_plain(re.sub(r"[${}]", "", value)))


def is_secret(name: str, value: str, at_most: Secrecy = Secrecy.SECRET) -> bool:
    level = min(secrecy(name), at_most)
    if level < Secrecy.IF_RANDOM or is_placeholder(value):
        return False
    if level is Secrecy.IF_RANDOM:
        if name.lower() == "secretid":
            return bool(UUID.fullmatch(value))
        is_id = UUID.search(value) and (name.lower() == "key" or not name.lower().endswith("key"))
        if _LOGIN.fullmatch(value) and name.lower().endswith("login"):
            return True
        return is_random(value) and not is_id and not re.search(r"[:\s]|^[a-z_-]+/|^[A-Za-z]{3,}-[a-z]{3,}-", value)
    if level is Secrecy.UNLESS_PLAIN:
        is_login = _LOGIN.fullmatch(value) and re.search(r"(?i)(auth|cred[a-z]*)$", name)
        return bool(is_login) or not (is_plain(value) or is_sentence(value))
    if name.lower() == "signingkey" and re.fullmatch(r"[0-9A-F]{16}|[0-9A-F]{40}", value):  # git's names a GPG key
        return False
    is_annotation = bool(re.match(r"[\w-]+\.[\w.-]+/", name))
    return not (_MAY_REFER.search(name) and (is_annotation or _REFERENCE.fullmatch(value)) and is_plain(value))
