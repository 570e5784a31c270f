"""The one session of this process."""

import atexit
import operator
import os
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from ._results import SessionResult, read_result
from ._session import Session

# The CLI's least: hardware counters need their samples more than 100 ms apart.
_SHORTEST_INTERVAL = 0.125
_LONGEST_NAME = 200

_lock = threading.Lock()
_session: Session | None = None


def start(interval: float = 0.5, gpus: Iterable[int] | None = None) -> None:
    """Starts to sample the GPUs with these indexes, or all, every `interval` seconds.

    Raises RuntimeError if a session is running, the driver fails, or there is no such GPU.
    """
    global _session
    if not 0 < interval < 1e6:
        raise ValueError(f"interval must be a positive number of seconds, not {interval!r}")
    indexes = ",".join(str(operator.index(index)) for index in (() if gpus is None else gpus))
    with _lock:
        if _session:
            raise RuntimeError("a gpuwhy session is already running; call stop() first")
        _session = Session([f"--interval={max(interval, _SHORTEST_INTERVAL):f}s", f"--gpu={indexes}"])


def stop() -> SessionResult:
    """Ends the session and returns its result. Raises RuntimeError if none is running, or its sampler died."""
    global _session
    with _lock:
        session, _session = _session, None
    if not session:
        raise RuntimeError("no gpuwhy session is running; call start() first")
    return read_result(session.finish())


@contextmanager
def monitor(interval: float = 0.5, gpus: Iterable[int] | None = None) -> Iterator[None]:
    """Watches a block and prints the summary on leaving it, after an exception too."""
    start(interval, gpus)
    session = _session
    try:
        yield
    finally:
        if session is _session:  # not in a forked child, nor after a stop() in the block
            try:
                print_summary(stop())
            except RuntimeError as error:
                print(f"gpuwhy: no summary: {error}", file=sys.stderr)


@contextmanager
def phase(name: str) -> Iterator[None]:
    """Names a block, or decorates a function, to give it a verdict of its own. With no session it does nothing."""
    session, name = _session, str(name)[:_LONGEST_NAME]
    if session:
        session.send({"enter": name})
    try:
        yield
    finally:
        if session:
            session.send({"leave": name})


def print_summary(result: SessionResult) -> None:
    """Prints what `gpuwhy run` would."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    print(result.text.encode(encoding, "replace").decode(encoding), end="")


def _forget_in_child() -> None:
    global _lock, _session
    if _session:
        _session.abandon()
    _lock, _session = threading.Lock(), None


@atexit.register
def _end_at_exit() -> None:
    if _session:
        _session.abandon()  # the sampler ends with its input


os.register_at_fork(after_in_child=_forget_in_child)
