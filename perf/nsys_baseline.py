"""Times SQLite's C library on an nsys export, and prints the seconds as JSON."""

import json
import sqlite3
import sys
import time
from collections.abc import Callable
from contextlib import closing


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def main() -> None:
    with closing(sqlite3.connect(sys.argv[1])) as database:
        series = database.execute(
            "SELECT typeId, metricId FROM TARGET_INFO_GPU_METRICS"
            " WHERE metricName LIKE '%SMs Active%' OR metricName LIKE '%GR Active%'"
        ).fetchall()
        # The nsys exporter's way: one query for each GPU and metric.
        mean = "SELECT avg(value) FROM GPU_METRICS WHERE typeId = ? AND metricId = ?"
        queries = seconds(lambda: [database.execute(mean, ids).fetchone() for ids in series])
        scan = seconds(lambda: database.execute("SELECT sum(value) FROM GPU_METRICS").fetchone())
    print(json.dumps({"queries": queries, "scan": scan}))


if __name__ == "__main__":
    main()
