"""What checks and repairs may ask of a pod network. The defaults describe one of which nothing is known."""

from collections.abc import Collection, Iterable, Mapping
from typing import ClassVar, NamedTuple

from .._core import Evidence
from .._snapshot import Snapshot

# A Node's annotations.
Notes = Mapping[str, str]
Labels = Mapping[str, str]


class Network(NamedTuple):
    ranges: list[str]
    source: str
    file: str


class Profile:
    # As reports give it, and as a sentence does.
    name = title = ""
    # The `type` of its plugin in a CNI file, where that is not its name.
    plugin = ""
    # Repairs write lists in this order, so a new profile comes after those that exist.
    rank = 100
    makes_bridge = False
    # Its pods never take their addresses from the nodes' own network.
    has_own_range = False
    # Its IPAM plugin, if that takes the addresses from pools in the API.
    pool_ipam = ""
    # Where `node_subnets` finds them, as a sentence has it.
    subnets_source = ""

    # Names of links: the pods' bridge, and those that hold Service addresses.
    bridge = ""
    service_links: tuple[str, ...] = ()
    # Shell patterns of the links that a network manager must leave alone.
    link_patterns: tuple[str, ...] = ()
    # Shell patterns of the links on which its eBPF path needs the reverse-path filter off.
    unfiltered_links: tuple[str, ...] = ()
    # By the name of a tunnel, the kernel module that every node then needs.
    tunnel_modules: ClassVar[Mapping[str, str]] = {}
    # Regular expressions for links: its tunnels, each pod's own, and those that must have an address.
    tunnels = pod_links = addressed_links = ""

    # Regular expressions for chains: all its own, those of policies, and those that come and go with pods.
    chains = policy_chains = transient_chains = ""
    # A regular expression for its rules in any chain, and the start of their comments.
    rule_marks = rule_comment = ""
    # It adds its rules at the end of a chain. Most put theirs first.
    appends_rules = False

    # The process without which its plugin does not work.
    agent = ""
    # Regular expressions for the processes that write routes to other nodes, for its BGP daemon, and for its pods.
    routers = bgp_daemon = agent_pods = ""
    # The labels of the pod to replace when a tunnel must be made anew, and the installers that run it themselves.
    agent_labels: tuple[tuple[str, str], ...] = ()
    built_into: tuple[str, ...] = ()
    # The process that makes its tunnels, and the names that its unit has where it runs on the host.
    daemon = ""
    units: tuple[str, ...] = ()
    # The process that loads br_netfilter at each start.
    loads_br_netfilter = ""

    # How the kinds of its own policies begin, and a regular expression for labels that only it can see.
    policy_kinds = hidden_labels = ""

    mtu_advice = "The bridge plugin takes it from `mtu` in its CNI file."
    hairpin_place = "for the bridge plugin"

    def node_subnets(self, snapshot: Snapshot) -> list[str]:
        """The node's pod subnets, if it keeps them outside the CNI file."""
        return []

    def cluster_ranges(self, snapshot: Snapshot) -> list[str]:
        return []

    def fixed_network(self, settings: Mapping[str, str]) -> Network | None:
        """If it stops at once on a node whose podCIDR is missing, or outside its own ranges."""
        return None

    def policy_labels(self, labels: Labels, namespace: str, of_namespace: Labels) -> Labels:
        """A pod's labels, with those that it adds for its own policies to select."""
        return labels

    def uses_ebpf(self, snapshot: Snapshot) -> bool:
        return False

    def has_taken_over(self, snapshot: Snapshot, links: Iterable[str]) -> bool:
        """Whether it shows itself at work on a node, for one that has no `agent`."""
        return False

    def keeps_routes(self, snapshot: Snapshot, plugin: str, pod_labels: Collection[str]) -> bool:
        """Whether it writes the routes to other nodes' pods at each start."""
        return bool(self.routers and snapshot.processes(self.routers))

    def fixed_backend(self, snapshot: Snapshot, plugin: str, notes: Notes) -> str:
        """The backend that carries the node's pod traffic, if its layout is fixed and so can be judged unprobed."""
        return ""

    def expected_tunnel(self, backend: str, notes: Notes, family: int, links: Iterable[str]) -> str:
        """The name of the link that a fixed backend calls for."""
        return ""

    def announced_address(self, notes: Notes, family: int) -> str:
        """Where the other nodes were told to send this one's pod traffic."""
        return ""

    def announced_mac(self, notes: Notes, family: int, link: str) -> str:
        return ""

    def configured_modules(self, snapshot: Snapshot, all_notes: Iterable[Notes]) -> dict[str, Evidence]:
        """The kernel modules that its configuration calls for, each with the proof."""
        return {}

    def rebinding(self, link: str, installer: str) -> str:
        """How a person binds its tunnel to a NIC."""
        return f"Give kubelet the address of {link} as --node-ip, and choose {link} in the pod network's own settings."
