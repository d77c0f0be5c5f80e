"""Point kubelet at a good resolver file, and replace the DNS pods that hold a bad copy."""

import re
from collections.abc import Sequence
from dataclasses import replace

from .._analysis import resolvers, stubs
from .._core import Fix, Step, manual, steps
from .._model import Cluster, DnsPod, Node
from .._parse import resolv
from .._parse.lines import Line
from . import kubelet_files, pods

FLAG = "resolv-conf"
NOTHING_TO_DO = manual("Nothing to do.")
_HEADER = "# The resolvers that kubelet hands to pods. Written by podnet.doctor.\n"


def is_plain_path(path: str) -> bool:
    """Safe to write, unquoted, into an environment file, a unit or YAML."""
    return re.fullmatch(r"/[\w./+@-]+", path, re.A) is not None


def restart_kubelet(node: Node) -> Step:
    port = node.installer.next_start("healthz-port").value
    return steps.restart(node.name, node.installer.service.name, int(port) if port.isdigit() else 0)


def set_flag(node: Node, flag: str, value: str, is_declared: bool = False) -> list[Step] | None:
    """The steps that give kubelet a setting for good, or None if no lasting place is known."""
    found = []
    upcoming, running = node.installer.next_start(flag), node.kubelet.running(flag)
    if upcoming.value != value or upcoming.fallback:
        edit = (kubelet_files.beside_kubespray(node, value) if is_declared else None) or node.installer.edit_for(
            flag, value
        )
        if edit is None:
            return None
        found.append(steps.edit_file(node.name, edit.path, edit.change))
    if found or running is None or running.value != value:
        found.append(restart_kubelet(node))
    return found


def _is_good(node: Node, cluster: Cluster, path: str, wanted: Sequence[str]) -> bool:
    resolver = node.resolver(path) if is_plain_path(path) else None
    if resolver is None or resolvers.lasting_flaw(resolver, node, cluster):
        return False
    return not wanted or set(resolver.servers) == set(wanted)


def _answers(node: Node, cluster: Cluster, path: str) -> bool:
    resolver = node.resolver(path)
    return any(
        resolvers.host_answers(node, cluster, server) is not False for server in (resolver.servers if resolver else ())
    )


def choose_file(node: Node, cluster: Cluster, wanted: Sequence[str], preferred: Sequence[str]) -> str | None:
    """An existing file that will do. One whose servers are silent still ends a loop, so it is the last resort."""
    upcoming, running = node.installer.next_start(FLAG), node.kubelet.running(FLAG)
    paths = [*preferred, *(setting.value for setting in (upcoming, running) if setting and not setting.fallback)]
    if wanted or not stubs.encryption(node):
        paths += resolvers.candidate_files(node)
    lasting = (path for path in paths if path == upcoming.value or stubs.returns_at_boot(node, path))
    good = [path for path in lasting if _is_good(node, cluster, path, wanted)]
    return next((path for path in good if _answers(node, cluster, path)), good[0] if good else None)


def file_text(node: Node, servers: Sequence[str], search: Sequence[str] | None = None) -> str:
    """Pods keep the search list and options that they had."""
    handed = node.resolver(node.installer.next_start(FLAG).value) if node.detected else None
    current = handed or node.resolver("/etc/resolv.conf") or resolv.parse("", "")
    suffixes = [suffix for suffix in (current.search if search is None else search) if suffix != "."]
    lines = [f"nameserver {server}" for server in servers[: resolv.SERVER_LIMIT]]
    lines += [
        f"{word} {' '.join(values)}" for word, values in (("search", suffixes), ("options", current.options)) if values
    ]
    return _HEADER + "".join(line + "\n" for line in lines)


def use_file(node: Node, cluster: Cluster, path: str, text: str | None, stale: Sequence[DnsPod]) -> Fix:
    """Make kubelet use `path`, first writing `text` there if given."""
    change = set_flag(node, FLAG, path, bool(cluster.options.on(node.name).kubelet_nameservers))
    replacing = pods.replace_dns(cluster, stale)
    by_hand = pods.instructions(stale)
    if change is None:
        write = [f"Write to {path}:", *(f"  {line}" for line in text.splitlines()[1:])] if text else []
        setting = (
            f"Set kubelet's resolvConf (or --resolv-conf) to {path} where this installer keeps it, and restart kubelet."
        )
        return manual(f"Point kubelet at {path}.", *write, setting, *by_hand)
    change = [steps.write_file(node.name, path, text), *change] if text else change
    if not change and not stale:
        return NOTHING_TO_DO
    if not change and not replacing:
        return manual(
            "kubelet's file is good now; replace the DNS pods that hold the old copy, once the API answers.", *by_hand
        )
    actions = [f"point kubelet at {path}"] if change else []
    if replacing:
        actions.append("replace the DNS pods that hold the old copy")
    summary = ", then ".join(actions)
    return Fix(
        "automatic",
        summary[0].upper() + summary[1:] + ".",
        [*change, *replacing],
        instructions=() if replacing else by_hand,
        note=node.installer.note(FLAG, path) if change and not kubelet_files.outlasts_kubespray(node, change) else "",
        finishes_later=bool(stale),
    )


