"""Hide every value outside an allow-list, character for character.

Masked text has the same lines and offsets as the real text, so the controller can cite it and edit it
without ever seeing a secret.
"""

from __future__ import annotations

import re

MASK = "\u2022"

# Flags and k3s configuration keys whose values say how networking is set up.
FLAGS = frozenset(
    re.findall(
        r"\S+",
        """
        resolv-conf cluster-dns cluster-domain config c config-dir kubeconfig root-dir node-ip node-external-ip
        hostname-override node-name container-runtime container-runtime-endpoint healthz-port cluster-cidr
        service-cidr service-cluster-ip-range proxy-mode data-dir d docker disable disable-kube-proxy
        disable-network-policy disable-agent flannel-backend flannel-iface prefer-bundled-bin cni iptables ip6tables
        ip-forward ip-forward-no-drop data-root config-file firewall-backend conf conntrack-max-per-core conntrack-min
        kubelet-preferred-address-types
        """,
    )
)
NESTED_FLAGS = frozenset(("kubelet-arg", "kube-proxy-arg"))
CONFIG_KEYS = FLAGS | frozenset(
    re.findall(
        r"\S+",
        """
        apiVersion kind resolvConf clusterDNS clusterDomain containerRuntimeEndpoint healthzPort clusterCIDR mode
        name type bridge subnet cniVersion dataDir containerd-snapshotter
        """,
    )
)
_VARIABLES = re.compile(
    r"(K3S|RKE2)_(RESOLV_CONF|CONFIG_FILE|DATA_DIR|NODE_NAME)|IPTABLES_MODE|EnvironmentFile|"
    r"Type|Restart|KillMode|After|Before|Wants|WantedBy|Requires|PartOf|RemainAfterExit"
)
# Base64 ends in "=" too, so only names that look like names are shown.
_VARIABLE_NAME = re.compile(r"[A-Z][A-Z0-9]*_[A-Z0-9_]*|[A-Z]{1,12}|(?:[A-Z][a-z]{2,}){1,4}")
_UNSETS_NAMES = re.compile(r"\s*UnsetEnvironment\s*=\s*(?:[A-Za-z_]\w{0,39}(?:\s+|$))*", re.A)
_SECRET_NAME = re.compile(r"token|secret|pass|key|credential|datastore|^t$", re.I)
_LIST_NAME = re.compile(r"ARGS|OPT(ION)?S|FLAGS|KUBE")
_FLAG = re.compile(r"(--?)([a-z][a-z0-9_-]*)(=?)(.*)", re.S)
_PLAIN_WORD = re.compile(r"\[[A-Za-z]+\]|\$\{?[A-Z][A-Z0-9_]*\}?|export|server|agent|br[-_]netfilter|overlay")
_WORD = re.compile(r"[^\s\"'\\\ufeff]+")
_PATH = re.compile(r"[/$][\w./${}+@-]*")
_ADDRESS = re.compile(r"[0-9.]{7,15}|[0-9a-fA-F]{0,4}(:[0-9a-fA-F]{0,4}){2,7}")
_SYSCTL = re.compile(
    r"\ufeff?\s*(?:[#;]\s*)?(?:-\s*)?[./]*(?:net|kernel|vm|fs)[./][\w./*?\[\]-]+\s*(?:=\s*(?:-?\d{1,10}\b)?|$)"
)
_JSON_TOKEN = re.compile(r'(?:"((?:[^"\\]|\\.)*)(?:"|\\?\Z)|([^\s\ufeff"{}\[\],:]+))(\s*:)?', re.S)


def hide(text: str) -> str:
    return re.sub(r"\S", MASK, text)


def _hide_comment(line: str) -> str:
    start = len(line) - len(line.lstrip()) + 1
    return line[:start] + hide(line[start:])


def _lines(text: str) -> list[str]:
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def _value(flag: str, value: str) -> str:
    if flag in NESTED_FLAGS:
        name, equals, nested = value.partition("=")
        name_in_list = name.lstrip("-").replace("_", "-")
        return name + equals + _value(name_in_list, nested) if name_in_list in FLAGS else hide(value)
    # `sh -c` and `curl -d` take anything; k3s's -c and -d take a path.
    if flag not in FLAGS or (len(flag) == 1 and not _PATH.fullmatch(value)):
        return hide(value)
    return _hide_in_url(value)


