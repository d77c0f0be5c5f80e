import pytest
from ansible_collections.podnet.doctor.plugins.plugin_utils._report import markdown

from tests import recordings


@pytest.mark.parametrize(("added", "is_cut"), [(20, False), (1000, True)])
def test_a_long_diff_says_where_the_rest_is(added, is_cut):
    report = recordings.report("broken", only="resolv-conf-loop")
    diff = {"name": "/etc/example", "before": "", "after": "x\n" * added}
    report["findings"][0]["fix"]["changes"] = [{"host": "n1", "summary": "edit", "permanent": False, "diff": diff}]
    ending = "@@ more in report.json\n" if is_cut else ""
    assert "```diff\n" + "+x\n" * 20 + ending + "```" in markdown.render(report)
