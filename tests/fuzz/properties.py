"""What must hold for any text at all. The seeded tests and the fuzzer both run these."""

import contextlib
import json
import re

from ansible_collections.podnet.doctor.plugins.module_utils import _conntrack, _kubeconfig, _mask, _netlink
from ansible_collections.podnet.doctor.plugins.module_utils._collect.board import mask_command_line
from ansible_collections.podnet.doctor.plugins.module_utils._mask_corefile import mask_corefile
from ansible_collections.podnet.doctor.plugins.module_utils._text import encode, splice
from ansible_collections.podnet.doctor.plugins.plugin_utils import _corefile, _tracer
from ansible_collections.podnet.doctor.plugins.plugin_utils._parse import (
    command_line,
    environment,
    flags,
    lines,
    resolv,
    sysctl,
    unit,
    yaml_file,
)
from ansible_collections.podnet.doctor.plugins.plugin_utils._plan import splices

from tests.node.flows import DONE, RECORDED

KEY = "net/ipv4/ip_forward"


def masked(mask, text):
    """Offsets and lines stay, and a character is either itself or a stand-in."""
    result = mask(text)
    assert len(result) == len(text)
    assert all(new == old or (new in "•#1" and old != "\n") for old, new in zip(text, result, strict=True))
    return result


def edited(edit, text):
    """Twice is once, and the splices that travel to the node make the same text."""
    result = edit(text)
    assert edit(result) == result
    with contextlib.suppress(splices.MovesSecret):
        assert splice(text, splices.between(text, result)) == result
    return result


def resolver_file(text):
    assert "\n".join(line.text for line in lines.numbered("", text)) == text
    real, seen = resolv.parse("", text), resolv.parse("", masked(_mask.mask_resolv, text))
    assert set(map(resolv.address_of, seen.servers)) == set(map(resolv.address_of, real.servers))
    assert (seen.search, seen.ndots) == (real.search, real.ndots)
    assert len(real.servers) <= resolv.SERVER_LIMIT
    assert edited(lambda each: lines.ensure_line(each, "options edns0"), text).startswith(text)


def sysctl_file(text):
    def values(each):
        return [(found.key, found.value, found.line.number) for found in sysctl.parse("", each)]

    def numbers(each):
        return [(a.number, a.line.number) for a in sysctl.parse("", each) if a.key == KEY and a.number is not None]

    assert numbers(masked(_mask.mask_sysctl, text)) == numbers(text)
    after = edited(lambda each: sysctl.set_value(each, KEY, "1"), text)
    assert [v for v in values(after) if v[0] != KEY] == [v for v in values(text) if v[0] != KEY]
    assert all(found.number == 1 for found in sysctl.parse("", after) if found.key == KEY and found.value is not None)
    assert after.count("\r\n") == text.count("\r\n")


def environment_file(text):
    masked(_mask.mask_unit, text)
    for variable in list(environment.parse("", text))[:3]:
        assert 0 <= variable.start <= variable.end <= len(text)
        if variable.value.strip() and not re.search(r"""["'\\]""", variable.value):
            after = environment.append_word(text, variable, "--x=y")
            [again] = (found for found in environment.parse("", after) if found.start == variable.start)
            assert again.value.split() == [*variable.value.split(), "--x=y"]
            assert after.startswith(text[: variable.start]) and after.endswith(text[variable.end :])
    edited(lambda each: flags.replace_value(each, "resolv-conf", "/new"), text)


def unit_file(text):
    masked(_mask.mask_unit, text)
    for entry in unit.service_entries("", text):
        written = text[entry.start : entry.start + len(entry.value)]
        assert all(seen in (real, " ") for real, seen in zip(written, entry.value, strict=True))
        strict, relaxed = list(unit.words(entry.value)), list(unit.words(entry.value, relaxed=True))
        assert strict == (relaxed[:-1] if unit.has_open_quote(entry.value) else relaxed)


def _comparable(mapping):
    return {key: repr(value) for key, value in mapping.items()}


def yaml_config(text):
    seen = masked(_mask.mask_yaml, text)
    try:
        before = yaml_file.load(seen)
    except ValueError:
        return
    for key, value, expected in (("resolvConf", "/new", "/new"), ("clusterDNS", "a,b", ["a", "b"])):
        after = edited(lambda each: yaml_file.set_value(each, key, value, value != expected), seen)  # noqa: B023
        # Where an edit cannot be made, the text stays and the repair becomes a manual one.
        assert after == seen or _comparable(yaml_file.load(after)) == _comparable({**before, key: expected})


def json_config(text):
    seen = masked(_mask.mask_json, text)
    try:
        real = json.loads(text, parse_constant=int)
    except (ValueError, RecursionError):
        return
    assert type(json.loads(seen)) is type(real)


