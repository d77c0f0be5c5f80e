"""The vocabulary that every layer above shares. The kinds of symptom are in `symptoms`."""

from .errors import LeftOut, Refused, Unavailable
from .findings import SEVERITIES, Effect, Evidence, Finding, Fix, FixKind, NotChecked, Severity, cite, manual
from .grouping import grouped
from .kinds import NeedKind, Outcome, ProbeKind
from .needs import NEED_OF, Failure, Need
from .options import Options, join_server, split_server
from .probe import CLOSED_PORT, Probe
from .steps import Phase, Step
from .words import count, label_list, some
