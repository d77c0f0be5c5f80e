"""The docker_conflict module."""

from ...modules.docker_conflict import DOCUMENTATION
from .._run.records import Values
from .._run.standalone import RepairAction


class ActionModule(RepairAction):
    documentation = DOCUMENTATION
    checks = ("docker-conflict", "docker-present")

    def variables(self) -> Values:
        return {
            "podnet_docker": self.arguments["docker"],
            "podnet_pod_ranges": self.arguments["pod_ranges"],
            "podnet_allow": list(self.checks) * self.arguments["force"],
        }
