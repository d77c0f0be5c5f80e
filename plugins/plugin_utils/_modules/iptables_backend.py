"""The iptables_backend module."""

from ...modules.iptables_backend import DOCUMENTATION
from .._run.records import Values
from .._run.standalone import RepairAction


class ActionModule(RepairAction):
    documentation = DOCUMENTATION
    checks = ("iptables-backend-split", "forward-drop")

    def variables(self) -> Values:
        allowed = list(self.checks) * self.arguments["force"]
        return {"podnet_iptables_backend": self.arguments["backend"], "podnet_allow": allowed}