def kernel_command_line(text):
    masked(mask_command_line, text)
    if command_line.root(text) and text.partition("\n")[0].count('"') % 2 == 0:
        after = edited(command_line.with_memory, text)
        assert command_line.enables_memory(after)
        assert (command_line.root(after), after.split("\n")[1:]) == (command_line.root(text), text.split("\n")[1:])


def corefile(text):
    parsed = _corefile.parse(masked(mask_corefile, text))
    for version in (None, (1, 6, 2)):
        assert all(problem.line <= text.count("\n") + 1 for problem in _corefile.problems(parsed, version))


def kubeconfig(text):
    with contextlib.suppress(ValueError):
        assert set(_kubeconfig._sections(text)[1]) == {"clusters", "contexts", "users"}


def netlink(text):
    with contextlib.suppress(OSError):
        for entry in _conntrack.dns_entries(_netlink.messages(_netlink.bodies([encode(text)]))):
            assert entry.handle and entry.client


def _understood_or_said(**texts):
    host = _tracer.load_host(_tracer.HostText(name="n", addresses="[]", **texts))
    assert all(isinstance(problem, str) and problem for problem in host.problems)


def iptables_save(text):
    _understood_or_said(iptables={("nft", 4): text})


def nft_ruleset(text):
    _understood_or_said(nft=text)


def sets_and_ipvs(text):
    _understood_or_said(ipsets=text, ipvs=text)


_SERVICE = (
    """[Service]\r\nEnvironment="A_ARGS=--resolv-conf=/a" B='c d'\n# note \\\nExecStart=/k \\\n\t'--token' x $A\n"""
)
_RULES = """*nat
:PREROUTING ACCEPT [0:0]
:K - [0:0]
[1:2] -A PREROUTING -d 10.96.0.10/32 -p udp -m udp --dport 53 -m comment --comment "a b" -j K
-A K ! -i cni+ -m multiport --dports 1:5,9 -m mark --mark 0x1/0x1 -m set --match-set s dst,dst -j DROP
-A K -m conntrack --ctstate NEW -m statistic --mode random --probability 0.5 -j DNAT --to-destination 10.0.0.1:53
COMMIT
"""
_NFT = """table inet f { # handle 1
\tset s { type ipv4_addr . inet_service; flags interval; elements = { 10.0.0.0/8 . 53 } }
\tchain c { type filter hook forward priority filter + 10; policy drop;
\t\tct state { established, related } accept # handle 2
\t\tip daddr . udp dport @s meta mark set meta mark | 0x1 jump d
\t\tiifname vmap { "a" : drop, "b*" : goto d }
\t}
\tchain d { tcp dport != 1-5 counter packets 0 bytes 0 dnat ip to 10.0.0.1:53 }
}
"""
# Each parser's rule, and texts to start from.
TARGETS = {
    "resolv": (resolver_file, ["nameserver 192.0.2.1 # a\r\nnameserver fe80::1%e\nsearch a. .\noptions ndots:2\n;b"]),
    "sysctl": (sysctl_file, ["# a\nnet.ipv4.ip_forward  = 0 # b\r\n-net/ipv4/ip_forward=1\n-net.*.a\nkernel.b=1 2"]),
    "environment": (environment_file, ["A_ARGS=\"--resolv-conf=/a \\\n --v=2\"\r\n# b\nexport C='d'\nE = f g\\\nh"]),
    "unit": (unit_file, [_SERVICE]),
    "yaml": (
        yaml_config,
        [
            '---\nresolvConf: "/a" # b\nclusterDNS:\n- 10.0.0.1\ntoken: |\n  c\nkubelet-arg+: [a=b]\n...\n',
            '{"kind": "K", "clusterDNS": ["a"], "x": {"y": 1}}',
        ],
    ),
    "json": (json_config, ['{"name": "a\\"b", "plugins": [{"type": "c", "mtu": 1450, "key": -1.5e3, "d": null}]}']),
    "cmdline": (kernel_command_line, ['root=/dev/sda1 a="b c" cgroup_disable=memory -- x\r\ncgroup_enable=memory']),
    "corefile": (
        corefile,
        ['(a) {\n log\n}\n.:53 b.test {\n import a\n forward . "/etc/r" tls://::1 {\n next x\n }\n}'],
    ),
    "kubeconfig": (
        kubeconfig,
        [
            "clusters:\n- cluster:\n    server: a # b\n  name: c\ncurrent-context: c",
            '{"users": [{"user": {"a": "b"}}]}',
        ],
    ),
    "netlink": (netlink, [(RECORDED + DONE).decode("utf-8", "surrogateescape")]),
    "iptables": (iptables_save, [_RULES]),
    "nft": (nft_ruleset, [_NFT]),
    "ipset-ipvs": (
        sets_and_ipvs,
        [
            "create s hash:ip,port family inet\nadd s 10.0.0.1,udp:53\n",
            "UDP  0A60000A:0035 rr\n  -> 0A000001:0035 Masq 1 0 0\n",
        ],
    ),
}
