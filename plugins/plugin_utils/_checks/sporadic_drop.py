"""A rule that the tracer cannot decide sits where the witness lost the packet."""

from .._probes.culprit import Mechanism
from . import _culprits

CHECK = _culprits.check(Mechanism.CHANCE, rank=288)
