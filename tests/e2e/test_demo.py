import re

from tests.harness.deployment import PALATE, START_SECONDS, WorkerProcess, environment, eventually


class Demo(WorkerProcess):
    @property
    def url(self):
        def announced():
            assert self.process.poll() is None, self.log
            return re.search(r"Dashboard at (\S+)", self.log)

        return eventually(announced, START_SECONDS)[1]


def test_serve_leaves_a_dashboard_running_with_an_experiment_in_progress(tmp_path):
    demo = Demo([*PALATE, "demo", "--serve"], environment(), tmp_path)

    def impressions():
        return sum(row["impressions"] for row in demo.request("/v1/reports")[1]["rows"])

    try:
        assert demo.request("/")[0] == 200
        eventually(lambda: impressions() > 3000)  # the past's, and then live ones
        report = demo.request("/v1/reports?by=day")[1]
    finally:
        status = demo.stop()
    assert (status, demo.has_crashed) == (0, False)
    assert len({row["day"] for row in report["rows"]}) >= 14
    [experiment] = report["experiments"]
    assert [variant["variant"] for variant in experiment["variants"]] == ["popular", "palate"]
    assert experiment["variants"][1]["lift"]
