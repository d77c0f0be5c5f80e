"""The units, environment files and configuration that decide how kubelet starts.

The node only follows references to learn which files to send. The controller decides which value wins.
"""

from __future__ import annotations

import fnmatch
import glob
import os
import re
from functools import partial
from typing import Iterator

from .._format import Places, Process
from .._mask import (
    flags_of,
    keep_matches,
    mask_escaped_unit,
    mask_json,
    mask_resolv,
    mask_resolved,
    mask_unit,
    mask_yaml,
)
from .reader import Reader

UNIT_DIRS = (
    "/etc/systemd/system",
    "/run/systemd/system",
    "/usr/local/lib/systemd/system",
    "/lib/systemd/system",
    "/usr/lib/systemd/system",
)
RESOLVER_FILES = (
    "/run/systemd/resolve/resolv.conf",
    "/etc/resolv.conf",
    "/run/NetworkManager/no-stub-resolv.conf",
    "/run/dnsmasq/resolv.conf",
    "/etc/podnet/resolv.conf",
)
# By falling priority.
RESOLVED_CONFIGS = tuple(root + "/systemd/resolved.conf" for root in ("/etc", "/run", "/usr/local/lib", "/usr/lib"))
# Each link's settings: those given to resolved itself, and those from systemd-networkd.
RESOLVED_LINKS = ("/run/systemd/resolve/netif/*", "/run/systemd/netif/links/*")
DNSMASQ_CONFIGS = ("/etc/dnsmasq.conf", "/etc/dnsmasq.d/*")
UNBOUND_CONFIGS = ("/etc/unbound/*.conf", "/etc/unbound/*/*.conf")
UNBOUND_TLS = r'^[ \t]*(forward-)?(tls|ssl)-upstream:[ \t]*"?yes"?'
_DNSMASQ_LINE = r"\s*server=(/[^\s#]*/)?([0-9a-fA-F]*[.:][0-9a-fA-F.:]+(#\d+)?(?![^\s@%]))?"
# The lines that repairs write. An administrator may have added others.
_OWN_UNIT_LINE = (
    r"# Written by podnet\.doctor\.|\[\w+\]|(Description|After|Before|Wants|PartOf|Type|RemainAfterExit|WantedBy)=.*|"
    r"Exec\w+=.*( podnet-doctor | route replace )[^#]*"
)
MICROK8S_DATA = "/var/snap/microk8s/current"
MICROK8S_CNI = MICROK8S_DATA + "/args/cni-network"
MICROK8S_UNIT = "snap.microk8s.daemon-kubelite"
K0S_KUBELET_CONFIG = "/run/k0s/kubelet/config.yaml"
_K0S_DATA = "/var/lib/k0s"
# kubelet walks the subfolders of --config-dir too.
DROP_IN_PATTERNS = ("/*.conf", "/*/*.conf", "/*/*/*.conf")
# Where kubeadm's packages look for KUBELET_EXTRA_ARGS, on Debian and on the Red Hat family.
KUBELET_DEFAULTS = ("/etc/default/kubelet", "/etc/sysconfig/kubelet")
_UNITS = ("kubelet", "k3s*", "rke2-*", "k0s*", MICROK8S_UNIT, "docker", "containerd", "crio", "podnet-*")
_RANCHER_DATA = ("/var/lib/rancher/k3s", "/var/lib/rancher/rke2")


def paths_after(name: str, text: str) -> list[str]:
    """Absolute paths that follow a flag, key or variable, in any of the ways that these are written."""
    # YAML may put the value on the next line, or after a ">-".
    between = r"[ \t]*[=:]\s*(?:[>|]-?\s+)?|[\s\\]+"
    pattern = rf"(?<![\w-])-{{0,2}}(?:{name})\+?[\"']?(?:{between})\\?[\"']?-?(/[^\s\"',\]}}\\]*)"
    return list(dict.fromkeys(re.findall(pattern, text)))


