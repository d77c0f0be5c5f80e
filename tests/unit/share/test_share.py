import base64
import ipaddress
import json
import re
import stat

import dns.message
import dns.rrset
import pytest
from ansible_collections.podnet.doctor.plugins.plugin_utils._core import Refused
from ansible_collections.podnet.doctor.plugins.plugin_utils._probes import ends
from ansible_collections.podnet.doctor.plugins.plugin_utils._share import messages
from ansible_collections.podnet.doctor.plugins.plugin_utils._share.cleaner import Cleaner
from hypothesis import given, settings
from hypothesis import strategies as st

from tests import recordings
from tests.packaging.install import CHECKOUT, run
from tests.support.scene import UPSTREAM, Scene, on_every_node
from tests.support.sharing import Bundle, outcome
from tests.support.user import BROKEN

RECORDINGS = sorted(str(path.parent.relative_to(recordings.FOLDER)) for path in recordings.FOLDER.rglob("n1.json"))


def cleaned(*texts):
    record = {"commands": {"any": {"out": list(texts)}}}
    return Cleaner([record]).clean(record)["commands"]["any"]["out"]


@pytest.mark.parametrize("name", RECORDINGS)
def test_a_bundle_gives_the_same_diagnosis_and_names_no_host(name, tmp_path):
    bundle = Bundle(recordings.FOLDER / name, tmp_path)
    assert outcome(bundle.report) == outcome(recordings.report(name))
    assert "change what is found" not in str(bundle.screen)
    macs = set(re.findall(r'"address\\": ?\\"((?:\w\w:){5}\w\w)', (recordings.FOLDER / name / "n1.json").read_text()))
    assert len(macs) > 2
    contents = bundle.contents
    assert not [mac for mac in macs - {"00:00:00:00:00:00", "ee:ee:ee:ee:ee:ee"} if mac.encode() in contents]
    assert not re.findall(rb'[" ]n[123]\b|198\.18\.0\.\d|2001:2::|lab\.test', contents)
    assert str(CHECKOUT).encode() not in contents
    assert [bundle.key[host] for host in bundle.report["hosts"]] == ["n1", "n2", "n3"]


@pytest.mark.parametrize("suffix", ["lan", "home", "localhost", "wombatlan", "home.lan"])
def test_a_search_suffix_that_answers_every_name_is_still_the_cause(suffix, tmp_path):
    scene = Scene("flannel")
    scene.resolver(f"nameserver {UPSTREAM}\nsearch {suffix}\n")
    scene.answer = lambda question: ("NOERROR", "192.0.2.7") if question.endswith(f".{suffix}.") else None
    scene.assert_cause(*on_every_node("search-domain-trap"))
    bundle = Bundle.of(scene.snapshots, tmp_path)
    assert outcome(bundle.report) == outcome(recordings.report(scene.snapshots))
    assert not re.findall(rb"wombatlan|home.lan", bundle.contents)


@pytest.mark.parametrize("ending", ["-nf7sp", "-5d78c9869d-nf7sp", "-0"])
@pytest.mark.parametrize("workload", ["web", "backup-server", "payroll"])
def test_a_pod_still_belongs_to_its_workload(workload, ending):
    record = {"pod": workload + ending, "podnet_from": workload}
    new = Cleaner([record]).clean(record)
    assert ends.pods_named(new["podnet_from"], [new["pod"]]) == [new["pod"]]
    assert not re.findall("backup-server|payroll|nf7sp|5d78c9869d", new["pod"])


def planted():
    scene = Scene("healthy")
    scene.replace('"n2"', '"Zebra-07.quokka.co.uk"')
    scene.write("n1", "/etc/resolv.conf", "nameserver 81.2.69.142\nsearch wombatlan home.lan\n")
    scene.write("n1", "/home/mallory/resolv.conf", "nameserver 2a02:0c7f:0001:0000:0000:0000:0000:0053\n")
    scene.write("n1", "/proc/net/ip_vs", "TCP  51024590:0050 rr\n  -> AC1F0709:1F90 Masq 1 0 0\n")
    scene.corefile(".:53 {", "69.2.81.in-addr.arpa numbat {\n    forward . [2a02:c7f:1::53]:53\n}\n.:53 {")
    scene.rules("n1", '-A INPUT -s 172.31.7.9/32 -m comment --comment "for the door, pin 4711" -j ACCEPT')
    scene.rules("n1", "-A INPUT -m mac --mac-source DC:A6:32:12:34:56 -m comment --comment echidna -j ACCEPT")
    scene.add_link("n1", "enxdca632123456", "172.31.7.1/24")
    scene.set_link("n1", "enxdca632123456", ifalias="uplink to platypus")
    scene.add_listed_pod("n1", "dingo-0", namespace="backup-server", labels={"kookaburra.io/team": "wallaby"})
    scene.replace("client-", "payroll-")
    reply = dns.message.make_response(dns.message.make_query("bilby.quokka.co.uk", "A"))
    reply.answer = [
        dns.rrset.from_text("bilby.quokka.co.uk.", 5, "IN", "A", "81.2.69.160"),
        dns.rrset.from_text("bilby.quokka.co.uk.", 5, "IN", "TXT", "cassowary"),
    ]
    tries = [{"outcome": "answered", "reply": base64.b64encode(reply.to_wire()).decode()}]
    snapshots = scene.snapshots
    snapshots["n1"]["probes"] = [{"kind": "dns-control", "protocol": "udp", "address": "10.96.0.10", "tries": tries}]
    snapshots["n1"]["audit"]["variables"] = {"podnet_waivers": [{"check": "clock-skew", "reason": "Ask Possum"}]}
    return snapshots


