"""The shipped rules, dashboard and example, against the real Prometheus."""

import json
import re
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import pytest

ROOT = Path(__file__).parents[2]
RULES = ROOT / "deploy" / "prometheus-alerts.yml"
CASES = Path(__file__).with_name("alert_cases.yml")
DASHBOARD = json.loads((ROOT / "deploy" / "grafana-dashboard.json").read_text())
QUERIES = [(panel["title"], t["expr"]) for panel in DASHBOARD["panels"] for t in panel["targets"]]


def needs(program):
    reason = f"{program} is not on PATH; Debian's package is prometheus"
    return pytest.mark.skipif(shutil.which(program) is None, reason=reason)


@needs("promtool")
@pytest.mark.parametrize("arguments", [("check", "rules", RULES), ("test", "rules", CASES)])
def test_promtool_passes_the_rules(arguments):
    done = subprocess.run(["promtool", *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_every_alert_has_a_case():
    alerts = set(re.findall(r"alert: (\w+)", RULES.read_text()))
    assert alerts == set(re.findall(r"alertname: (\w+)", CASES.read_text()))


def test_every_panel_is_described_and_follows_the_variables():
    names = [variable["name"] for variable in DASHBOARD["templating"]["list"]]
    assert names == ["datasource", "agent", "prompt_version"]
    for panel in DASHBOARD["panels"]:
        assert panel["description"] and panel["fieldConfig"]["defaults"]["unit"]
        assert panel["datasource"]["uid"] == "${datasource}"
    for _, query in QUERIES:
        filters = query.count('{agent_role=~"$agent", prompt_version=~"$prompt_version"')
        assert filters == query.count("gaitwatch_")


@contextmanager
def running(*command, **streams):
    with subprocess.Popen(command, text=True, **streams) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.fixture
def prometheus(tmp_path):
    """Asks a Prometheus that scrapes the example, once it has a few samples."""
    example = sys.executable, ROOT / "examples" / "metrics_agent.py", "--port", "0"
    with running(*example, stdout=subprocess.PIPE) as agent:
        target = re.search(r"127\.0\.0\.1:\d+", agent.stdout.readline())[0]
        job = {"job_name": "example", "static_configs": [{"targets": [target]}]}
        config = {"global": {"scrape_interval": "500ms"}, "scrape_configs": [job]}
        (tmp_path / "prometheus.yml").write_text(json.dumps(config))
        with socket.create_server(("127.0.0.1", 0)) as free:
            address = f"127.0.0.1:{free.getsockname()[1]}"

        def ask(query):
            url = f"http://{address}/api/v1/query?{urlencode({'query': query})}"
            with build_opener(ProxyHandler({})).open(url, timeout=10) as response:
                return json.load(response)["data"]["result"]

        with running(
            "prometheus",
            f"--config.file={tmp_path / 'prometheus.yml'}",
            f"--storage.tsdb.path={tmp_path / 'data'}",
            f"--web.listen-address={address}",
        ) as server:
            for _ in range(600):
                assert server.poll() is None, "Prometheus has stopped"
                with suppress(OSError):
                    if ask(
                        'increase(gaitwatch_task_iterations_count{task_name="answer"}[1m]) > 20'
                    ):
                        break
                time.sleep(0.1)
            else:
                pytest.fail("Prometheus never scraped the example")
            yield ask


@needs("prometheus")
def test_a_real_scrape_of_the_example_fills_the_dashboard_and_feeds_the_rules(prometheus):
    for title, query in QUERIES:
        for name, value in {"agent": ".*", "prompt_version": "7", "__rate_interval": "1m"}.items():
            query = query.replace(f"${name}", value)
        assert any(float(series["value"][1]) >= 0 for series in prometheus(query)), title

    # The rules' own cases use made-up series, so they cannot tell a misspelt name.
    for name in set(re.findall(r"(?<!:)gaitwatch_\w+", RULES.read_text())):
        assert prometheus(name), name
    for bucket in re.findall(r'gaitwatch_\w+\{le="[^"]+"\}', RULES.read_text()):
        assert prometheus(bucket), bucket

    never_run = prometheus(
        "gaitwatch_llm_tool_selection_total unless on (tool_name) gaitwatch_tool_executions_total"
    )
    assert [series["metric"]["tool_name"] for series in never_run] == ["send_email"]
