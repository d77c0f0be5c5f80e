"""Packets leave one node and never reach the other."""

from .._probes.culprit import Mechanism
from . import _culprits

CHECK = _culprits.check(Mechanism.WIRE, rank=900)