def test_nothing_planted_is_left_in_any_spelling(tmp_path):
    contents = Bundle.of(planted(), tmp_path).contents
    originals = """
        zebra quokka payroll wombatlan home.lan mallory numbat door, 4711" echidna platypus dingo backup-server
        kookaburra wallaby bilby cassowary possum 81.2.69. 69.2.81. 2a02:c7f 2a02:0c7f 51024590 ac1f0709 172.31.7.
        dc:a6:32 dca632
    """
    assert [word for word in originals.split() if word.encode() in contents] == []
    assert bytes([81, 2, 69, 160]).lower() not in contents
    assert b"10.96.0.10" in contents and b"cluster.local" in contents


def test_it_refuses_if_an_original_is_left(tmp_path, monkeypatch):
    monkeypatch.setattr(messages, "rewritten", lambda encoded, clean: encoded)
    with pytest.raises(Refused, match=r"would still hold .*81\.2\.69\.160.*bilby"):
        Bundle.of(planted(), tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["private"]


def test_each_spelling_of_an_address_gets_the_same_stand_in():
    six = ipaddress.ip_address("2a02:c7f:1::53")
    dotted, *others, short, long, reverse = cleaned(
        *("81.2.69.142", "142.69.2.81.in-addr.arpa", "ip-81-2-69-142", "5102458E", "8E450251", "::ffff:81.2.69.142"),
        *(str(six), six.exploded, six.reverse_pointer),
    )
    new = ipaddress.ip_address(dotted)
    in_hex = [packed.hex().upper() for packed in (new.packed, new.packed[::-1])]
    assert dotted != "81.2.69.142" and short != str(six)
    assert others == [new.reverse_pointer, "ip-" + dotted.replace(".", "-"), *in_hex, f"::ffff:{dotted}"]
    assert (long, reverse) == (short, ipaddress.ip_address(short).reverse_pointer)


def test_what_is_the_same_everywhere_stays():
    texts = ["127.0.0.53", "8.8.8.8", "0.0.0.0/0", "192.168.0.0/16", "10.43.0.10", "fe80::/64", "::1", "17:10:14"]
    assert cleaned(*texts, "192.168.0.7")[:-1] == texts


@settings(deadline=None, max_examples=60)
@given(st.ip_addresses(), st.integers(8, 32), st.integers(0, 2**26))
def test_a_subnet_holds_what_it_held(address, length, distance):
    network = ipaddress.ip_network((address, length), strict=False)
    near = type(address)(int(address) ^ distance)
    new_network, new, new_near = cleaned(str(network), str(address), str(near))
    for before, after in ((address, new), (near, new_near)):
        if not getattr(before, "ipv4_mapped", None):
            assert (ipaddress.ip_address(after) in ipaddress.ip_network(new_network)) == (before in network)


def test_a_folder_in_the_way_and_a_damaged_snapshot_are_refused(tmp_path):
    (tmp_path / "podnet-share").mkdir()
    with pytest.raises(Refused, match="is in the way"):
        Bundle(BROKEN, tmp_path)
    (tmp_path / "podnet-share").rmdir()
    (recordings.save("healthy", tmp_path / "cut") / "n3.json").write_text("{")
    with pytest.raises(Refused, match=r"n3\.json was refused"):
        Bundle(tmp_path / "cut", tmp_path)


def test_the_playbook_shares_the_latest_run_and_a_helper_diagnoses_it(user):
    own = user.audit(recordings.load("broken"))
    Bundle(recordings.FOLDER / "healthy", user.folder)
    done = run("ansible-playbook", CHECKOUT / "playbooks/share.yml", folder=user.folder)
    assert "podnet-share.tar.gz" in done.stdout and user.report == own
    key = user.folder / "podnet-share.key.json"
    assert stat.S_IMODE(key.stat().st_mode) == 0o600 and "198.18.0.11" in json.loads(key.read_text()).values()
    assert outcome(user.diagnose_here(snapshots=user.folder / "podnet-share")) == outcome(own)
