import os
from pathlib import Path

import pytest
from ansible_collections.podnet.doctor.plugins.module_utils._mask_corefile import mask_corefile
from ansible_collections.podnet.doctor.plugins.plugin_utils._corefile import (
    cluster_zones,
    forwards,
    is_stock_image,
    migrate,
    parse,
    problems,
    version_of_image,
)
from ansible_collections.podnet.doctor.plugins.plugin_utils._corefile.imports import MAX_IMPORT_DEPTH

SAMPLES = sorted(Path(os.environ["PODNET_SAMPLES"], "corefile").iterdir()) if os.environ.get("PODNET_SAMPLES") else []
WITH_IMPORTS = ".:53 {\n import custom/*.override\n forward . /etc/resolv.conf\n}\nimport custom/*.server\n"


def test_reads_servers_directives_and_options(kubeadm):
    corefile = parse(kubeadm)
    (server,) = corefile.servers
    (forward,) = server.named("forward")
    assert (server.keys, server.zones, server.port, server.line) == ((".:53",), (".",), 53, 1)
    assert (forward.args, forward.line) == ((".", "/etc/resolv.conf"), 13)
    assert [(option.name, option.args) for option in forward.block] == [("max_concurrent", ("1000",))]
    assert cluster_zones(corefile) == ("cluster.local",)
    assert any(server.named("loop") for server in corefile.servers)
    assert not any(server.named("lameduck") for server in corefile.servers)


def test_several_blocks_zones_and_ports():
    text = "A.test. b.test,\n10.1.0.0/16 {\nwhoami\n}\n.:1053 {\nerrors\n}\ntls://c.test\n{\n}"
    assert [(server.zones, server.port) for server in parse(text).servers] == [
        (("a.test", "b.test", "1.10.in-addr.arpa"), 53),
        ((".",), 1053),
        (("c.test",), 853),
    ]


@pytest.mark.parametrize(
    ("line", "args"),
    [
        ("log a#b c", ("a", "c")),
        ("log a # b", ("a",)),
        ('log "a b" "c\\"d" "e\\f"', ("a b", 'c"d', "e\\f")),
        ('log "a\nb" c', ("a\nb", "c")),
        ("log 'a b'", ("'a", "b'")),
        ("log\ta\r", ("a",)),
        ("log {$ONE} x{%OTHER%}", ("{$ONE}", "x{%OTHER%}")),
    ],
)
def test_words(line, args):
    assert parse(f"\ufeff.\n{line}\n").servers[0].directives[0].args == args


def test_cluster_zone_defaults_to_the_servers():
    assert cluster_zones(parse("k8s.test:53 10.0.0.0/8 {\nkubernetes\n}")) == ("k8s.test",)


def test_imports_are_expanded_in_place():
    files = {
        "/etc/coredns/custom/a.override": "\nforward . 192.0.2.1",
        "/etc/coredns/custom/b.server": "corp.test {\n forward . 192.0.2.2\n}",
    }
    corefile = parse(WITH_IMPORTS, files=files)
    assert corefile.unread_imports == ()
    assert [(f.zone, f.is_root, f.in_effect, Path(f.path).name, f.line) for f in forwards(corefile)] == [
        (".", True, True, "a.override", 2),
        (".", True, False, "Corefile", 3),
        ("corp.test", False, True, "b.server", 2),
    ]


def test_imports_outside_the_known_folders_are_unread():
    assert parse(WITH_IMPORTS).unread_imports == ("/etc/coredns/custom/*.override", "/etc/coredns/custom/*.server")
    assert parse(WITH_IMPORTS, files={"/etc/coredns/custom/": ""}).unread_imports == ()


def test_a_missing_import_is_certain_only_in_a_known_folder():
    text = ". {\nimport extra\n}"
    assert problems(parse(text), None) == []
    assert [p.certain for p in problems(parse(text, files={"/etc/coredns/Corefile": text}), None)] == [True]
    unseen_snippets = "import /other/*\n" + text
    assert [p.certain for p in problems(parse(unseen_snippets, files={"/etc/coredns/": ""}), None)] == [False]