def ask_first(fix: Fix, summary: str, afterwards: str) -> Fix:
    """The same change as an opt-in one, which a person has to finish."""
    if fix.kind == "manual":
        return replace(fix, instructions=[*fix.instructions, afterwards])
    return replace(fix, kind="opt-in", summary=summary, instructions=[afterwards], finishes_later=True)


def out_of_reach(servers: Sequence[str]) -> Fix:
    summary = f"Pods have no address of the IP version of {', '.join(servers)}, so nothing is changed."
    return manual(summary, "Check podnet_upstream_dns, and run again.")


def keep_encrypted(node: Node, cluster: Cluster, proof: Line, stale: Sequence[DnsPod] = ()) -> Fix:
    """A resolver file can only name servers to ask in plain text."""
    summary = f"The host encrypts its DNS ({proof.source}), and CoreDNS would not, so nothing is changed."
    coredns = cluster.dns.coredns
    forward = coredns.root_forward if coredns else None
    if forward and all(target.is_encrypted for target in forward.targets):
        return manual("CoreDNS forwards over TLS, as the host does, and that is never changed for you.")
    servers = resolvers.configured_servers(node, cluster) if stubs.resolved_encryption(node) else []
    config_map = coredns.files[forward.path].map if coredns and forward else ""
    return manual(
        summary,
        "Have CoreDNS forward over TLS too, with the name in the servers' certificate. Replace its `forward .` with:",
        f"  forward . {' '.join('tls://' + server for server in servers or ['ADDRESS'])} {{",
        "    tls_servername NAME",
        "  }",
        pods.edit_command(config_map or "coredns"),
        *pods.instructions(stale),
        "Or, if plain DNS will do, name its servers: run remediate.yml with -e podnet_upstream_dns=ADDRESS.",
        note=node.installer.note("corefile"),
    )


def refuse_declared(node: Node, cluster: Cluster) -> Fix | None:
    """Why kubelet is not given podnet_kubelet_nameservers, if it is not."""
    for server in cluster.options.on(node.name).kubelet_nameservers:
        if reason := resolvers.leads_back(server, cluster):
            return manual(f"podnet_kubelet_nameservers names {server}, {reason}.")
        if resolvers.is_out_of_reach(server, cluster):
            return manual(f"podnet_kubelet_nameservers names {server}, and pods have no address of its IP version.")
        if resolvers.host_answers(node, cluster, server) is False:
            return manual(f"podnet_kubelet_nameservers names {server}, which does not answer this host.")
    return None


def mend(
    node: Node, cluster: Cluster, stale: Sequence[DnsPod], preferred: Sequence[str] = (), wanted: Sequence[str] = ()
) -> Fix:
    # A resolver file cannot name a port.
    wanted = (
        wanted
        or cluster.options.on(node.name).kubelet_nameservers
        or [server for server in cluster.options.upstream_dns if resolv.address_of(server)][: resolv.SERVER_LIMIT]
    )
    if refusal := refuse_declared(node, cluster):
        return refusal
    if wanted and all(resolvers.host_answers(node, cluster, server) is False for server in wanted):
        return manual(f"None of {', '.join(wanted)} answers this node.", "Check podnet_upstream_dns, and run again.")
    if wanted and all(resolvers.is_out_of_reach(server, cluster) for server in wanted):
        return out_of_reach(wanted)
    if path := choose_file(node, cluster, wanted, preferred):
        return use_file(node, cluster, path, None, stale)
    if not wanted and (proof := stubs.encryption(node)):
        return keep_encrypted(node, cluster, proof, stale)
    own = sorted(
        resolvers.own_servers(node, cluster), key=lambda server: resolvers.host_answers(node, cluster, server) is False
    )
    if not (wanted or own):
        summary = "The node knows no resolver that pods could use."
        return manual(summary, "Name one: run remediate.yml with -e podnet_upstream_dns=ADDRESS.")
    return use_file(node, cluster, resolvers.OWN_FILE, file_text(node, wanted or own), stale)
