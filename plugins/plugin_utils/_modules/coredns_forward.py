"""The coredns_forward module."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from ...modules.coredns_forward import DOCUMENTATION
from .. import _corefile
from .._checks import CHECKS, _zones
from .._core import Finding, Fix, ProbeKind, Refused, join_server, options, split_server, steps
from .._corefile import stub_zones
from .._diagnosis import Diagnosis
from .._model import Node
from .._parse import dns_messages
from .._plan.merge import merge
from .._probes import aim
from .._repairs import pods
from .._report.plan_view import diffs
from .._run import host_stages
from .._run.records import Values
from .._run.standalone import RepairAction


def _edit(text: str, targets: list[str]) -> str:
    return _corefile.set_forward(_corefile.migrate(text, None), targets)


def _edit_zone(text: str, zone: str, targets: list[str]) -> str:
    parsed = _corefile.parse(text)
    if not parsed.well_formed:
        raise _corefile.EditRefused(f"It does not parse: {parsed.parse_problems[-1].message}")
    if stub_zones.forwarder(parsed, zone):
        return stub_zones.retarget(text, zone, targets) if targets else stub_zones.remove(text, zone)
    if targets and stub_zones.blocks_of(parsed, zone):
        raise _corefile.EditRefused(f"{zone} has a block of its own that does not forward.")
    if parsed.unread_imports:
        raise _corefile.EditRefused(f"{zone} may be in {parsed.unread_imports[0]}, which it imports.")
    return stub_zones.append(text, stub_zones.block(zone, targets, parsed)) if targets else text


class ActionModule(RepairAction):
    documentation = DOCUMENTATION
    checks = ("corefile-invalid", "dns-upstream-dead", "dns-upstream-drift")

    @property
    def _zone(self) -> str:
        """Nothing for the root."""
        return str(self.arguments["zone"]).lower().removesuffix(".")

    def selected(self) -> Sequence[str]:
        return ("dns-zone-drift",) if self._zone else self.checks

    def variables(self) -> Values:
        allowed = list(self.selected()) * self.arguments["force"]
        if self._zone:
            return {"podnet_dns_zones": {self._zone: self.arguments["upstreams"]}, "podnet_allow": allowed}
        return {"podnet_upstream_dns": self.arguments["upstreams"], "podnet_allow": allowed}

    def wanted(self, diagnosis: Diagnosis, node: Node) -> list[Finding]:
        """The caller asked for these upstreams, so drift that cannot be mended is a failure."""
        if node.detected is None:
            raise Refused("This host is not a Kubernetes node. For a CoreDNS on the host itself, set path.")
        if self._zone:
            cluster = diagnosis.fleet.clusters[0]
            found = _zones.judge(cluster, prunes=False)
            if found is None:
                return []
            return [replace(found, check="dns-zone-drift", cluster=cluster.name, fix=pods.ask_before_outage(found.fix))]
        return [replace(finding, severity="error") for finding in diagnosis.findings]

    def _answering_targets(self, node: Node) -> list[str]:
        servers = [split_server(text) for text in self.arguments["upstreams"]]
        if None in servers:
            raise Refused("upstreams takes IP addresses, with or without a port.")
        if not dns_messages.available():
            raise Refused(dns_messages.MISSING)
        names = [self._zone] if self._zone else []
        probes = [
            aim.liveness(node, None, ProbeKind.HOST_RESOLVER, *server, names=names) for server in filter(None, servers)
        ]
        request = {"probes": [probe.to_record() for probe in probes]}
        for probe, tries in zip(probes, self.remote.call("probe", request)["tries"], strict=True):
            if not replace(probe, tries=tries).arrived:
                reason = f"{join_server(probe.address, probe.port)} does not answer this host, so nothing was changed."
                raise Refused(reason)
        return [join_server(probe.address, probe.port) for probe in probes]

    def _edit_on_host(self, path: str) -> Mapping[str, object]:
        self.open("remediate", {"podnet_probe": False}, files={"corefiles": [path]})
        _, node = self.examine()
        if node.snapshot.text(path) is None:
            raise Refused(f"{path} does not exist.")
        targets = self._answering_targets(node) if self.arguments["state"] == "present" else []
        edit = partial(_edit_zone, zone=self._zone) if self._zone else _edit
        wanted = [steps.edit_file(node.name, path, partial(edit, targets=targets))]
        wanted += [steps.restart(node.name, self.arguments["service"])] if self.arguments["service"] else []
        reason = Finding("error", "", (), "", Fix("automatic", ""), host=node.name, check="dns-upstream-drift")
        try:
            planned = merge(node, [(reason, step) for step in wanted])
        except _corefile.EditRefused as refusal:
            raise Refused(f"{path} was not changed: {refusal}") from None
        planned = planned if any(step["diff"] for step in planned) else []
        run = self.work.state.read()["run"]
        if planned and not self._task.check_mode:
            self.work.orders[node.name].write({"run": run, "wave": 0, "steps": planned})
            host_stages.apply(self.remote, self.work)
            error = self.work.outcomes[node.name].read().get("error")
            if error:
                host_stages.undo(self.remote, self.work)
            host_stages.release(self.remote, self.work)
            if error:
                raise Refused(f"{error} The change was undone.")
        return {
            "changed": bool(planned),
            "diff": diffs(planned),
            "steps": [step["summary"] for step in planned],
            "run": run,
        }

    def act(self) -> Mapping[str, object]:
        if self.arguments["state"] == "absent":
            if not self._zone:
                raise Refused("state: absent needs a zone other than the root.")
            self.arguments["upstreams"] = []
        elif not self.arguments["upstreams"]:
            raise Refused("upstreams needs at least one server, unless state is absent.")
        options.parse({"podnet_dns_zones": {self._zone: []} if self._zone else None}, CHECKS)
        return self._edit_on_host(self.arguments["path"]) if self.arguments["path"] else super().act()
