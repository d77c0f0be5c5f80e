"""Read, check and edit CoreDNS's Corefile, and read its log. Nothing here does I/O."""

from ...module_utils._dns_log import log_kind, telling_lines
from .checker import problems
from .edits import EditRefused, migrate, set_forward
from .forward import Forward, Target, forwards
from .model import Corefile, Directive, Problem, Server, cluster_zones
from .parser import parse
from .versions import Version, is_stock_image, version_of_image
