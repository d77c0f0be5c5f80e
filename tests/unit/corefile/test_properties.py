from ansible_collections.podnet.doctor.plugins.module_utils._mask_corefile import LEXEME, MASK, mask_corefile
from ansible_collections.podnet.doctor.plugins.plugin_utils._corefile import (
    EditRefused,
    forwards,
    migrate,
    parse,
    problems,
    set_forward,
)
from ansible_collections.podnet.doctor.plugins.plugin_utils._corefile.lexer import tokenize
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

seeded = settings(
    derandomize=True, database=None, deadline=None, max_examples=150, suppress_health_check=list(HealthCheck)
)

DIRECTIVES = [
    "errors",
    "log # a comment",
    "import common",
    "forward . 192.0.2.1  ::1",
    'forward . "/etc/resolv.conf" {\nmax_concurrent 9 # more\npolicy first\n}',
    "forward . tls://192.0.2.1",
    "forward a.test dns.test",
    "proxy . 192.0.2.2 {\nspray\nprotocol dns force_tcp\nhealth_check /up:80\n}",
    "proxy a.test 192.0.2.3",
    "kubernetes cluster.local {\nupstream\npods insecure\ntls a b c\n}",
    "cache 30 { keepttl }",
    'redis "pass word" {\nkey a#b\n}',
    "hosts {\nfallthrough\n192.0.2.5 nas.test\n}",
]
PIECES = [*'{}"#\\,.\n\r\t \ufeff\xa0', " {\n", "\n}\n", "\n", " ", "(common)", "{$A}", "import ", *DIRECTIVES]

bodies = st.lists(st.sampled_from(DIRECTIVES), max_size=4).map("\n".join)
servers = st.builds("{} {{\n{}\n}}\n".format, st.sampled_from([".", ".:53", "a.test", "lan", "(common)"]), bodies)
tidy = st.builds(
    lambda bom, blocks, newline: bom + "".join(blocks).replace("\n", newline),
    st.sampled_from(["", "\ufeff"]),
    st.lists(servers, min_size=1, max_size=3),
    st.sampled_from(["\n", "\r\n", " \n\t"]),
)
untidy = st.builds(str.__add__, st.sampled_from(["", ". {\n", ".\n"]), st.lists(st.sampled_from(PIECES)).map("".join))
texts = tidy | untidy | st.text()
versions = st.sampled_from([None, (1, 4, 0), (1, 6, 2), (1, 8, 4), (1, 11, 1)])


@seeded
@given(texts)
def test_lexemes_reproduce_the_text(text):
    assert "".join(match.group() for match in LEXEME.finditer(text)) == text


@seeded
@given(texts, versions)
def test_migrating_twice_equals_once(text, version):
    once = migrate(text, version)
    assert migrate(once, version) == once


@seeded
@given(tidy, versions)
def test_migrating_keeps_a_corefile_readable(text, version):
    assert parse(migrate(text, version)).well_formed == parse(text).well_formed


@seeded
@given(texts)
def test_setting_targets_twice_equals_once_and_spares_stub_zones(text):
    def stub_zones(each):
        return [(f.zone, f.targets) for f in forwards(parse(each)) if not f.is_root and "192.0.2.77" not in f.text]

    try:
        once = set_forward(text, ["192.0.2.77"])
    except EditRefused:
        return
    assert set_forward(once, ["192.0.2.77"]) == once
    assert any(
        f.is_root and f.in_effect and f.targets[0].text == "192.0.2.77" for f in forwards(parse(once)) if f.targets
    )
    assert all(stub in stub_zones(text) for stub in stub_zones(once))


@seeded
@given(texts)
def test_masking_keeps_every_token_in_place(text):
    masked = mask_corefile(text)
    assert all(new in (old, MASK) for old, new in zip(text, masked, strict=True))
    assert [(t.start, t.end, t.line) for t in tokenize(masked, "")] == [
        (t.start, t.end, t.line) for t in tokenize(text, "")
    ]


@seeded
@given(tidy, versions)
def test_masking_keeps_verdicts_and_edits(text, version):
    def verdicts(each):
        return [(p.line, p.message, p.certain) for p in problems(parse(each), version)]

    assert verdicts(mask_corefile(text)) == verdicts(text)
    assert migrate(mask_corefile(text), version) == mask_corefile(migrate(text, version))


@seeded
@given(texts, versions)
def test_masking_never_makes_a_file_invalid(text, version):
    def is_invalid(each):
        return any(problem.certain for problem in problems(parse(each), version, stock=True))

    assert is_invalid(text) or not is_invalid(mask_corefile(text))
