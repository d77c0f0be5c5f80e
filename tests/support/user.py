"""Someone with a folder of snapshots, and no cluster."""

import json

import jsonschema
from ansible_collections.podnet.doctor.plugins.plugin_utils._report.screen import Screen
from ansible_collections.podnet.doctor.plugins.plugin_utils._run.fleet_stages import Context, run_stage
from ansible_collections.podnet.doctor.plugins.plugin_utils._run.variables import View
from ansible_collections.podnet.doctor.plugins.plugin_utils._run.workspace import Workspace

from tests import recordings
from tests.lab.doctor import SCHEMA, Run
from tests.packaging.install import CHECKOUT, run

HEALTHY, BROKEN = (str(recordings.FOLDER / name) for name in ("healthy", "broken"))


def _prefixed(variables):
    return {f"podnet_{name}": value for name, value in variables.items()}


class User:
    def __init__(self, folder):
        self.folder = folder
        self.reports = folder / "podnet-report"
        self.work = Workspace(folder / "work")
        self.screen = Screen()
        # The inventory: podnet_* variables by host, without their prefix, and groups.
        self.host_vars, self.groups = {}, {}
        self.warnings = []
        self.check_mode = False

    def read(self, name):
        return (self.reports / name).read_text(encoding="utf-8")

    @property
    def report(self):
        if not (self.reports / "report.json").exists():
            return None
        report = json.loads(self.read("report.json"))
        jsonschema.validate(report, SCHEMA)
        return report

    def save(self, snapshots, name="saved"):
        return recordings.save(snapshots, self.folder / name)

    def diagnose(self, environment=(), arguments=(), **variables):
        playbook = CHECKOUT / "playbooks/diagnose.yml"
        extra = json.dumps(_prefixed(variables), default=str)
        argv = ("ansible-playbook", playbook, *arguments, "-e", extra)
        done = run(*argv, folder=self.folder, check=False, **dict(environment))
        result = Run(done.returncode, done.stdout + done.stderr, self.report)
        assert "Traceback" not in result.output and "has a bug" not in result.text, result
        return result

    def stage(self, name, variables=(), **arguments):
        """One of the controller's stages, without Ansible around it."""
        shared = {"groups": {"all": list(self.host_vars), **self.groups}, **dict(variables)}

        def view_of(host):
            return View(_prefixed(self.host_vars.get(host, {})) | shared, lambda value: value)

        running = view_of(shared.get("ansible_play_batch", ["localhost"])[0])
        context = Context(self.work, self.screen, arguments, *running, self.check_mode, view_of, self.warnings.append)
        return run_stage(name, context)

    def diagnose_here(self, **variables):
        self.stage("diagnose", _prefixed({"report_dir": self.reports, **variables}))
        return self.report

    def collect(self, snapshots):
        """Stand in for the hosts."""
        for name, snapshot in snapshots.items():
            self.work.snapshots[name].write(snapshot)

    def begin(self, mode, snapshots, left_out=(), **variables):
        inventory = {
            "groups": {"all": [*snapshots, *left_out], **self.groups},
            "ansible_play_batch": list(snapshots),
            "ansible_limit": ",".join(snapshots) if left_out else None,
        }
        self.stage("begin", inventory | _prefixed({"report_dir": self.reports, **variables}), mode=mode)
        self.collect(snapshots)

    def audit(self, snapshots, left_out=(), **variables):
        self.begin("audit", snapshots, left_out, **variables)
        self.stage("report")
        return self.report
