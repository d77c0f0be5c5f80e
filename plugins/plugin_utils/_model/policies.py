"""Which pods a policy selects: one of Kubernetes, Calico or Cilium."""

import re
from collections.abc import Sequence

from ...module_utils._objects import ClusterView, Policy, Requirement, Selector
from .. import _cnis
from .._cnis.base import Labels
from .._parse import calico_selector

# Labels that a plugin gives a pod, and that a snapshot does not hold.
_UNKNOWN_LABELS = re.compile(_cnis.any_of(profile.hidden_labels for profile in _cnis.PROFILES))


def matches(selector: Selector, labels: Labels) -> bool:
    def holds(rule: Requirement) -> bool:
        present = rule["key"] in labels if "Exist" in rule["operator"] else labels.get(rule["key"]) in rule["values"]
        return present != ("Not" in rule["operator"])

    exact = (selector.get("matchLabels") or {}).items() <= labels.items()
    return exact and all(map(holds, selector.get("matchExpressions") or ()))


def selecting(policies: Sequence[Policy], direction: str, namespace: str, labels: Labels | None) -> list[Policy]:
    """`direction` is Ingress or Egress. A pod whose labels are unknown may be selected by any policy near it."""
    return [
        policy
        for policy in policies
        if policy["namespace"] == namespace
        and direction in policy["spec"].get("policyTypes", ("Ingress",))
        and (labels is None or matches(policy["spec"].get("podSelector") or {}, labels))
    ]


def allows_dns(policy: Policy) -> bool:
    return any(
        not rule.get("ports")
        or any(port.get("port") in (None, 53, "dns") or "endPort" in port for port in rule["ports"])
        for rule in policy["spec"].get("egress") or ()
    )


def _may_match(selector: Selector | str | None, labels: Labels) -> bool:
    if _UNKNOWN_LABELS.search(str(selector)):
        return True
    if not isinstance(selector, str):
        return matches(selector or {}, labels)
    try:
        return calico_selector.matches(selector, labels)
    except ValueError:
        return True


def _as_seen_by(kind: str, labels: Labels, namespace: str, of_namespace: Labels) -> Labels:
    owners = (profile for profile in _cnis.PROFILES if profile.policy_kinds and kind.startswith(profile.policy_kinds))
    return next(owners, _cnis.Profile()).policy_labels(labels, namespace, of_namespace)


def others_selecting(api: ClusterView, direction: str, namespace: str, labels: Labels | None) -> list[Policy]:
    """Calico's, Cilium's and the administrator's. Where it cannot be told, a policy is taken to select the pod."""
    of_namespace = {**api.get("namespaces", {}).get(namespace, {}), "projectcalico.org/name": namespace}
    return [
        policy
        for policy in api.get("other_policies", ())
        if policy["namespace"] in ("", namespace)
        and direction in policy["directions"]
        and _may_match(policy["namespaces"], of_namespace)
        and (labels is None or _may_match(policy["pods"], _as_seen_by(policy["kind"], labels, namespace, of_namespace)))
    ]


def near(api: ClusterView, namespace: str) -> list[Policy]:
    """Those that may select a pod of which only the namespace is known."""
    return [
        *selecting(api.get("policies", ()), "Ingress", namespace, None),
        *others_selecting(api, "Ingress", namespace, None),
    ]


def title(policy: Policy) -> str:
    return f"{policy.get('kind', 'NetworkPolicy')} {'/'.join(filter(None, (policy['namespace'], policy['name'])))}"
