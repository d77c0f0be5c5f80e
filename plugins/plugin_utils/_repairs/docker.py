"""Remove a Docker that nobody uses, or let it stay beside the cluster."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from .. import _tracer
from .._analysis import boot, filtering
from .._analysis.docker import Docker, is_dockers
from .._core import Effect, Fix, Phase, Step, manual, steps
from .._effects import side_effects
from .._model import Cluster
from . import kernel, rules

# The values of podnet_docker that remove one which holds data.
BY_NAME = ("remove", "absent")
_REMOVAL = "Remove Docker and its rules; keep its data, containerd, runc and iptables."
_CHAINS = re.compile(r"DOCKER(-(USER|ISOLATION(-STAGE-[12])?|INGRESS|FORWARD|BRIDGE|CT|INTERNAL))?")
_CLUSTER_NEEDS = (
    "containerd",
    "containerd.io",
    "runc",
    "crun",
    "iptables",
    "iptables-nft",
    "iptables-legacy",
    "nftables",
    "container-selinux",
)


def reason_to_keep(docker: Docker, cluster: Cluster | None, choice: str) -> str:
    package, node = docker.facts["package"], docker.node
    if docker.is_runtime:
        return "it is the cluster's container runtime"
    if choice == "keep":
        return "podnet_docker is keep"
    if package is None or node.system["image_based"]:
        return "apt or dnf cannot remove it here"
    if package["obstacle"]:
        return "other packages would go with it"
    if choice in BY_NAME:
        return ""
    if docker.in_use:
        return docker.in_use
    if docker.has_other_firewall:
        return "someone else also filters forwarded traffic here"
    if joined := would_join(docker, cluster):
        return f"its policy is all that keeps {joined.client} from {joined.server}"
    return ""


def would_join(docker: Docker, cluster: Cluster | None) -> Effect | None:
    """Without Docker the policy is ACCEPT, at the latest from the next boot."""
    node = docker.node
    opened = node.net
    for backend in docker.backends:
        for family in (family for family in (4, 6) if filtering.has_drop_policy(node, backend, family)):
            opened = opened.with_iptables(backend, family, "filter", "-P FORWARD ACCEPT")
    effects = side_effects.between(node, cluster, node.net, opened) if opened is not node.net else []
    return next((effect for effect in effects if effect.is_transit), None)


def _unused_bridges(docker: Docker) -> list[str]:
    """Those that Docker's own rules name, and that nothing is plugged into."""
    node = docker.node
    texts = [rule.text for backend in docker.backends for _, rule in filtering.foreign_rules(node, backend)]
    named = {name for text in texts for name in re.findall(r"-[io] (\S+)", text) if is_dockers(f"-i {name}")}
    in_use = {link.master for link in node.net.links.values()}
    return [name for name, link in node.net.links.items() if name in named - in_use and link.kind == "bridge"]


def _clear_kernel(docker: Docker, places: Sequence[tuple[str, int]]) -> list[Step]:
    node, found = docker.node, []
    for backend, family in dict.fromkeys(places):
        if filtering.has_drop_policy(node, backend, family):
            policy = [node.firewall.iptables(backend, family), "-w", "-P", "FORWARD"]
            found.append(steps.command(node.name, [*policy, "ACCEPT"], undo=[*policy, "DROP"]))
    for backend in docker.backends:
        # DOCKER-USER is for the operator's own rules.
        users = (chain for _, chain in filtering.chains(node, backend) if chain.name == "DOCKER-USER")
        kept = "DOCKER-USER" if any(rule.target != "RETURN" for chain in users for rule in chain.rules) else None
        found += rules.clear(node, backend, partial(_is_its_chain, kept), partial(_is_its_rule, kept), "Docker's rules")
    for name in _unused_bridges(docker):
        found.append(
            steps.command(node.name, ["ip", "link", "delete", name], test=["ip", "link", "show", name], absent=True)
        )
    return found


def _is_its_chain(kept: str | None, chain: str) -> bool:
    return chain != kept and bool(_CHAINS.fullmatch(chain))


def _is_its_rule(kept: str | None, rule: _tracer.Rule) -> bool:
    """Docker writes to no other chain of the host's, whatever link a rule there names."""
    is_its_place = rule.text.split()[1] in ("FORWARD", "PREROUTING", "POSTROUTING")
    return is_its_place and rule.target != kept and is_dockers(rule.text)


def _take_over(docker: Docker) -> list[Step]:
    """Docker turned forwarding on and loaded br_netfilter, perhaps without anyone knowing."""
    node = docker.node
    if node.detected is None or node.installer.prepares_kernel:
        return []
    keys = ["net/ipv4/ip_forward"] if 4 in node.pod_network.families else []
    if node.pod_network.bridge:
        keys += kernel.bridge_keys(node)
    found = kernel.persist(node, {key: "1" for key in keys if not boot.is_on_at_boot(node, key)})
    return found + (kernel.load_module(node, "br_netfilter") if node.pod_network.bridge else [])


def remove(docker: Docker, places: Sequence[tuple[str, int]]) -> list[Step]:
    package = docker.facts["package"] or {}
    host, manager = docker.node.name, package["manager"]
    keeping = "keep containerd, runc and iptables from being autoremoved"
    removing = f"remove {docker.version}, leaving {docker.facts['root']}"
    units = ["docker.socket", "docker.service"]
    stop, start = ["systemctl", "stop", *units], ["systemctl", "start", *units]
    running = ["systemctl", "is-active", "--quiet", *units]
    return [
        *_take_over(docker),
        Step(host, "keep_packages", Phase.PERSIST, keeping, {"manager": manager, "names": list(_CLUSTER_NEEDS)}),
        steps.command(host, stop, undo=start, test=running, absent=True, phase=Phase.PACKAGES),
        Step(host, "remove_package", Phase.PACKAGES, removing, {"manager": manager, "name": package["name"]}),
        *_clear_kernel(docker, places),
    ]


def remove_by_name(docker: Docker, cluster: Cluster | None, choice: str, places: Sequence[tuple[str, int]] = ()) -> Fix:
    """`places` are the FORWARD policies that go with it."""
    if reason := reason_to_keep(docker, cluster, choice):
        return manual(f"Docker is not removed, since {reason}. To let it stay, set podnet_docker to keep.")
    note = docker.node.installer.note("docker") if docker.node.detected else ""
    return Fix("automatic", _REMOVAL, remove(docker, places), note=note, asked_for=True)


def resolve(
    docker: Docker, cluster: Cluster, places: Sequence[tuple[str, int]], net: _tracer.Host | None = None
) -> Fix:
    node = docker.node
    note = node.installer.note("docker")
    choice = cluster.options.on(node.name).docker
    accept = rules.accept_pods(node, cluster, places, net, by_docker=True)
    if reason := reason_to_keep(docker, cluster, choice):
        return replace(accept, summary=f"Docker stays, since {reason}. {accept.summary}")
    is_its_policy = net is not None or all(docker.has_set_policy(family) for _, family in places)
    if is_its_policy and not docker.has_other_firewall:
        return Fix("automatic", _REMOVAL, remove(docker, places), note=note, asked_for=choice in BY_NAME)
    if accept.kind == "manual":
        return accept
    summary = f"{_REMOVAL} {accept.summary} If only Docker set it, it goes at the next boot."
    both = [*remove(docker, ()), *accept.steps]
    return replace(accept, summary=summary, steps=both, note=note, asked_for=choice in BY_NAME)
