"""The one session of this process."""

import atexit
import operator
import os
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from . import _steps
from ._results import SessionResult, read_result
from ._session import Session

# The CLI's least: hardware counters need their samples more than 100 ms apart.
_SHORTEST_INTERVAL = 0.125
_LONGEST_NAME = 200

_lock = threading.Lock()
_session: Session | None = None
# Steps go to a `gpuwhy run` around the script, and to the script's own session.
_step_files = _files_of_run = _steps.of_run()


def start(
    interval: float = 0.5, gpus: Iterable[int] | None = None, record: str | os.PathLike[str] | None = None
) -> None:
    """Starts to sample the GPUs with these indexes, or the script's own, every `interval` seconds.

    `record` names a file for a recording, which `gpuwhy compare` and `gpuwhy report` read.
    Raises RuntimeError if a session is running, the driver fails, there is no such GPU, or the file cannot be written.
    """
    global _session, _step_files
    if not 0 < interval < 1e6:
        raise ValueError(f"interval must be a positive number of seconds, not {interval!r}")
    arguments = [
        f"--interval={max(interval, _SHORTEST_INTERVAL):f}s",
        "--jobs-gpus" if gpus is None else "--gpu=" + ",".join(str(operator.index(index)) for index in gpus),
        "--record=" + ("" if record is None else os.fspath(record)),
    ]
    with _lock:
        if _session:
            raise RuntimeError("a gpuwhy session is already running; call stop() first")
        _session = Session(arguments)
        if _session.steps_folder:
            _step_files = (*_files_of_run, _steps.StepFile(_session.steps_folder))


def stop() -> SessionResult:
    """Ends the session and returns its result. Raises RuntimeError if none is running, or its sampler died."""
    return _stop("failed" if sys.exc_info()[1] else "finished")  # as in the `finally` of a script that fails


def _stop(end: str) -> SessionResult:
    global _session, _step_files
    with _lock:
        session, _session, _step_files = _session, None, _files_of_run
    if not session:
        raise RuntimeError("no gpuwhy session is running; call start() first")
    reply = session.finish(end)
    if "warning" in reply:
        print(reply["warning"], end="", file=sys.stderr)
    return read_result(reply)


@dataclass
class Monitor:
    """What `with monitor() as m` gives. `result` is None until the block ends, and if the sampler died."""

    result: SessionResult | None = None


@contextmanager
def monitor(
    interval: float = 0.5, gpus: Iterable[int] | None = None, record: str | os.PathLike[str] | None = None
) -> Iterator[Monitor]:
    """Watches a block and prints the summary on leaving it, after an exception too."""
    start(interval, gpus, record)
    session, watched, end = _session, Monitor(), "failed"
    try:
        yield watched
        end = "finished"
    finally:
        if session is _session:  # not in a forked child, nor after a stop() in the block
            try:
                watched.result = _stop(end)
                print_summary(watched.result)
            except RuntimeError as error:
                print(f"gpuwhy: no summary: {error}", file=sys.stderr)


def step(samples: float | None = None, tokens: float | None = None) -> None:
    """Counts a step, and the samples or tokens in it. Call it once in each iteration, at its end.

    It does nothing unless a session is running or `gpuwhy run` started the script.
    """
    for file in _step_files:
        file.add(samples or 0, tokens or 0)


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
    global _lock, _session, _step_files, _files_of_run
    if _session:
        _session.abandon()
    _lock, _session = threading.Lock(), None
    _step_files = _files_of_run = _steps.of_run()


@atexit.register
def _end_at_exit() -> None:
    if _session:
        _session.abandon()  # the sampler ends with its input


os.register_at_fork(after_in_child=_forget_in_child)