def _hide_in_url(text: str) -> str:
    """k3s can fetch its configuration from an address that holds a password."""
    scheme, separator, rest = text.partition("://")
    return scheme + separator + hide(rest) if "@" in rest or "?" in rest else text


class _Words:
    """Masks a command line word by word, remembering which flag the next word belongs to."""

    def __init__(self) -> None:
        self.awaited = ""
        # A secret can hold spaces, quotes and dashes, so after one only listed names show again.
        self.after_secret = False

    def mask(self, word: str) -> str:
        owner, self.awaited = self.awaited, ""
        flag = _FLAG.fullmatch(word)
        if owner in NESTED_FLAGS:
            return _value(owner, word)
        if flag:
            return self._flag(*flag.groups())
        is_doubtful = self.after_secret and word.startswith("$") and not _LIST_NAME.search(word)
        if _PLAIN_WORD.fullmatch(word) and not (is_doubtful or _SECRET_NAME.search(owner)):
            return word
        return _value(owner, word) if owner in FLAGS else self._assignment(word)

    def _flag(self, dashes: str, written: str, equals: str, value: str) -> str:
        name = written.replace("_", "-")
        is_listed = name in FLAGS or name in NESTED_FLAGS
        # One dash may as well start a password, or a letter with its value joined on.
        has_plain_name = is_listed or not (
            self.after_secret or (dashes == "-" and len(name) > 1) or (value and not equals)
        )
        self.after_secret = not is_listed and (self.after_secret or bool(_SECRET_NAME.search(name)))
        if not has_plain_name:
            return dashes + hide(written + equals + value)
        self.awaited = "" if value else name
        return dashes + written + equals + (_value(name, value) if equals else hide(value))

    def _assignment(self, word: str) -> str:
        name, equals, value = word.partition("=")
        if not equals or not _VARIABLE_NAME.fullmatch(name):
            return hide(word)
        if _VARIABLES.fullmatch(name) or name.startswith("Exec"):
            self.awaited, self.after_secret = "" if value else "config", False
            return _hide_in_url(word)
        if self.after_secret and name != "Environment" and not _LIST_NAME.search(name):
            return hide(word)
        is_secret = bool(_SECRET_NAME.search(name))
        self.after_secret = is_secret or (value.startswith(("-", "$")) and not _LIST_NAME.search(name))
        self.awaited = name if is_secret and not value else ""
        nests = value.startswith(("-", "$")) or (name == "Environment" and not value.startswith(name))
        return name + equals + (self.mask(value) if nests and not is_secret else hide(value))

    def mask_line(self, line: str) -> str:
        pieces, end, hidden = [], 0, False
        for word in _WORD.finditer(line):
            gap = line[end : word.start()]
            # Quotes and backslashes do not end an argument.
            is_joined = hidden and not re.search(r"(?<!\\)\s|\n", gap)
            shown = hide(word[0]) if is_joined else self.mask(word[0])
            pieces += [gap, shown]
            end, hidden = word.end(), shown.endswith(MASK)
        return "".join(pieces) + line[end:]


def mask_arguments(arguments: list[str]) -> list[str]:
    words = _Words()
    return arguments[:1] + [words.mask(argument) for argument in arguments[1:]]


def mask_unit(text: str) -> str:
    """A systemd unit or an environment file."""
    words = _Words()
    masked = []
    in_quotes = False
    for line in _lines(text):
        if line.lstrip().startswith(("#", ";")):
            masked.append(_hide_comment(line))
            continue
        if not (in_quotes or words.after_secret) and _UNSETS_NAMES.fullmatch(line):
            masked.append(line)
            continue
        # "KEY = value" is one assignment, so judge it as one word and put the padding back.
        padded = re.match(r"(\s*)(\w+)([ \t]+)=", line)
        result = words.mask_line(padded[1] + padded[2] + line[padded.end() - 1 :] if padded else line)
        masked.append(result[: padded.end(2)] + padded[3] + result[padded.end(2) :] if padded else result)
        in_quotes ^= (line.count('"') + line.count("'")) % 2 == 1
        if not line.rstrip().endswith("\\"):
            words.awaited = ""
            words.after_secret = words.after_secret and in_quotes
    return "".join(masked)


def _nested_items(key: str, text: str) -> str:
    """The items of a list such as kubelet-arg, in any of YAML's ways to write them."""
    follows_listed = False

    def item(match: re.Match[str]) -> str:
        nonlocal follows_listed
        if re.fullmatch(r"-|[>|][-+]?", match[0]) or (follows_listed and _ADDRESS.fullmatch(match[0])):
            return match[0]
        shown = _value(key, match[0])
        follows_listed = MASK not in shown
        return shown

    return re.sub(r"[^\s\"',\[\]]+", item, text)


