"""The alert rules, under promtool."""

import re
import shutil
import subprocess

import pytest
import yaml

from docs import metrics_table
from docs.metrics_table import RULES
from tests.services.programs import Unavailable
from tskstream_worker.monitoring.catalogue import CATALOGUE

STILL, RISING = "0x30", "0+600x30"  # a sample a minute
HEALTHY = {
    "up{}": "1x30",
    "tskstream_ready{}": "1x10 0 1x19",
    'tskstream_lag{topic="events"}': "2000x30",
    'tskstream_messages_total{topic="events"}': RISING,
    'tskstream_dead_letters_total{reason="bad_json"}': "0+1x30",
    'tskstream_alerts_total{kind="data",status="firing"}': "3x30",
    'tskstream_alerts_total{kind="data",status="resolved"}': RISING,
    'tskstream_alerts_total{kind="performance",status="firing"}': STILL,
    "tskstream_checkpoint_age_seconds{}": "60x30",
    "tskstream_model_staleness_seconds{}": "1x30",
    'tskstream_joins_total{outcome="joined"}': RISING,
    'tskstream_joins_total{outcome="evicted"}': STILL,
    "tskstream_aborted_transactions_total{}": "0x20 2x9",
    'tskstream_positive_label_known{pod="a"}': "0x30",  # with models by key, one is enough
    'tskstream_positive_label_known{pod="b"}': "0x5 1x24",
}
TROUBLES = [
    (None, {}),
    ("Down", {"up{}": "0x30"}),
    ("Down", {"up{}": "1x5 stale"}),
    ("NotReady", {"tskstream_ready{}": "1x10 0x19"}),
    ("Behind", {'tskstream_lag{topic="events"}': "5000x30"}),
    ("Behind", {'tskstream_messages_total{topic="events"}': "stale"}),
    ("DataDrift", {'tskstream_alerts_total{kind="data",status="firing"}': "0x25 1x4"}),
    ("PerformanceDrift", {'tskstream_alerts_total{kind="performance",status="firing"}': RISING}),
    ("DeadLetters", {'tskstream_dead_letters_total{reason="bad_json"}': "0+60x30"}),
    ("CheckpointOld", {"tskstream_checkpoint_age_seconds{}": "0+60x30"}),
    ("ModelStale", {"tskstream_model_staleness_seconds{}": "45x30"}),
    ("JoinFull", {'tskstream_joins_total{outcome="evicted"}': RISING}),
    ("PositiveLabelUnknown", {'tskstream_positive_label_known{pod="b"}': "0x30"}),
    ("CommitsFailing", {"tskstream_aborted_transactions_total{}": "0+2x30"}),
]


@pytest.fixture
def promtool():
    if not shutil.which("promtool"):
        raise Unavailable("needs promtool on PATH: Debian has it in `prometheus`")

    def run(*arguments):
        result = subprocess.run(["promtool", *arguments], capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr

    return run


def scenario(alert, changes):
    series = [
        {"series": name.replace("{", '{job="tskstream",'), "values": values}
        for name, values in (HEALTHY | changes).items()
    ]
    firing = [{"labels": f'{{alertname="Tskstream{alert}"}}', "value": 1}] if alert else []
    query = 'count by (alertname) (ALERTS{alertstate="firing"})'
    check = {"expr": query, "eval_time": "30m", "exp_samples": firing}
    return {
        "name": str(alert),
        "interval": "1m",
        "input_series": series,
        "promql_expr_test": [check],
    }


def test_each_rule_fires_on_its_own_trouble_and_on_no_other(promtool, tmp_path):
    assert set(re.findall(r"alert: Tskstream(\w+)", RULES.read_text())) == dict(TROUBLES[1:]).keys()
    suite = {"rule_files": [str(RULES)], "tests": [scenario(*each) for each in TROUBLES]}
    (tmp_path / "suite.yaml").write_text(yaml.safe_dump(suite))
    promtool("check", "rules", RULES)
    promtool("test", "rules", tmp_path / "suite.yaml")


def test_the_rules_read_only_metrics_that_exist():
    assert set(re.findall(r"tskstream_(\w+?)(?:_total)?\{", RULES.read_text())) <= CATALOGUE.keys()


def test_the_page_of_metrics_is_current():
    assert metrics_table.PAGE.read_text() == metrics_table.page(), "run `make docs`"
