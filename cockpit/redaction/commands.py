"""Secrets in command lines that no name marks: `-p` is a password to one program, and a port to the next."""

import re
from collections.abc import Iterator

from cockpit.redaction.patterns import lazily_compiled
from cockpit.redaction.value_bounds import word_at
from cockpit.redaction.values import Span, is_placeholder

_LOGIN = r"""["']?[^\s:"']*+:"""  # the user, before a password
_LAST = r"(?: \S++){2,8}? (?=\S++ *+$)"
_FEEDS = r"(?=[^|]{1,300}\|.{0,200}?(?:-stdin|--with-token|sudo -S| (?:ch|smb)?passwd\b|kinit|\blogin\b))"

# For each program, what comes just before a secret in the rest of its command.
_LEADS = {
    r"mysql\w*|maria[\w-]+|xtrabackup|innobackupex|mycli|7z[az]?|(?:un)?rar": r" -p(?=\S)(?!ort\b)| password ",
    r"curl": rf" (?:-[A-Za-z]{{0,6}}[uUE] ?|--(?:proxy-)?user[ =]|--cert ){_LOGIN}| -b (?=\S+=)",
    r"https?|xh|ab|hey|etcdctl|elasticdump|wsk": rf" (?:-[aAu] |--(?:auth|user)[ =]){_LOGIN}",
    r"sshpass": r"^ -p ?",
    r"(?:redis|valkey|keydb)-(?:cli|benchmark)": r" -a | (?i:auth) (?:\S++ (?=\S))?",
    r"(?:docker|podman|nerdctl|buildah|skopeo|oras|crane|helm|az|oc|cf|argocd|fly)(?: \w+)? login": r" -p[ =]?",
    r"mongo\w*|cqlsh|cypher-shell|rabbitmqadmin|useradd|usermod|twine|beeline|amqp-\w+": r" -p(?!ort\b) ?",
    r"ldap(?:search|add|modify|delete|passwd|whoami|compare)|slappasswd": r" -[xLZ]{0,5}w ?| -s (?!(?:sub|base|one)\b)",
    r"sqlcmd|bcp|[iot]sql|sqsh|mosquitto_\w+|ipmitool|(?:un)?zip|ssh-keygen": r" -P ?| -N ",
    r"smb\w+|rpcclient|net (?:ads|rpc)": r""" (?:-U ?|--user=)["']?[^\s%]*+%""",
    r"lftp": r""" -u ["']?[^\s,]*+,""",
    r"openssl": r" -[kK] | passwd(?: -salt \S++| -\w++)*+ ",
    r"snmp\w+": r" -[cAX] ?",
    r"nuget push": r" (?:-k|-ApiKey) ",
    r"net use": r" /user:\S++ (?!/)",
    r"gitlab-runner register": r" -r ",
    r"(?:k3s|rke2) (?:agent|server)|influx": r" -t ",
    r"consul|serf": r" keyring -\w+[ =]",
    r"xfreerdp\d?": r" /p:",
    r"sqlplus|expdp|impdp|rman|sqlldr": r" (?:\w+=)?\w++/(?=[^\s/@]++(?:@|\s|$))",
    r"rabbitmqctl": r" (?:add_user|change_password|authenticate_user) \S++ ",
    r"htpasswd(?= -\w*b)|mosquitto_passwd(?= -\w*b)|mc (?:alias set|config host add|admin user add)": _LAST,
    r"wpa_passphrase|net user|cf auth": r"^ \S++ (?!/)",
    r"(?:vault|bao) (?:login|operator unseal|unseal)": r"^(?: -\S++)*+ (?!\w+=\w)",
    r"(?:vault|bao) kv (?:put|patch)": r" \w[\w.-]*+=(?!@)",
    r"(?:kubectl|oc)(?: \S+){0,4} create secret": r""" --from-literal[= ]["']?[\w.-]++=""",
    r"(?:gh|az keyvault) secret set|aws ssm put-parameter(?=.{0,300}SecureString)": r" (?:-b|--body|--value)[ =]",
    r"rclone obscure|ConvertTo-SecureString(?: -String)?|mkpasswd(?: -m \S+)?": r"^ ",
    r"sudo -S|(?:ch)?passwd": r" <<< ?",
    rf"(?:echo|printf){_FEEDS}": rf"^(?: -[ne]+| ['\"]?%s\S*+)?+ (?:{_LOGIN})?",
}
_PROGRAM = lazily_compiled("(?<![\\w.-])(?:" + "|".join(f"({each})" for each in _LEADS) + r")(?:\.exe)?(?= )")
_BEFORE_SECRET = [lazily_compiled(each) for each in _LEADS.values()]
# In nearly any program, though MySQL's takes the next word for a database, and systemd's have other options.
_USER_THEN_PASSWORD = lazily_compiled(r" -[uU] \S{1,80}+ -[pP] (?![\d/-]|\w+=)")
_OTHER_MEANING = lazily_compiled(r"(mysql|maria|journalctl|systemd-run).*$")
_COMMAND = lazily_compiled(r"""(?:"[^"\n]{0,500}+"|'[^'\n]{0,500}+'|[^\n|;&]|[;&|](?![ &|])){0,20000}+""")
FLAG_OR_PIPE = lazily_compiled(
    r" [-/|]|ctl |vault |bao |mc |net use|cf auth|sql|pdp|rman|pass|obscure|Secure| (?i:auth) "
)


def in_commands(text: str) -> Iterator[Span]:
    if not FLAG_OR_PIPE.search(text):
        return
    for login in _USER_THEN_PASSWORD.finditer(text):
        span, before = word_at(text, login.end()), text[max(0, login.start() - 100) : login.start()]
        if span[1] - span[0] > 6 and not is_placeholder(text[slice(*span)]) and not _OTHER_MEANING.search(before):
            yield span
    read_to = [0] * len(_LEADS)  # no stretch is read twice for one program
    for program in _PROGRAM.finditer(text):
        start, which = program.end(), (program.lastindex or 1) - 1
        if start < read_to[which] or not (command := _COMMAND.match(text, start)):
            continue
        rest, read_to[which] = command[0], command.end()
        for lead in _BEFORE_SECRET[which].finditer(rest):
            begin, end = word_at(rest, lead.end())
            if opened := re.search(r"""(["'])[^"']*$""", lead[0]):  # the quotes hold the user too
                begin, end = lead.end(), max(rest.find(opened[1], lead.end()), end)
            if not is_placeholder(rest[begin:end]) and not rest.startswith("-", lead.end()):
                yield start + begin, start + end
