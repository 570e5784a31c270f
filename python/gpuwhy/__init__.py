"""Says where a script's GPU time went, and what to change.

with gpuwhy.monitor():
    train()
    with gpuwhy.phase("eval"):
        evaluate()
"""

from . import session
from ._api import monitor, phase, print_summary, start, stop
from ._results import GPUSummary, PhaseSummary, PhaseVerdict, SessionResult

__version__ = "0.1.0"
__all__ = [
    "GPUSummary",
    "PhaseSummary",
    "PhaseVerdict",
    "SessionResult",
    "monitor",
    "phase",
    "print_summary",
    "session",
    "start",
    "stop",
]
