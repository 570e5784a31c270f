"""Prints the seconds that json.load takes on a trace, which is where every Python tool for traces starts."""

import json
import os
import sys
import time


def main() -> None:
    start = time.perf_counter()
    with open(sys.argv[1], encoding="utf-8") as file:
        trace = json.load(file)
    print(time.perf_counter() - start, len(trace["traceEvents"]), flush=True)
    os._exit(0)  # freeing the objects is no part of loading them


if __name__ == "__main__":
    main()
