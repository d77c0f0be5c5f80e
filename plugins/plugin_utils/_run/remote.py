"""Run our modules on a host, from inside an action."""

import json
import re
import shlex
import subprocess
from typing import Any

from ansible import constants
from ansible.errors import AnsibleConnectionFailure, AnsibleError

from . import failures, node_code
from .host_failure import HostFailure

# Without these, a connection that a repair has cut would hang for as long as TCP allows.
_KEEPALIVE = "-o ServerAliveInterval=5 -o ServerAliveCountMax=4"
_SSH_FAILED = 255
_PIPELINING = ("ansible_pipelining", "ansible_ssh_pipelining")
_SSH_OPTIONS = ("ssh_args", "ssh_common_args", "ssh_extra_args")


class Remote:
    def __init__(self, action: Any, variables: dict[str, Any]) -> None:
        self._action = action
        self._connection = action._connection
        self.variables = variables
        self.host = str(variables["inventory_hostname"])
        # The discovered interpreter, which Ansible should remember for later tasks.
        self.facts: dict[str, object] = {}
        self._is_ssh = self._connection.transport == "ssh"
        self._is_prepared = False
        # The arguments with which we reach the bastion, and those to show to a person.
        self._bastion: list[str] = []
        self._bastion_target: list[str] = []

    def _prepare(self) -> None:
        if self._is_prepared:
            return
        self._is_prepared = True
        if (
            "ansible_python_interpreter" not in self.variables
            and constants.config.get_config_value("INTERPRETER_PYTHON") == "auto"
        ):
            self.variables = {**self.variables, "ansible_python_interpreter": "auto_silent"}
        if self.variables.get("audit_prefers_pipelining") and not self.variables.get("ansible_pipelining"):
            self._prefer_pipelining()
        if self._is_ssh:
            common = (self._connection.get_option("ssh_common_args"), _KEEPALIVE, self._bastion_proxy())
            self._connection.set_option("ssh_common_args", " ".join(filter(None, common)))

    def _prefer_pipelining(self) -> None:
        """Ansible fills these variables in from its own default, so only `hostvars` tells whether a person set one."""
        given = self.variables["hostvars"][self.host]
        if not any(name in given for name in _PIPELINING):
            self._connection.set_option("pipelining", True)

    def hint(self, name: str, variables: Any = None) -> str:
        """An inventory variable, or nothing if it needs something that only the installer's own roles define."""
        try:
            value = self._action._templar.template((self.variables if variables is None else variables).get(name))
        except Exception:
            return ""
        return str(value) if isinstance(value, str | int) else ""

    def _bastion_proxy(self) -> str:
        """Kubespray reaches nodes through a host named bastion, by a role default that is not in the inventory."""
        if "bastion" not in self.variables["groups"]["all"] or self.host == "bastion":
            return ""
        configured = shlex.split(" ".join(self._connection.get_option(name) or "" for name in _SSH_OPTIONS))
        # ssh itself knows best whether its arguments or its configuration already name a proxy.
        argv = [self._connection.get_option("ssh_executable"), "-G", *configured, self._ssh_target()[-1]]
        effective = subprocess.run(argv, capture_output=True, text=True, check=False)
        if re.search(r"^proxy(command|jump) ", effective.stdout, re.M):
            return ""
        bastion = self.variables["hostvars"]["bastion"]

        def setting(name: str) -> str:
            return self.hint(f"ansible_{name}", bastion) or self.hint(f"ansible_ssh_{name}", bastion)

        given = {
            "-p": setting("port"),
            "-l": setting("user") or self._connection.get_option("remote_user"),
            "-i": setting("private_key_file") or self._connection.get_option("private_key_file"),
        }
        options = [word for flag, value in given.items() if value for word in (flag, str(value))]
        # ssh_args may name the known hosts. A shared connection would outlive the proxy that opened it.
        shared = f"-o ControlPath=none {self._connection.get_option('ssh_args') or ''} {setting('ssh_common_args')}"
        login, address = given["-l"], setting("host") or "bastion"
        self._bastion = [*options, *shlex.split(shared), "--", address]
        self._bastion_target = [
            *(["-p", given["-p"]] if given["-p"] else []),
            f"{login}@{address}" if login else address,
        ]
        return "-o " + shlex.quote("ProxyCommand=ssh -W '[%h]:%p' " + shlex.join(self._bastion).replace("%", "%%"))

    def _bastion_failure(self) -> dict[str, str] | None:
        """ssh does not pass on why its proxy failed."""
        argv = ["ssh", "-o", "BatchMode=yes", "-o", "ConnectTimeout=10", *self._bastion, "true"]
        trial = subprocess.run(argv, capture_output=True, text=True, stdin=subprocess.DEVNULL, check=False)
        if trial.returncode != _SSH_FAILED:
            return None
        absence = failures.describe(trial.stderr, True, self._bastion_target)
        return dict(absence, reason=f"It is behind the bastion. {absence['reason']}")

    def _ssh_target(self) -> list[str]:
        if not self._is_ssh:
            return [self.host]
        user, port, host = (self._connection.get_option(name) for name in ("remote_user", "port", "host"))
        return [*(["-p", str(port)] if port not in (None, 22) else []), f"{user}@{host}" if user else str(host)]

    def call(self, job: str, request: Any) -> Any:
        self._prepare()
        module, arguments = node_code.invocation(job, request)
        try:
            result = self._action._execute_module(
                module_name="podnet.doctor." + module, module_args=arguments, task_vars=self.variables
            )
        except AnsibleError as error:
            result = {"msg": str(error), "unreachable": isinstance(error, AnsibleConnectionFailure)}
        if "response" in result:
            self.facts.update(result.get("ansible_facts", {}))
            return json.loads(result["response"])
        text = "\n".join(str(result.get(key) or "") for key in ("module_stdout", "msg", "module_stderr"))
        unreachable = bool(result.get("unreachable"))
        blocked = self._bastion_failure() if unreachable and self._bastion else None
        become = self._connection.become
        has_password = bool(become and become.get_option("become_pass"))
        raise HostFailure(blocked or failures.describe(text, unreachable, self._ssh_target(), has_password))

    def reconnect(self) -> None:
        """Make the next call open a new connection."""
        self._prepare()
        try:
            self._connection.reset()
        except AnsibleError:
            self._connection.close()

    def drop_privilege(self) -> bool:
        """On this machine only: one that is not a node can be advised without root."""
        if self._connection.transport != "local" or self._connection.become is None:
            return False
        self._connection.become = None
        return True

    def finish(self) -> None:
        self._action._remove_tmp_path(self._connection._shell.tmpdir)

    def say(self, text: str) -> None:
        self._action._display.display(text)
