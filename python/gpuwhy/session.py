"""The module from which NVSonar's users import the result classes."""

from ._api import monitor, print_summary, start, stop
from ._results import GPUSummary, SessionResult

__all__ = ["GPUSummary", "SessionResult", "monitor", "print_summary", "start", "stop"]
