import pytest
from ansible_collections.podnet.doctor.plugins.plugin_utils._corefile import migrate, parse, problems

V1_8, V1_11, FUTURE = (1, 8, 4), (1, 11, 1), (1, 99, 0)


def root(body):
    return f".:53 {{\n{body}\n}}\n"


@pytest.mark.parametrize("version", [(1, 6, 9), V1_8, V1_11, FUTURE, None])
def test_a_stock_corefile_is_valid(kubeadm, version):
    assert problems(parse(kubeadm), version, stock=True) == []


@pytest.mark.parametrize(
    ("text", "version", "line", "words", "migratable"),
    [
        (root("proxy . 192.0.2.1"), V1_8, 2, "removed in CoreDNS 1.5.0", True),
        (root("proxy . 192.0.2.1 {\nprotocol grpc\n}"), V1_8, 2, "removed", False),
        (root("kubernetes {\nupstream\n}"), V1_8, 3, "removed in CoreDNS 1.7.0", True),
        (root("cache {\ndisable success a.test\n}"), V1_8, 3, "needs CoreDNS 1.9.4", True),
        (root("forward . ::1 {\nnext NXDOMAIN\n}"), V1_11, 3, "needs CoreDNS 1.11.4", False),
        (root("view a"), V1_8, 2, "needs CoreDNS 1.10.0", False),
        (root("forward . ::1 {\nforcetcp\n}"), V1_11, 3, "Did you mean 'force_tcp'", False),
        (root("forward . ::1 { force_tcp }"), V1_11, 2, "line of its own", False),
        (root("forward . ::1 {\npolicy first\n}"), V1_11, 3, "not 'first'", False),
        (root("forward 192.0.2.1"), None, 2, "a zone and a target", False),
        (root("forward . 192.0.2.1, 192.0.2.2"), V1_11, 2, "'192.0.2.1,'", False),
        (root("forward . dns.test"), V1_11, 2, "not to the name", False),
        (root("forward . https://192.0.2.1"), V1_11, 2, "https://", False),
        (root("forward . " + " ".join(f"192.0.2.{n}" for n in range(16))), V1_11, 2, "at most 15", False),
        (root("forward a.test ::1\nforward . ::2"), V1_8, 3, "Corefile:2", False),
        (root("hosts\nhosts"), V1_11, 3, "allows one 'hosts'", False),
        (root("hosts {\nfallthrough\n192.0.2.5 nas.test\n}"), V1_11, 4, "before 'fallthrough'", False),
        (root("kubernetes 10.0.0.0/8"), V1_11, 2, "reverse", False),
        (root("health 8080"), V1_11, 2, "with a port", False),
        (root("192.0.2.5 nas.test"), None, 2, "not a directive", False),
        (root("import a b"), None, 2, "exactly one", False),
        (root("log") + root("errors"), None, 4, "already served", False),
        (root("log") + root("bind 192.0.2.1"), None, 4, "already served", False),
        (".:53 {\nerrors\n", None, 1, "never closed", False),
        (".:53 { errors }", None, 1, "line of its own", False),
        (":53 {\n}", V1_8, 1, "names no zone", False),
        (root("forward 192.0.2.1 {\n}"), V1_8, 2, "a zone and a target", False),
        ("a.test, {\n}", None, 1, "comma", False),
        ('Corefile: ".:53 {\\n errors\\n}"', None, 1, "not a zone", False),
    ],
)
def test_certain_problems(text, version, line, words, migratable):
    (problem,) = problems(parse(text), version)
    assert (problem.certain, problem.line, migrate(text, version) != text) == (True, line, migratable)
    assert (problems(parse(migrate(text, version)), version) == []) == migratable
    assert words in problem.message
    assert problem.text == text.split("\n")[line - 1]


@pytest.mark.parametrize(
    ("text", "version"),
    [
        (root("redis"), V1_11),
        (root("proxy . ::1"), None),
        (root("forward . ::1 {\nnovelty\n}"), FUTURE),
        (root("forward . ::1 {\nnovelty\n}"), None),
        (root("forward . upstreams"), V1_11),
        (root("log") + root("import /unseen/bind"), V1_11),
        (root("log") + ". {\n}", V1_11),
    ],
)
def test_doubtful_problems(text, version):
    assert [problem.certain for problem in problems(parse(text), version)] == [False]


def test_an_unknown_plugin_is_certain_in_a_stock_build():
    (problem,) = problems(parse(root("forwrd . ::1")), V1_11, stock=True)
    assert problem.certain
    assert "Did you mean 'forward'" in problem.message


@pytest.mark.parametrize(
    ("text", "version"),
    [
        (root("proxy . ::1\nkubernetes {\nupstream\n}"), (1, 4, 0)),
        (root("forward a.test ::1\nforward . ::2"), (1, 9, 4)),
        (root("forward a.test ::1\nforward . dns.test"), None),
        (root("forward . {$UP} \u2022\u2022 {\npolicy {$POLICY}\n\u2022\u2022\n}\n{$PLUGIN}"), V1_8),
        (root("forward . ::1 { policy sequential }"), V1_8),
        (root("forward a.test . ::1"), V1_8),
        (root("kubernetes my_domain_var"), V1_8),
        (root("import extra/*.server\nhosts {\n192.0.2.5 nas.test\nfallthrough\nttl 5\n}"), V1_8),
        (root("bind 192.0.2.1") + root("bind 192.0.2.2"), V1_8),
        (root("view a {\nexpr true\n}") + root("log"), V1_11),
        (".:53 {\ncache {\nprefetch 1\n}", V1_8),
        ("", V1_8),
    ],
)
def test_valid_look_alikes(text, version):
    assert problems(parse(text), version, stock=True) == []
