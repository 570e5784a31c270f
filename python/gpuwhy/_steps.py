"""Hands steps to gpuwhy through shared memory. internal/job/stepfiles.go is the other end."""

import fcntl
import itertools
import mmap
import os
import struct
from time import monotonic_ns

_MARK = struct.Struct("<qddq")  # the time, samples, tokens, and the step's number
_MARKS = 4096


class StepFile:
    """This process's file in a session's folder. It is made at the first step."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._ring: mmap.mmap | None = None
        self._numbers = itertools.count(1)

    def add(self, samples: float, tokens: float) -> None:
        number = next(self._numbers)  # atomic, so threads need no lock
        if number == 1:
            self._ring = self._open()
        if self._ring:
            _MARK.pack_into(self._ring, number % _MARKS * _MARK.size, monotonic_ns(), samples, tokens, number)

    def _open(self) -> mmap.mmap | None:
        draft = os.path.join(self._folder, f"draft-{os.urandom(8).hex()}")
        try:
            with open(draft, "x+b") as file:
                fcntl.flock(file, fcntl.LOCK_EX)  # it lasts as long as the mapping
                # Written out, since a hole in a full file system would be a SIGBUS later.
                file.write(bytes(_MARKS * _MARK.size))
                file.flush()
                ring = mmap.mmap(file.fileno(), 0)
            os.rename(draft, os.path.join(self._folder, f"{monotonic_ns():020}-{os.getpid()}"))
        except OSError:
            return None  # the session has ended, or is on another machine
        return ring


def of_run() -> tuple[StepFile, ...]:
    """The file for a `gpuwhy run` that started this script."""
    folder = os.environ.get("GPUWHY_STEPS")
    return (StepFile(folder),) if folder else ()
