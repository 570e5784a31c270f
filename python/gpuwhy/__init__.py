"""Says where a script's GPU time went, and what to change.

with gpuwhy.monitor():
    for batch in loader:
        train(batch)
        gpuwhy.step(samples=len(batch))
    with gpuwhy.phase("eval"):
        evaluate()
"""

from . import session
from ._api import Monitor, monitor, phase, print_summary, start, step, stop
from ._results import GPUSummary, PhaseSummary, PhaseVerdict, SessionResult, StepSummary

__version__ = "0.1.0"
__all__ = [
    "GPUSummary",
    "Monitor",
    "PhaseSummary",
    "PhaseVerdict",
    "SessionResult",
    "StepSummary",
    "monitor",
    "phase",
    "print_summary",
    "session",
    "start",
    "step",
    "stop",
]
