#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: look
short_description: Internal to the roles; reads or probes a node
description:
  - Takes a snapshot of a node, with secrets masked, or sends probes from the network namespaces of its pods.
  - Its arguments and results may change in any release. Use the roles or the repair modules instead.
author: The podnet.doctor maintainers
version_added: 0.1.0
options:
  job:
    description: What to do.
    type: str
    choices: [collect, probe, witness, locate]
    required: true
  sources:
    description: The collection's node code by module name, as JSON, compressed with zlib, in Base64.
    type: str
    required: true
  request:
    description: What to do, as JSON.
    type: str
    required: true
"""

EXAMPLES = r"""
- name: Use a role instead
  ansible.builtin.import_role:
    name: podnet.doctor.audit
"""

RETURN = r"""
response:
  description: The answer, as JSON.
  type: str
  returned: success
"""

# This is what Ansible calls a JSONARGS module, and it brings its own code. The usual kind compiles Ansible's
# module library on the node at every run, which takes longer than reading the node does.

import sys

# Python looks in the current directory first when it reads a program from a pipe, and this one runs as root.
while "" in sys.path:
    sys.path.remove("")

import binascii
import gc
import json
import os
import zlib
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType

ARGUMENTS = r"""<<INCLUDE_ANSIBLE_MODULE_JSON_ARGS>>"""


class SourceImporter:
    def __init__(self, sources: dict[str, str]) -> None:
        self.sources = sources

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        if name not in self.sources:
            return None
        is_package = any(other.startswith(name + ".") for other in self.sources)
        return ModuleSpec(name, self, is_package=is_package)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        """Python's default will do."""

    def exec_module(self, module: ModuleType) -> None:
        exec(compile(self.sources[module.__name__], module.__name__, "exec"), vars(module))


def main() -> None:
    if tuple(sys.version_info) < (3, 8):
        sys.exit("podnet.doctor requires a minimum of Python 3.8.")
    # Collecting garbage, now or at the exit, would take a tenth of this short life.
    gc.disable()
    arguments = json.loads(ARGUMENTS)
    sys.meta_path.insert(0, SourceImporter(json.loads(zlib.decompress(binascii.a2b_base64(arguments["sources"])))))
    response = import_module("podnet._looks." + arguments["job"]).answer(json.loads(arguments["request"]))
    print(json.dumps({"changed": False, "response": json.dumps(response, separators=(",", ":"))}), flush=True)
    os._exit(0)


if __name__ == "__main__":
    main()
