"""An opening is left out of a saved file only where the file already makes it."""

import pytest
from ansible_collections.podnet.doctor.plugins.module_utils._collect.network import mask_saved_rules
from ansible_collections.podnet.doctor.plugins.module_utils._mask import mask_xml
from ansible_collections.podnet.doctor.plugins.plugin_utils._model import Node
from ansible_collections.podnet.doctor.plugins.plugin_utils._repairs import firewalls, rules
from ansible_collections.podnet.doctor.plugins.plugin_utils._snapshot import Snapshot

from tests.support.scene import Scene

ACCEPT = "-A FORWARD -s 10.42.0.0/16 -m comment --comment podnet-doctor -j ACCEPT"
DROP = "-A FORWARD -j DROP"
SOURCE = '<source address="10.42.0.0/16"/>'


@pytest.mark.parametrize(
    ("saved", "is_added"),
    [
        (f"*filter\n{ACCEPT}\n{DROP}\nCOMMIT\n", False),
        (f"*filter\n[3:180] {ACCEPT}\n{DROP}\nCOMMIT\n", False),
        (f"*filter\n{DROP}\n{ACCEPT}\nCOMMIT\n", True),
        (f"*mangle\n{ACCEPT}\nCOMMIT\n*filter\n{DROP}\nCOMMIT\n", True),
        (f"*filter\n#{ACCEPT}\n{DROP}\nCOMMIT\n", True),
    ],
    ids=["ahead", "with-counters", "behind-the-drop", "in-another-table", "commented-out"],
)
def test_a_saved_rule_counts_only_ahead_of_the_drop(saved, is_added):
    text = mask_saved_rules(saved)
    expected = text.replace(DROP, f"{ACCEPT}\n{DROP}") if is_added else text
    assert rules.add_to_saved(text, "filter", [ACCEPT], before=DROP) == expected


@pytest.mark.parametrize(
    ("held", "is_added"),
    [
        (SOURCE, False),
        (f'<rule family="ipv4">\n{SOURCE}\n<service name="ssh"/>\n<accept/>\n</rule>', True),
        (f"<!-- {SOURCE} -->", True),
    ],
    ids=["in-the-zone", "in-a-rich-rule", "commented-out"],
)
def test_a_source_counts_only_as_one_of_the_zones_own(held, is_added):
    scene, text = Scene("healthy"), mask_xml(f'<zone target="ACCEPT">\n{held}\n</zone>\n')
    scene.write("n1", "/etc/firewalld/zones/trusted.xml", text)
    node = Node("n1", Snapshot(scene.snapshots["n1"]))
    assert bool(firewalls.trust(node, ["10.42.0.0/16"], only_new=True)) == is_added
    edit, _ = firewalls.trust(node, ["10.42.0.0/16"])
    assert edit.change(text) == (text.replace("</zone>", f"  {SOURCE}\n</zone>") if is_added else text)
