"""The kernel_setting module."""

from ...modules.kernel_setting import DOCUMENTATION
from .._run.records import Values
from .._run.standalone import RepairAction


class ActionModule(RepairAction):
    documentation = DOCUMENTATION
    checks = ("ip-forward-off", "bridge-netfilter-off")

    def variables(self) -> Values:
        if not self.arguments["name"]:
            return {"podnet_skip": list(self.checks)}
        chosen = [name + "-off" for name in self.arguments["name"]]
        return {"podnet_only": chosen, "podnet_allow": chosen * self.arguments["force"]}
