"""Runs NVSonar's command line with its server on loopback, for which it has no flag."""

import functools
import importlib


def main() -> None:
    server = vars(importlib.import_module("nvsonar.exporter.server"))
    server["start_http_server"] = functools.partial(server["start_http_server"], addr="127.0.0.1")
    importlib.import_module("nvsonar.cli").app()


if __name__ == "__main__":
    main()
