"""tc, XDP, xfrm, ebtables or a pod's own firewall drops the cluster's traffic."""

from .._probes.culprit import Mechanism
from . import _culprits

CHECK = _culprits.check(Mechanism.FILTER, rank=284)
