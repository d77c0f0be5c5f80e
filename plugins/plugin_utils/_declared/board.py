"""A bare host's kernel has the modules of the usual pod networks."""

from dataclasses import replace

from .._core import Evidence, Finding
from .._model import Cluster, Node
from .._repairs import kernel_package

# Every installer's default pod network tunnels through VXLAN, and containerd unpacks images onto overlayfs.
_MODULES = ("br_netfilter", "vxlan", "overlay")


def module_package(host: Node, bare: Cluster) -> Finding | None:
    lacking = [name for name in _MODULES if host.kernel.module(name) == "absent"]
    if not lacking:
        return None
    fix = kernel_package.install(host, lacking[0])
    what = f"cannot load the kernel module {' or '.join(lacking)}, which a node needs."
    evidence = [Evidence(f"/lib/modules/{host.system['kernel']}", f"has no {name}") for name in lacking]
    # Nothing runs on it yet that a newer kernel could upset.
    fix = replace(fix, kind="automatic") if fix.steps else fix
    return Finding("warning", what, evidence, f"modprobe -n -v {lacking[0]}", fix)
