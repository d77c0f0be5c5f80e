"""The packets that stand for a pod's traffic, when a node's rules are traced with no probe to go by."""

import pytest
from ansible_collections.podnet.doctor.plugins.plugin_utils._analysis import drops

from tests import recordings
from tests.support.scene import Scene


@pytest.mark.parametrize(
    ("recording", "family"), [("healthy", 4), ("flannel", 4), ("dual-stack", 4), ("dual-stack", 6)]
)
def test_the_far_end_is_a_pod_of_the_same_family_on_another_node(recording, family):
    [cluster] = recordings.diagnose(recording).fleet.clusters
    for node in cluster.nodes:
        elsewhere = {pod.address(family) for other in cluster.nodes if other is not node for pod in other.pods}
        assert drops.remote_pod(node, cluster, family) in elsewhere - {None}


def test_a_drop_of_ipv4_between_pods_is_met_on_a_dual_stack_node():
    scene = Scene("dual-stack")
    scene.rules("n2", "-A FORWARD -s 10.244.0.0/16 -d 10.244.0.0/16 -p tcp -j DROP")
    [cluster] = recordings.diagnose(scene.snapshots).fleet.clusters
    assert [drop.family for drop in drops.obstacles(drops.pod_traces(cluster.by_name["n2"], cluster))] == [4]
