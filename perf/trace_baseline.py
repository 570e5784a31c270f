"""Fetches the rows of an nsys export's trace through SQLite's C library, and drops them."""

import sqlite3
import sys

database = sqlite3.connect(sys.argv[1])
for table in ("CUPTI_ACTIVITY_KIND_KERNEL", "CUPTI_ACTIVITY_KIND_RUNTIME", "NVTX_EVENTS"):
    for _ in database.execute(f"SELECT * FROM {table}"):
        pass
