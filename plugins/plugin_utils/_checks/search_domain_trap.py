"""A search suffix answers, stalls or fails outside names before the real one is tried."""

import shlex
from collections.abc import Iterator

from .._analysis import resolvers
from .._core import Evidence, Finding, ProbeKind, Severity, cite, manual
from .._core.symptoms import SearchList
from .._model import Cluster, Node
from .._probes import aim, judge, names, vantages
from .._repairs import pods, resolver
from ._check import Check

_RECREATE = pods.recreate_for("search list")


def _traps(node: Node, cluster: Cluster) -> Iterator[tuple[Severity, str, str, str]]:
    """(severity, suffix, what it does, the probe's account). Only musl, as in Alpine, stops at the milder ones."""
    internet_answers = any(
        p.answer and p.answer.code == "NOERROR" for p in cluster.probes_from(node, ProbeKind.DNS_CONTROL)
    )
    for lookup in names.lookups(node, cluster).values():
        direct = lookup.direct.answer
        is_absent = lookup.name not in cluster.options.probe_names
        expected = "NXDOMAIN" if is_absent else "NOERROR"
        if direct is None or direct.code != expected or not (is_absent or direct.records):
            continue
        should_answer = internet_answers or not is_absent
        for probe in lookup.before:
            suffix = probe.question[len(lookup.name) :].strip(".")
            answer = probe.answer
            said = f"{probe.question} gets {' '.join((answer.code, *answer.records)) if answer else 'no reply'}"
            if suffix.endswith(aim.domain(node)) or not probe.outcomes:
                continue
            if answer and answer.records and (is_absent or lookup.is_hijacked):
                yield "error", suffix, "answers every name, so outside names resolve to the wrong address", said
            elif answer is None and should_answer:
                yield "error", suffix, "never answers, so each outside name first waits for a time-out", said
            elif answer and not answer.records and answer.code != "NXDOMAIN":
                effect = "gives no address but does not say NXDOMAIN, so Alpine pods stop there and fail"
                if answer.code == "NOERROR" or should_answer:
                    yield "warning", suffix, effect, said


def on_node(node: Node, cluster: Cluster) -> Finding | None:
    judge.require_dns_probes(cluster)
    traps = sorted(_traps(node, cluster))
    pod = vantages.resolving(node, cluster)
    copy = pod.resolver if pod and pod.uses_cluster_dns else None
    if copy and "." in copy.search:
        traps.append(
            ("warning", ".", "is a lone dot, which makes lookups fail in Alpine pods", "the pod's search list holds it")
        )
    if not traps:
        return None
    severity, suffix, effect, said = traps[0]
    is_latent = copy is not None and suffix not in copy.search
    file = node.resolver(node.kubelet.value(resolver.FLAG))
    bad = {trap[1] for trap in traps}
    fix, line = manual(_RECREATE), pod.resolver.search_line if pod and pod.resolver else None
    if file and bad & set(file.search):
        # The host keeps its own search line, and so its short names.
        text = resolver.file_text(node, file.servers, [each for each in file.search if each not in bad])
        own_file = resolver.use_file(node, cluster, resolvers.OWN_FILE, text, ())
        fix = resolver.ask_first(own_file, "Give kubelet its own resolver file, without that suffix.", _RECREATE)
        line = file.search_line
    what = f"gives {'new ' if is_latent else ''}pods the search suffix {suffix}, which {effect}."
    evidence = [*cite(line), Evidence("probe", said)]
    confirm = f"dig +short no-such-name.example.{shlex.quote(suffix.strip('.'))}"
    return Finding("warning" if is_latent else severity, what, evidence, confirm, fix, [SearchList(node.name)])


CHECK = Check("search-domain-trap", rank=430, on_node=on_node)