def expand_snap(text: str) -> str:
    """The variables that MicroK8s's files of flags use."""
    text = re.sub(r"\$(\{SNAP_DATA\}|SNAP_DATA\b)", MICROK8S_DATA, text)
    return re.sub(r"\$(\{SNAP_COMMON\}|SNAP_COMMON\b)", "/var/snap/microk8s/common", text)


def cni_folders(data_dirs: list[str]) -> list[str]:
    return ["/etc/cni/net.d", MICROK8S_CNI, *(folder + "/agent/etc/cni/net.d" for folder in data_dirs)]


def drop_in_folders(unit: str) -> list[str]:
    """By falling priority. k3s-agent also takes the drop-ins of k3s-.service, and every service those of service.d."""
    names = [unit, *(unit[: dash.end()] for dash in reversed(list(re.finditer("-(?=.)", unit))))]
    own = [f"{folder}/{name}.service.d" for folder in UNIT_DIRS for name in names]
    return own + [f"{folder}/service.d" for folder in UNIT_DIRS]


def _read_unit(reader: Reader, unit: str, running: list[str]) -> Iterator[str]:
    """`running` names the unit's processes, which a script may have started."""
    main = reader.glob(*(f"{folder}/{glob.escape(unit)}.service" for folder in UNIT_DIRS))
    paths = [*main, *reader.glob(*(glob.escape(folder) + "/*.conf" for folder in drop_in_folders(unit)))]
    if unit.startswith("podnet-"):
        # Shared drop-ins are left for the units whose settings they may change.
        reader.record_all(list(map(glob.escape, main)), partial(keep_matches, allowed=_OWN_UNIT_LINE))
        return
    commands = re.findall(r"^\s*ExecStart\s*=(.*)", "\n".join(map(reader.peek, paths)), re.M)
    programs = re.findall(r"""[^\s"']*/[^\s"']+""", " ".join(commands))
    mask = partial(
        mask_escaped_unit if unit.startswith("k0s") else mask_unit, flags=flags_of(unit, *running, *programs)
    )
    for path in paths:
        text = reader.record(path, mask)
        for reference in paths_after("EnvironmentFile", text):
            pattern = reference.replace("%N", unit).replace("%p", unit).replace("%n", unit + ".service")
            yield reader.record_all([pattern], mask) if "*" in pattern else reader.record(pattern, mask)
        yield text


def _read_units(reader: Reader, kubelets: list[Process]) -> str:
    listed = map(os.path.basename, reader.glob(*(folder + "/*.service*" for folder in UNIT_DIRS)))
    present = [name.rpartition(".service")[0] for name in listed if name.endswith((".service", ".service.d"))]
    # A file that two units share is masked for the first, so kubelet's comes first.
    names = (*(glob.escape(process["unit"]) for process in kubelets), *_UNITS)
    units = dict.fromkeys(unit for name in names for unit in fnmatch.filter(present, name))
    return "\n".join(
        text for unit in units for text in _read_unit(reader, unit, [p["name"] for p in kubelets if p["unit"] == unit])
    )


def _read_stub_resolvers(reader: Reader) -> None:
    """What the resolvers that run on the host itself forward to, and whether they encrypt it."""
    reader.record_all([*RESOLVED_CONFIGS, *(path + ".d/*.conf" for path in RESOLVED_CONFIGS)], mask_resolved)
    for path in reader.glob(*RESOLVED_LINKS):
        if re.search(r"^DNS_?OVER_?TLS=\w", reader.peek(path), re.M):
            reader.record(path, mask_resolved)
    reader.record_all(DNSMASQ_CONFIGS, partial(keep_matches, allowed=_DNSMASQ_LINE))
    for path in reader.glob(*UNBOUND_CONFIGS):
        if re.search(UNBOUND_TLS, reader.peek(path), re.M):
            reader.record(path, partial(keep_matches, allowed=UNBOUND_TLS))