def test_an_import_cycle_is_certain_and_a_limit_is_not():
    (cycle,) = problems(parse("import a", files={"/etc/coredns/a": "import a"}), None)
    chain = {f"/etc/coredns/{n}": f"import {n + 1}" for n in range(MAX_IMPORT_DEPTH + 2)}
    (deep,) = problems(parse("import 0", files=chain), None)
    wide = {"/etc/coredns/a": "import b\n" * 500, "/etc/coredns/b": "log" + " x" * 500}
    (large,) = problems(parse(". {\nimport a\n}", files=wide), None)
    assert (cycle.certain, deep.certain, large.certain) == (True, False, False)


def test_deep_nesting_does_not_overflow_the_stack():
    assert parse(". {\n" + "a {\n" * 5000 + "}\n" * 5001).well_formed


def test_each_kind_of_target():
    text = (
        '. {\nforward . "/etc/resolv.conf" 192.0.2.1:5353 tls://192.0.2.9%dns.test [2001:db8::1]:54 fe80::1%eth0 '
        "dns.test {$UP} {\npolicy sequential\nforce_tcp\n}\n}"
    )
    (forward,) = forwards(parse(text))
    assert [(t.kind, t.scheme, t.address, t.port) for t in forward.targets] == [
        ("file", "dns", None, 53),
        ("address", "dns", "192.0.2.1", 5353),
        ("address", "tls", "192.0.2.9", 853),
        ("address", "dns", "2001:db8::1", 54),
        ("address", "dns", "fe80::1", 53),
        ("name", "dns", None, 53),
        ("unknown", "dns", None, 53),
    ]


@pytest.mark.parametrize(
    ("keys", "body", "expected"),
    [
        (".", "forward . ::1\nforward a.test ::2", [(".", True), ("a.test", False)]),
        (".", "forward a.test ::2\nforward . ::1", [("a.test", True), (".", True)]),
        (".", "forward . ::1 {\nexcept a.test\n}\nforward a.test ::2", [(".", True), ("a.test", True)]),
        (".", "forward . ::1 {\nnext NXDOMAIN\n}\nforward . ::2", [(".", True), (".", True)]),
        (".", "proxy . ::1\nproxy a.test ::2", [(".", True), ("a.test", True)]),
        (".", "proxy . ::1\nforward . ::2", [(".", False), (".", True)]),
        ("a.test b.test", "forward . ::1", [("a.test", True), ("b.test", True)]),
        ("a.test", "forward b.test ::1", [("b.test", False)]),
    ],
)
def test_which_forwards_are_in_effect(keys, body, expected):
    assert [(f.zone, f.in_effect) for f in forwards(parse(f"{keys} {{\n{body}\n}}"))] == expected


@pytest.mark.parametrize(
    ("image", "version", "stock"),
    [
        ("registry.k8s.io/coredns/coredns:v1.11.1", (1, 11, 1), True),
        ("rancher/mirrored-coredns-coredns:1.10.1", (1, 10, 1), True),
        ("rancher/hardened-coredns:v1.11.1-build2024", (1, 11, 1), False),
        ("registry.test:5000/eks/coredns:v1.11.4-eksbuild.2", (1, 11, 4), False),
        ("coredns/coredns:1.9.4@sha256:abc", (1, 9, 4), True),
        ("coredns/coredns@sha256:abc", None, True),
        ("coredns/coredns:latest", None, True),
        ("registry.k8s.io/dns/k8s-dns-node-cache:1.23.1", None, False),
    ],
)
def test_images(image, version, stock):
    assert (version_of_image(image), is_stock_image(image)) == (version, stock)


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.name)
def test_real_files_are_valid_masked_or_not(sample):
    text = sample.read_text(encoding="utf-8")
    for each in (text, mask_corefile(text)):
        assert parse(each).servers
        assert problems(parse(each), (1, 14, 7), stock=True) == []
        assert migrate(each, (1, 14, 7)) == each
    assert [f.targets for f in forwards(parse(mask_corefile(text)))] == [f.targets for f in forwards(parse(text))]
