"""The link address of a next hop cannot be found, or is pinned to a wrong one."""

from .._probes.culprit import Mechanism
from . import _culprits

CHECK = _culprits.check(Mechanism.NEIGHBOUR, rank=286)