def collect(reader: Reader, processes: list[Process]) -> Places:
    """Record the files, and return the places that other collectors need."""
    hosted = [process for process in processes if not process["pod"]]
    kubelets = [p for p in hosted if p["name"].startswith(("kubelet", "k3s", "rke2")) and p["unit"]]
    text = _read_units(reader, kubelets) + "\n"
    if not kubelets:
        text += reader.record_all(KUBELET_DEFAULTS, partial(mask_unit, flags=flags_of("kubelet"))) + "\n"
    text += "\n".join(" ".join(process["args"]) for process in hosted) + "\n"
    text += expand_snap(reader.record_all([MICROK8S_DATA + "/args/kubelet"], mask_unit))
    reader.record_all([MICROK8S_DATA + "/args/kube-proxy", MICROK8S_DATA + "/args/kube-apiserver"], mask_unit)
    text += "\n" + reader.record_all([K0S_KUBELET_CONFIG], mask_yaml)

    configs = paths_after(r"config|c|(?:K3S|RKE2)_CONFIG_FILE", text)
    for path in (*configs, "/etc/rancher/k3s/config.yaml", "/etc/rancher/rke2/config.yaml"):
        text += "\n" + reader.record(path, mask_yaml)
        text += "\n" + reader.record_all([glob.escape(path) + ".d/*"], mask_yaml)
    moved = (folder.rstrip("/") for folder in paths_after(r"data-dir|d|(?:K3S|RKE2)_DATA_DIR", text))
    data_dirs = [folder for folder in dict.fromkeys((*moved, *_RANCHER_DATA)) if folder and reader.exists(folder)]
    for path in paths_after("config", text):
        text += "\n" + reader.record(path, mask_yaml)
    named_folders = (folder.rstrip("/") for folder in paths_after("config[-_]dir", text))
    for folder in (*named_folders, *(d + "/agent/etc/kubelet.conf.d" for d in data_dirs)):
        text += "\n" + reader.record_all([glob.escape(folder) + end for end in DROP_IN_PATTERNS], mask_yaml)
    text += "\n" + reader.record("/var/lib/kubelet/instance-config.yaml", mask_yaml)

    named = paths_after(r"resolv[-_]conf|resolvConf|(?:K3S|RKE2)_RESOLV_CONF", text)
    for path in (*RESOLVER_FILES, *named, *(folder + "/agent/etc/resolv.conf" for folder in data_dirs)):
        reader.record(path, mask_resolv)
    _read_stub_resolvers(reader)
    cni_dirs = cni_folders(data_dirs)
    reader.record_all([f"{d}/*.{end}" for d in cni_dirs for end in ("conf", "conflist", "json")], mask_json)
    reader.record("/run/flannel/subnet.env", lambda content: keep_matches(content, r"FLANNEL_\w+=[\w.:/,]*"))

    admin = ["/etc/kubernetes/admin.conf", "/etc/rancher/k3s/k3s.yaml", "/etc/rancher/rke2/rke2.yaml"]
    admin += [folder + "/pki/admin.conf" for folder in (*data_dirs, _K0S_DATA)]
    # A MicroK8s worker keeps the file from before it joined, which the cluster does not accept.
    if not reader.exists(MICROK8S_DATA + "/var/lock/clustered.lock"):
        admin.append(MICROK8S_DATA + "/credentials/client.config")
    own = [
        *(path for p in hosted if p["name"] == "kubelet" for path in paths_after("kubeconfig", " ".join(p["args"]))),
        *(folder + "/agent/kubelet.kubeconfig" for folder in data_dirs),
        "/etc/kubernetes/kubelet.conf",
        MICROK8S_DATA + "/credentials/kubelet.config",
        _K0S_DATA + "/kubelet.conf",
    ]
    return {
        "data_dirs": data_dirs,
        "admin_kubeconfigs": [path for path in dict.fromkeys(admin) if reader.exists(path)],
        "node_kubeconfigs": [path for path in dict.fromkeys(own) if reader.exists(path)],
        "kubelet_roots": [*paths_after("root-dir", text), "/var/lib/kubelet"],
        "skipped_manifests": reader.glob(*(glob.escape(d) + "/server/manifests/*.skip" for d in data_dirs)),
        "enabled_units": sorted(
            {
                os.path.basename(path)
                for path in reader.glob("/etc/systemd/system/*.wants/*", "/etc/systemd/system/*.requires/*")
            }
        ),
    }