def mask_yaml(text: str) -> str:
    """A kubelet, kube-proxy or k3s configuration. The result still parses."""
    lines = _lines(text[1:] if text.startswith("\ufeff") else text)
    first = next((line for line in lines if not re.match(r"\s*(#|$)|---", line)), "")
    if first.lstrip().startswith("{"):
        return mask_json(text)
    margin = first[: len(first) - len(first.lstrip(" "))]
    key = ""
    masked = ["\ufeff"] if text.startswith("\ufeff") else []
    for line in lines:
        own = line[len(margin) :] if line.startswith(margin) else line.lstrip(" ")
        top = re.match(r"[\"']?(\w[\w./-]*)\+?[\"']?[ \t]*:(?=\s|$)", own)
        split = len(line) - len(own) + top.end() if top else 0
        head, rest = line[:split], line[split:]
        is_stray = not top and not re.match(r"[\s#\]]|-\s|(-|---|\.\.\.)?\s*$|--- +#", own)
        key = top[1] if top else "" if is_stray else key
        comment = re.search(r"(?:^|(?<=\s))#", rest)
        value, remark = (rest[: comment.start()], _hide_comment(rest[comment.start() :])) if comment else (rest, "")
        if key in NESTED_FLAGS:
            value = _nested_items(key, value)
        elif key in CONFIG_KEYS:
            value = _hide_in_url(value)
        elif value.strip() not in ("", "---", "..."):
            # Nested lines become comments: that is valid whatever structure they had.
            value = hide(value) if top or is_stray else hide(value).replace(MASK, "#", 1)
        masked.append(head + value + remark)
    return "".join(masked)


def mask_json(text: str) -> str:
    """Also YAML in braces, and text that is cut short."""
    key = ""

    def token(match: re.Match[str]) -> str:
        nonlocal key
        group = 1 if match[2] is None else 2
        word = match[group]
        if (
            match[3]
            and re.fullmatch(r"[\w./+-]*", word)
            and (group == 1 or text[match.end() : match.end() + 1] in " \r\n")
        ):
            key = word.rstrip("+")
            return match[0]
        if group == 2 and re.fullmatch(r"true|false|null|-?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?", word):
            shown = re.sub(r"[0-9]", "1", word) if len(word) > 6 or _SECRET_NAME.search(key) else word
        else:
            shown = _hide_in_url(word) if key in CONFIG_KEYS and not match[3] else _value(key, word)
        key = "" if match[3] else key
        start = match.start(group) - match.start()
        return match[0][:start] + shown + match[0][start + len(word) :]

    return _JSON_TOKEN.sub(token, text)


def keep_lines(text: str, allowed: str) -> str:
    """Mask every line that does not match `allowed`."""
    pattern = re.compile(allowed)
    return "".join(
        line if pattern.match(line) else _hide_comment(line) if line.lstrip().startswith(("#", ";")) else hide(line)
        for line in _lines(text)
    )


def mask_resolv(text: str) -> str:
    kept = keep_lines(text, r"\ufeff?\s*(nameserver|search|domain|options|sortlist)\b")
    # On the other lines kubelet takes a comment's words for values, and hands them to every pod.
    return re.sub(r"(?m)^(\ufeff?[^\S\n]*nameserver[^\S\n]+\S+)(.*)", lambda line: line[1] + hide(line[2]), kept)


def mask_sysctl(text: str) -> str:
    # A few keys hold secrets (stable_secret, tcp_fastopen_key); none of those is a small number.
    def masked(line: str) -> str:
        shown = _SYSCTL.match(line)
        if not shown:
            return _hide_comment(line) if line.lstrip().startswith(("#", ";")) else hide(line)
        rest = line[shown.end() :]
        if shown[0][-1].isdigit() and rest[:1].strip() not in ("", "#", ";"):
            name, equals, value = line.partition("=")
            return name + equals + hide(value)
        return shown[0] + hide(rest)

    return "".join(map(masked, _lines(text)))


def mask_log(text: str) -> str:
    return re.sub(r"(?<=://)[^/\s@]+(?=@)|(?<=Bearer )\S+", lambda secret: hide(secret[0]), text)
