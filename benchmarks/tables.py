"""`backtest` and `feed` from end to end: rate and peak memory, at one size and at ten times it.

    python -m benchmarks.tables

Each figure is of a whole process, start-up included. `feed` needs a broker: TEST_KAFKA's, or one
that is started as for the tests. The peer is pandas, only reading the same file whole.
"""

import os
import secrets
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from confluent_kafka.admin import AdminClient

from benchmarks.common import print_table
from tests.services.kafka import broker

COMMAND = (sys.executable, "-m", "tskstream_worker")
# Rows, numeric columns and columns of categories; about 8 MB each as CSV.
SHAPES = {
    "10 numbers": (100_000, 10, 0),
    "5 numbers, 5 categories": (130_000, 5, 5),
    "500 numbers": (2_200, 500, 0),
    "100 numbers, 100 categories": (7_000, 100, 100),
}
CASES = [*((shape, "csv") for shape in SHAPES), *(("10 numbers", f) for f in ("json", "parquet"))]
PANDAS = {"csv": "read_csv(path)", "json": "read_json(path, lines=True)"}


def write_table(path: Path, rows: int, numbers: int, categories: int) -> None:
    columns = [f"round(hash(i, {j}) % 1000003 / 1e4 - 50, 3) AS x{j}" for j in range(numbers)]
    columns += [f"'kind' || hash(i, -1 - {j}) % 4 AS c{j}" for j in range(categories)]
    label = "CASE WHEN x0 + x1 > 0 THEN 'up' ELSE 'down' END AS label"
    query = f"SELECT *, {label} FROM (SELECT {', '.join(columns)} FROM range({rows}) t(i))"
    # In a process of its own, since a child's peak memory starts from its parent's.
    script = "import duckdb, sys; duckdb.execute(sys.argv[1], [sys.argv[2]])"
    subprocess.run(
        [sys.executable, "-c", script, f"COPY ({query}) TO ?", path],
        check=True,
        capture_output=True,
    )


def measure(rows: int, *command: object) -> str:
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{command} failed")
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return f"{rows / (usage.ru_utime + usage.ru_stime):,.0f} ({megabytes:,.0f} MB)"


def results(folder: Path, kafka: str) -> Iterator[list[str]]:
    admin = AdminClient({"bootstrap.servers": kafka})
    for shape, form in CASES:
        for times in (1, 10):
            path, rows, name = (
                folder / f"table.{form}",
                SHAPES[shape][0] * times,
                secrets.token_hex(6),
            )
            write_table(path, rows, *SHAPES[shape][1:])
            target = f"--set=name={name}", f"--set=bootstrap_servers={kafka}"
            peer = f"import pandas, sys; path = sys.argv[1]; pandas.{PANDAS.get(form)}"
            yield [
                f"{shape}, {form}",
                f"{rows:,} ({path.stat().st_size / 1e6:,.0f} MB)",
                measure(rows, *COMMAND, "backtest", path, "--json"),
                measure(rows, *COMMAND, "feed", path, *target),
                measure(rows, sys.executable, "-c", peer, path) if form in PANDAS else "",
            ]
            for deleted in admin.delete_topics([f"{name}.events", f"{name}.labelled"]).values():
                deleted.result()


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, broker(Path(scratch)) as kafka:
        write_table(small := Path(scratch, "small.csv"), 5000, 3, 1)
        measure(1, *COMMAND, "backtest", small, "--json")  # so that no figure includes compiling
        print("Rows a CPU-second, and peak memory\n")
        header = ("table", "rows", "backtest", "feed", "pandas, only reading")
        print_table(header, results(Path(scratch), kafka))


if __name__ == "__main__":
    main()
