#!/usr/bin/env python3
"""The real nsys, with the part that needs a GPU played from files.

Link this as `nsys` in a folder that also holds:
  real             a link to the real nsys
  counters.sqlite  a synthetic export, whose GPU tables go into every export
  refusal          optional: what `profile` prints before it fails
Each call's arguments are appended to `calls` there, as a line of JSON.
"""

import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

GPU_TABLES = ("TARGET_INFO_GPU", "TARGET_INFO_GPU_METRICS", "GPU_METRICS")


def add_counters(export: str, counters: Path) -> None:
    with closing(sqlite3.connect(export, isolation_level=None)) as database:
        database.execute("ATTACH ? AS gpu", (str(counters),))
        for table in GPU_TABLES:
            database.execute(f"CREATE TABLE {table} AS SELECT * FROM gpu.{table}")


def main() -> int:
    folder, args = Path(sys.argv[0]).parent, sys.argv[1:]
    real = str((folder / "real").resolve())
    os.environ.pop("LD_LIBRARY_PATH", None)  # the simulated driver has only what gpuwhy calls
    if "--help" in args:
        os.execv(real, [real, *args])
    with (folder / "calls").open("a") as calls:
        print(json.dumps(args), file=calls)
    if args[0] == "export":
        status = subprocess.call([real, *args])
        if status == 0:
            add_counters(args[args.index("-o") + 1], folder / "counters.sqlite")
        return status
    if (folder / "refusal").exists():
        print((folder / "refusal").read_text(), file=sys.stderr)
        return 1
    # Every flag still reaches nsys, which checks it.
    args[1] = args[1].split("=")[0] + "=none"
    os.execv(real, [real, *args])


if __name__ == "__main__":
    sys.exit(main())
