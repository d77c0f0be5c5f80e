"""A route or a routing rule takes the cluster's traffic to the wrong link, or discards it."""

from .._probes.culprit import Mechanism
from . import _culprits

CHECK = _culprits.check(Mechanism.ROUTE, rank=265)
