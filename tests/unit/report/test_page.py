"""report.html in Chromium. The `view` fixture fails a test whose page logs an error or makes a request."""

import pytest
from ansible_collections.podnet.doctor.plugins.plugin_utils._report import page as report_page

from tests import recordings
from tests.recordings.multiply import multiply
from tests.support.sharing import Bundle
from tests.support.user import BROKEN, HEALTHY

LEAST_CONTRAST = """() => {
  const channels = (colour) => colour.match(/[\\d.]+/g).map(Number);
  const linear = (value) => (value <= 10 ? value / 3294.6 : ((value / 255 + 0.055) / 1.055) ** 2.4);
  const light = ([r, g, b]) => 0.2126 * linear(r) + 0.7152 * linear(g) + 0.0722 * linear(b) + 0.05;
  const behind = (element) => {
    const colour = channels(getComputedStyle(element).backgroundColor);
    return colour[3] === 0 ? behind(element.parentElement) : colour;
  };
  return Math.min(...[...document.querySelectorAll("main *")].filter((e) => e.innerText?.trim()).map((element) => {
    const ratio = light(channels(getComputedStyle(element).color)) / light(behind(element));
    return Math.max(ratio, 1 / ratio);
  }));
}"""


def texts(page, selector):
    return [" ".join(text.split()) for text in page.locator(f"{selector}:visible").all_inner_texts()]


def checks_shown(page):
    return [text.split()[0] for text in texts(page, "#findings .cause > summary h3")]


def scrolls_sideways(page):
    return page.evaluate("document.documentElement.scrollWidth > innerWidth")


@pytest.fixture(scope="module")
def broken():
    return report_page.render(recordings.report("broken"))


def test_a_healthy_cluster(view):
    page = view(report_page.render(recordings.report("healthy")))
    assert texts(page, "h1") == ["Healthy"]
    assert page.locator(".matrix .cell.ok").count() > 15
    assert page.locator(".matrix .failed, .matrix .partial, .cause").count() == 0
    page.fill("#search", "n2")
    assert texts(page, ".matrix tbody th") == ["n2"]


def test_a_broken_cluster_opens_with_its_causes_and_a_dropped_path(view, broken):
    page = view(broken)
    assert texts(page, "h1") == ["Broken"]
    assert "n2 runs Docker" in texts(page, ".leading li")[0]
    assert texts(page, ".path .stop") == ["Dropped: nft filter FORWARD: policy DROP"]
    page.get_by_label("n1 to Cluster DNS Service").click()
    assert "the reply comes from the pod's address" in texts(page, ".path")[0]
    assert texts(page, "#now-cause-3 .diff .added") == [
        "+KUBELET_EXTRA_ARGS=--resolv-conf=/run/systemd/resolve/resolv.conf"
    ]
    page.click("#now-cause-2 .about summary")
    assert page.locator(".about").count() == 3 and page.locator("a[href^=file]").count() == 0
    assert page.locator("#now-cause-2 .about code").first.is_visible() and "`" not in page.inner_text("main")
    assert {"nft", "/etc/resolv.conf"} <= set(texts(page, "#hosts td"))


def test_the_filters(view, broken):
    page = view(broken)
    page.uncheck(".filters [value=error]")
    assert (checks_shown(page), texts(page, "#matches")) == (["resolv-conf-loop"], ["1 of 3 causes"])
    page.check(".filters [value=error]")
    page.fill("#search", "DOCKER")
    assert (checks_shown(page), texts(page, ".matrix tbody th")) == (["docker-conflict"], ["n1", "n2", "n3"])
    page.fill("#search", "n1")
    assert (checks_shown(page), texts(page, ".matrix tbody th")) == (["bridge-netfilter-off"], ["n1"])
    page.click(".leading li:first-child a")
    assert len(checks_shown(page)) == 3


@pytest.mark.parametrize(("scheme", "width"), [("light", 1200), ("dark", 375)])
def test_it_is_legible_and_needs_no_colour_vision(view, user, scheme, width):
    user.diagnose_here(snapshots=BROKEN, baseline=HEALTHY)
    page = view(user.read("report.html"), color_scheme=scheme, viewport={"width": width, "height": 800})
    assert page.evaluate(LEAST_CONTRAST) >= 4.5
    assert not scrolls_sideways(page)
    shapes = [icon.get_attribute("href") for icon in page.locator(".legend use").all()]
    assert len({page.inner_html(shape) for shape in shapes}) == len(shapes) == 5


def test_it_can_be_read_without_scripts(view, broken):
    page = view(broken, java_script_enabled=False)
    assert len(checks_shown(page)) == 3 and not page.is_visible("#search")
    page.get_by_label("n2 to Cluster DNS Service").click()
    assert texts(page, ".path .stop") == ["Dropped: nft filter FORWARD: policy DROP"]


@pytest.mark.parametrize("size", [40, pytest.param(500, marks=pytest.mark.full)])
def test_a_large_fleet(view, size):
    html = report_page.render(recordings.report(multiply("broken", size)))
    assert len(html) < 300_000
    page, merged = view(html), f"n3 and {size - 3} more"
    assert texts(page, ".matrix tbody th") == ["n2", "n1", merged]
    assert len(checks_shown(page)) == 3 and page.locator(".tiles .tile").count() == size
    assert page.evaluate("document.documentElement.scrollHeight") < 4000 and not scrolls_sideways(page)
    page.fill("#search", "n1")
    assert checks_shown(page) == ["bridge-netfilter-off"]
    page.fill("#search", "n37")
    assert (checks_shown(page), texts(page, ".matrix tbody th")) == (["resolv-conf-loop"], [merged])
    assert page.locator(".tiles .tile:visible").count() == 1


def test_a_repair_shows_before_and_after(view, user):
    user.begin("remediate", recordings.load("broken"))
    user.stage("plan")
    outcomes = {repair["finding"]: "applied" for repair in user.work.plan.read()["repairs"]}
    user.work.progress.write(user.work.progress.read() | {"outcomes": outcomes, "changed": True})
    user.collect(recordings.load("healthy"))
    user.stage("report")
    assert (user.report["before"]["status"], user.report["status"]) == ("broken", "healthy")
    page = view(user.read("report.html"))
    before, after = page.locator(".matrix").all()
    assert before.locator(".failed").count() > 5 and after.locator(".failed").count() == 0
    assert texts(page, "#repairs .badge") == ["applied"] * 3
    page.locator(".path:visible").get_by_text("Cause 1").click()
    assert "policy DROP" in texts(page, "#before-cause-1 .evidence")[0]


def test_a_shared_report(view, tmp_path):
    page = view((Bundle(BROKEN, tmp_path).path / "report.html").read_text())
    assert "host2 runs Docker" in texts(page, ".leading li")[0] and "stand-ins" in texts(page, "footer")[0]
    assert "cluster-dns on host1" in page.inner_text("#needs")


def test_a_trace(view, user):
    given = {"from": "default/client", "to": "web.default:80", "snapshots": BROKEN, "report_dir": user.reports}
    user.stage("begin_trace", {f"podnet_{name}": str(value) for name, value in given.items()}, mode="trace")
    user.stage("report_trace")
    page = view(user.read("report.html"), viewport={"width": 375, "height": 800})
    assert "web.default:80" in page.inner_text("main") and "policy DROP" in page.inner_text("main")
    assert page.evaluate(LEAST_CONTRAST) >= 4.5 and not scrolls_sideways(page)
