"""The kinds of step that a node can apply. Journals name these, so a name never changes its meaning."""

from __future__ import annotations

from typing import Callable

from .._orders import Args
from . import commands, config_maps, files, kernel, leases, nodes, packages, pods, units
from .base import Change

KINDS: dict[str, Callable[[Args], Change | None]] = {
    "edit_file": files.edit,
    "restore_file": files.restore,
    "sysctl": kernel.sysctl,
    "forget_flows": kernel.forget_flows,
    "command": commands.command,
    "alternative": commands.alternative,
    "nft_rule": commands.nft_rule,
    "delete_nft_rule": commands.delete_nft_rule,
    "free_leases": leases.free,
    "restore_leases": leases.restore,
    "restart": units.restart,
    "reboot": units.reboot,
    "keep_packages": packages.keep,
    "remove_package": packages.remove,
    "install_package": packages.install,
    "edit_config_map": config_maps.edit_config_map,
    "restore_config_map": config_maps.restore_config_map,
    "replace_pods": pods.replace_pods,
    "settle_pods": pods.settle_pods,
    "drain": nodes.drain,
    "uncordon": nodes.uncordon,
}
