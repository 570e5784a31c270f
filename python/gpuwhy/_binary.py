"""Finds the gpuwhy program."""

import os
import sys
from pathlib import Path


def path() -> str:
    return os.environ.get("GPUWHY_BINARY") or str(Path(__file__).parent / "bin" / "gpuwhy")


def become() -> None:
    os.execv(path(), ["gpuwhy", *sys.argv[1:]])
