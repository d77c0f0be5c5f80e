"""A node's kubelet: its settings, and the Node object that it keeps."""

from collections.abc import Mapping

from ...module_utils._objects import ApiNode
from .._core import Unavailable
from .._installers.base import CONFIG_KEYS, Installer, Setting, as_text
from .._parse.lines import Line


class Kubelet:
    def __init__(self, installer: Installer | None, api_node: ApiNode | None) -> None:
        self._installer = installer
        # The cluster fills these two in, from whichever node could ask the API.
        self.api_node = api_node
        self.reported_settings: dict[str, object] = {}
        self._running: dict[str, Setting | None] = {}

    @property
    def installer(self) -> Installer:
        if self._installer is None:
            raise Unavailable("This host is not a Kubernetes node.")
        return self._installer

    @property
    def is_left_out(self) -> bool:
        """A k0s controller has no kubelet and no pods, and a k3s or RKE2 server can do without."""
        try:
            return self.api_node is None and self.installer.lacks_kubelet()
        except Unavailable:
            return False

    @property
    def is_ready(self) -> bool:
        return bool(self.api_node and self.api_node.get("ready"))

    @property
    def info(self) -> Mapping[str, str]:
        return self.api_node.get("info", {}) if self.api_node else {}

    @property
    def annotations(self) -> Mapping[str, str]:
        return self.api_node.get("annotations", {}) if self.api_node else {}

    @property
    def pod_ranges(self) -> list[str]:
        return self.api_node.get("pod_ranges", []) if self.api_node else []

    def addresses(self, kind: str) -> list[str]:
        listed = self.api_node.get("addresses", []) if self.api_node else []
        return [entry["address"] for entry in listed if entry["type"] == kind]

    def running(self, flag: str) -> Setting | None:
        """A setting of the kubelet that runs now."""
        if flag not in self._running:
            self._running[flag] = self._work_out_running(flag)
        return self._running[flag]

    def _work_out_running(self, flag: str) -> Setting | None:
        setting = self.installer.running(flag)
        if setting or CONFIG_KEYS[flag] not in self.reported_settings:
            return setting
        value, upcoming = as_text(self.reported_settings[CONFIG_KEYS[flag]]), self.installer.next_start(flag)
        reported = Line("kubelet's /configz", 0, f"{CONFIG_KEYS[flag]}: {value}")
        if upcoming.value == value:
            return upcoming
        return Setting(value, reported, value.endswith("/agent/etc/resolv.conf"))

    def value(self, flag: str) -> str:
        """The best that is known of a setting, or nothing."""
        try:
            return (self.running(flag) or self.installer.next_start(flag)).value
        except Unavailable:
            return ""
