import json
import re
import socket
import stat
import subprocess
import urllib.request

import pytest
from ansible_collections.podnet.doctor.plugins.plugin_utils._core import Refused
from ansible_collections.podnet.doctor.plugins.plugin_utils._report import document, metrics
from ansible_collections.podnet.doctor.plugins.plugin_utils._run import examine

from tests import recordings
from tests.lab.waiting import wait_until
from tests.packaging.install import CHECKOUT
from tests.support import prometheus
from tests.support.user import BROKEN

HOSTILE = 'n2"} 1\npodnet_status{status="healthy"} 1 \\'
ESCAPED = r'host="n2\"} 1\npodnet_status{status=\"healthy\"} 1 \\"'


def samples(text):
    pairs = [line.rsplit(" ", 1) for line in text.splitlines() if not line.startswith("#")]
    assert len(dict(pairs)) == len(pairs)
    return {series: float(value) for series, value in pairs}


def status(path):
    return re.findall(r'^podnet_status\{status="(.*)"\} 1$', path.read_text(), re.M)


def hostile():
    snapshots = recordings.load("broken")
    snapshots["n2"]["host"] = HOSTILE
    return metrics.render(recordings.report(snapshots))


@pytest.fixture
def tools():
    return prometheus.programs() or pytest.skip("promtool and node_exporter come from apt")


def test_a_broken_cluster():
    found = samples(metrics.render(recordings.report("broken")))
    assert found['podnet_status{status="broken"}'] == 1 and found['podnet_status{status="healthy"}'] == 0
    assert found["podnet_run_timestamp_seconds"] == 1896084900
    assert found['podnet_need_state{host="n1",kind="cluster-dns",state="failed"}'] == 1
    assert found['podnet_findings{check="docker-conflict",cluster="c1",host="n2",severity="error",waived="false"}'] == 1
    assert found['podnet_probe_loss_ratio{host="n2",kind="peer-tcp"}'] == 1
    assert 'podnet_probe_latency_seconds{host="n2",kind="peer-tcp"}' not in found
    assert 0 < found['podnet_probe_latency_seconds{host="n1",kind="api-service"}'] < 1


def test_a_nodes_text_stays_in_its_label():
    found = samples(hostile())
    assert found[f"podnet_host_audited{{{ESCAPED}}}"] == 1 and found['podnet_status{status="healthy"}'] == 0


def test_the_file_is_for_all_to_read_and_no_snapshot_carries_its_path(user, tmp_path):
    path = tmp_path / "podnet.prom"
    user.audit(recordings.load("healthy"), metrics_file=str(path))
    assert status(path) == ["healthy"] and path.read_text() == user.read("metrics.prom")
    assert stat.S_IMODE(path.stat().st_mode) == 0o644
    assert "podnet.prom" not in user.read("snapshots/n1.json")
    user.diagnose_here(snapshots=BROKEN, metrics_file=str(path))
    assert status(path) == ["broken"]


@pytest.mark.parametrize("mistake", [{"fail_on": "sometimes"}, {"dokcer": "keep"}])
def test_a_refused_run_says_so_and_pushes_out_no_earlier_run(user, tmp_path, mistake):
    path = tmp_path / "podnet.prom"
    good = user.audit(recordings.load("healthy"), metrics_file=str(path))
    for _ in range(2):
        with pytest.raises(Refused) as refusal:
            user.audit(recordings.load("healthy"), metrics_file=str(path), **mistake)
    assert status(path) == status(user.reports / "metrics.prom") == ["refused"] == [user.report["status"]]
    assert user.report["not_checked"][0]["reason"] == str(refusal.value)
    assert [run.name for run in (user.reports / "runs").iterdir()] == [good["run"]]


def test_a_run_that_fails_says_so(user, tmp_path, monkeypatch):
    monkeypatch.setattr(examine, "load_diagnosis", lambda work: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        user.audit(recordings.load("healthy"), metrics_file=str(tmp_path / "podnet.prom"))
    assert status(tmp_path / "podnet.prom") == ["failed"]


@pytest.mark.parametrize(("name", "message"), [(".", "is not a file"), ("gone/podnet.prom", "is not a folder")])
def test_a_place_that_cannot_take_the_file_is_refused_at_the_start(user, tmp_path, name, message):
    with pytest.raises(Refused, match=f"podnet_metrics_file: .* {message}"):
        user.begin("audit", recordings.load("healthy"), metrics_file=str(tmp_path / name))


@pytest.mark.full
def test_promtool_accepts_the_metrics(tools):
    for text in (hostile(), metrics.render(document.unfinished(recordings.RUN, Refused()))):
        subprocess.run([tools / "promtool", "check", "metrics"], input=text, text=True, check=True)


@pytest.mark.full
def test_the_alerts_fire_on_real_metrics_and_only_then(tools, tmp_path):
    def case(report, minutes, *firing):
        # promtool's clock starts in 1970.
        text = metrics.render({**report, "run": "19700101T000000Z-0000"}) if report else ""
        series = [{"series": name, "values": f"{value}+0x100"} for name, value in samples(text).items()]
        expected = [{"labels": f'{{alertname="{name}"}}', "value": firing.count(name)} for name in set(firing)]
        query = 'count by (alertname) (ALERTS{alertstate="firing"})'
        asked = {"expr": query, "eval_time": f"{minutes}m", "exp_samples": expected}
        return {"interval": "1m", "input_series": series, "promql_expr_test": [asked]}

    healthy, broken, lossy = map(recordings.report, ("healthy", "healthy", "healthy"))
    broken |= {key: recordings.report("broken")[key] for key in ("status", "findings")}
    lossy["probes"][0].update(sent=100, lost=20)
    cases = [
        case(healthy, 30),
        case(healthy, 90, "PodnetNotRunning"),
        case(None, 30, "PodnetNotRunning"),
        case(broken, 1, "PodnetBroken"),
        case(broken, 30, "PodnetBroken", *["PodnetFinding"] * 3),
        case(lossy, 30, "PodnetProbeLoss"),
        case(document.unfinished(recordings.RUN, Refused()), 30, "PodnetNoVerdict"),
    ]
    suite = {"rule_files": [str(CHECKOUT / "examples/metrics/alerts.yml")], "tests": cases}
    (tmp_path / "tests.yml").write_text(json.dumps(suite))
    subprocess.run([tools / "promtool", "test", "rules", tmp_path / "tests.yml"], check=True)


@pytest.mark.full
def test_node_exporter_serves_the_file(tools, tmp_path):
    (tmp_path / "podnet.prom").write_text(hostile())
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    only_ours = ["--collector.disable-defaults", "--collector.textfile", f"--collector.textfile.directory={tmp_path}"]

    def scrape():
        try:
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            return direct.open(f"http://{address}/metrics").read().decode()
        except OSError:
            return ""

    argv = [tools / "prometheus-node-exporter", f"--web.listen-address={address}", *only_ours]
    with subprocess.Popen(argv) as server:
        try:
            wait_until(scrape, "node_exporter to answer", 30)
            served = samples(scrape())
        finally:
            server.terminate()
    assert served["node_textfile_scrape_error"] == 0
    assert served[f"podnet_host_audited{{{ESCAPED}}}"] == served['podnet_status{status="broken"}'] == 1
