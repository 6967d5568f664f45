"""`tskstream demo`."""

import json
import os
import pty
import signal
import subprocess
import sys

import pytest

from tests.deployment import COMMAND
from tests.schemas import assert_valid
from tests.tools.tables import backtest, orders, saved


def demo(*arguments):
    command = [*COMMAND, "demo", *map(str, arguments)]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert ended.returncode == 0, ended.stderr
    return ended.stdout


def test_accuracy_falls_and_recovers_and_an_alert_names_the_cause():
    result = json.loads(demo("--json"))
    assert result["predictions"] == 20_000 and result["accuracy"] > 0.9
    assert_valid("drift", result["alerts"])
    alerts = {(alert["kind"], alert["status"]): alert for alert in result["alerts"]}
    assert len(alerts) == len(result["alerts"]) == 4
    assert 10_000 < alerts["performance", "firing"]["events_seen"] < 10_200
    assert alerts["data", "firing"]["features"][0]["name"] == "distance_km"


def test_a_table_larger_than_the_mock_broker_holds_gets_the_backtests_accuracy(tmp_path):
    frame = orders(41_000, flip_at=20_000).astype(object)
    frame.loc[100, "amount"] = "abc"  # rejected by the table
    frame.loc[200, "amount"] = None  # and by the worker
    frame.loc[300:399, "label"] = None
    required = "--set=features.required=amount"
    expected, _ = backtest(saved(frame[:40_000], tmp_path), required)
    elsewhere = f"--set=checkpoint_url={(tmp_path / 'store').as_uri()}"
    result = json.loads(
        demo(saved(frame, tmp_path), "--events=40000", "--json", required, elsewhere)
    )
    assert (result["predictions"], result["rejected"]) == (39_998, 2)
    assert result["accuracy"] == pytest.approx(expected["accuracy"], abs=1e-9)
    assert not (tmp_path / "store").exists()


def test_a_terminal_gets_a_live_view_and_ctrl_c_leaves_nothing_behind(tmp_path):
    ours, theirs = pty.openpty()
    env = os.environ | {"TMPDIR": str(tmp_path), "TERM": "xterm"}
    command, shown = [*COMMAND, "demo", "--rate=100"], b""
    with subprocess.Popen(command, stdout=theirs, stderr=subprocess.PIPE, env=env) as process:
        os.close(theirs)
        try:
            while shown.count(b"throughput") < 2:
                shown += os.read(ours, 65_536)
            process.send_signal(signal.SIGINT)
            shown += rest_of(ours)
            assert process.wait(60) == 130 and b"Traceback" not in process.stderr.read()
        finally:
            process.kill()
            os.close(ours)
    assert b"\x1b[?25h" in shown, "the cursor is given back"
    assert list(tmp_path.iterdir()) == []


def rest_of(terminal):
    rest = b""
    try:
        while chunk := os.read(terminal, 65_536):
            rest += chunk
    except OSError:  # how Linux says that the other end has closed
        pass
    return rest


def test_the_worker_needs_nothing_that_tables_and_charts_do():
    script = (
        "import sys, tskstream_worker.cli, tskstream_worker.runtime.worker; print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"duckdb", "matplotlib", "tskstream_worker.tools.tables"} & set(loaded)
