"""The kubelet_resolv_conf module."""

from ...module_utils._questions import Files
from ...modules.kubelet_resolv_conf import DOCUMENTATION
from .._analysis import resolvers
from .._core import Finding, Refused
from .._declared.resolver import point_at
from .._diagnosis import Diagnosis
from .._installers.base import Setting
from .._model import Node
from .._parse.lines import Line
from .._repairs import resolver
from .._run.records import Values
from .._run.standalone import RepairAction


class ActionModule(RepairAction):
    documentation = DOCUMENTATION
    exclusive = (("path", "nameservers"),)
    checks = ("kubelet-args-shadowed", "resolv-conf-loop", "resolv-conf-unusable", "kubelet-nameservers-drift")

    def variables(self) -> Values:
        return {
            "podnet_kubelet_nameservers": self.arguments["nameservers"],
            "podnet_prepare_for": self.arguments["installer"],
            "podnet_allow": list(self.checks) * self.arguments["force"],
        }

    def extra_files(self) -> Files:
        path = self.arguments["path"]
        if path and not resolver.is_plain_path(path):
            raise Refused(f"path: {path} must be absolute, and hold no spaces or quotes.")
        return {"resolvers": [path] if path else []}

    def wanted(self, diagnosis: Diagnosis, node: Node) -> list[Finding]:
        path = self.arguments["path"]
        if not path:
            return diagnosis.findings
        cluster = diagnosis.fleet.cluster_of.get(node.name, diagnosis.fleet.bare)
        if flaw := resolvers.flaw_of(Setting(path, Line(path, 0, "")), node, cluster):
            raise Refused(f"path: {path} {flaw.problem}, so kubelet was not pointed at it.")
        if node.detected:
            stale = [pod for pod, _ in resolvers.bad_copies(cluster).get(node.name, ())]
            fix = resolver.use_file(node, cluster, path, None, stale)
        else:
            fix = point_at(node, cluster, path)
        if fix is resolver.NOTHING_TO_DO:
            return []
        what, owner = "does not give pods the resolver file that was asked for.", cluster.name or None
        return [Finding("error", what, (), "", fix, host=node.name, check="resolv-conf-unusable", cluster=owner)]
