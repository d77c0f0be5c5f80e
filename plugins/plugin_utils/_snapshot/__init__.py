"""A host's stored snapshot: its types, which the collector shares, reading the file, and asking for its parts."""

from ...module_utils._format import FORMAT, DockerFacts, Pod, Process, Record
from .snapshot import Snapshot
from .stored import SNAPSHOT_LIMIT, Absence, read_record
