"""Talks to the gpuwhy process that does the sampling."""

import json
import os
import select
import shutil
import subprocess
import time
from typing import Any

from . import _binary

_REPLY_SECONDS = 60
# A sampler that takes no request for this long is stuck, and the script must not be.
_REQUEST_SECONDS = 1


class Session:
    def __init__(self, arguments: list[str]) -> None:
        # With the reading end open here too, a dead sampler cannot kill a script that has SIGPIPE at its default.
        reading, writing = os.pipe()
        self._unread, self._requests = open(reading, "rb", 0), open(writing, "wb", 0)
        try:
            # In a session of its own, Ctrl-C reaches the script alone, which can then still ask for the result.
            self._process = subprocess.Popen(
                [_binary.path(), "session", "--history=off", *arguments],
                stdin=self._unread,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                bufsize=0,
                start_new_session=True,
            )
        except OSError as error:
            self._unread.close()
            self._requests.close()
            raise RuntimeError(f"cannot start gpuwhy ({error}); install the wheel, or set GPUWHY_BINARY") from error
        assert self._process.stdout
        self._replies = self._process.stdout
        os.set_blocking(self._requests.fileno(), False)
        self._broken, self.steps_folder = False, ""
        try:
            self.steps_folder = self._receive().get("steps", "")
        except BaseException:
            self._end()
            raise

    def send(self, request: dict[str, object]) -> None:
        """Never raises. A request is short enough for one atomic write, so threads need no lock."""
        line = json.dumps(request).encode() + b"\n"
        try:
            while not self._broken and self._requests.write(line) is None:
                self._broken = not _ready(self._requests.fileno(), select.POLLOUT, _REQUEST_SECONDS)
        except (OSError, ValueError):
            self._broken = True

    def finish(self, end: str) -> dict[str, Any]:
        try:
            self.send({"stop": True, "end": end})
            if self._broken:
                raise RuntimeError("the process that watched the GPUs died or hung")
            return self._receive()
        finally:
            self._end()

    def abandon(self) -> None:
        """Lets go in a forked child, for which the sampler is not its own."""
        self._broken = True
        self._process.returncode = 0  # or the child would warn of it, and wait for it
        self._close()

    def _receive(self) -> dict[str, Any]:
        line, deadline = bytearray(), time.monotonic() + _REPLY_SECONDS
        while not line.endswith(b"\n"):
            if not _ready(self._replies.fileno(), select.POLLIN, deadline - time.monotonic()):
                raise RuntimeError(f"the GPU driver did not answer in {_REPLY_SECONDS} s")
            if not (more := self._replies.read(1 << 16)):
                raise RuntimeError("the process that watched the GPUs died")
            line += more
        reply: dict[str, Any] = json.loads(line)
        if "error" in reply:
            raise RuntimeError(reply["error"])
        return reply

    def _close(self) -> None:
        self._requests.close()
        self._unread.close()
        self._replies.close()

    def _end(self) -> None:
        self._close()
        self._process.kill()
        shutil.rmtree(self.steps_folder, ignore_errors=True)  # a sampler that died has left it
        try:
            self._process.wait(_REQUEST_SECONDS)
        except subprocess.TimeoutExpired:
            pass  # stuck in the driver, it dies when the call returns


def _ready(descriptor: int, event: int, seconds: float) -> bool:
    # Not select(), which refuses the high descriptors that data loaders lead to.
    poller = select.poll()
    poller.register(descriptor, event)
    return bool(poller.poll(max(0, seconds) * 1000))
