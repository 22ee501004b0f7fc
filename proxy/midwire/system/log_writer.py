"""Writing to a terminal, a pipe or a file without letting its reader stop the proxy."""

import fcntl
import os
import stat
import termios
import threading
import time
from collections import deque

import trio

from .standard_streams import write_some

BUFFER_BYTES = 1 << 20
PATIENCE_SECONDS = 1.0
_POLL_SECONDS = 0.005


class LogWriter:
    """Lines for a file descriptor, written by a thread.

    Past BUFFER_BYTES it is `congested`, and the caller should wait in `relieve`. Unless it
    `never_skips`, once the reader has taken nothing for a second, lines are skipped instead,
    and the reader gets `skip_notice` with their number when it reads again.
    """

    def __init__(self, descriptor: int, skip_notice: str, *, never_skips: bool = False) -> None:
        self.failure: OSError | None = None
        self._descriptor, self._skip_notice, self._never_skips = (
            descriptor,
            skip_notice,
            never_skips,
        )
        mode = os.fstat(descriptor).st_mode
        self._is_pipe = stat.S_ISFIFO(mode)
        # Progress shows only between writes, so they are small where a reader can be slow.
        self._write_size = 1 << 20 if stat.S_ISREG(mode) else 4096 if self._is_pipe else 512
        self._chunks: deque[bytes] = deque()
        self._queued = self._written = self._missed = 0
        self._in_pipe = b""
        self._progressed = time.monotonic()
        self._closed = False
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    @property
    def congested(self) -> bool:
        return self._queued - self._written > BUFFER_BYTES and not self._is_abandoned()

    def write(self, lines: str) -> None:
        with self._changed:
            unwritten = self._queued - self._written
            if self.failure or (unwritten > BUFFER_BYTES and self._is_abandoned()):
                self._missed += lines.count("\n")
                return
            if not unwritten:
                self._progressed = time.monotonic()
            self._note_skipped()
            self._append(lines)
            self._changed.notify()

    async def relieve(self) -> None:
        while self.congested:
            await trio.sleep(_POLL_SECONDS)

    def close(self) -> int:
        """Wait for the reader while it reads. Returns the number of lines that it never got."""
        with self._changed:
            self._closed = True
            self._changed.notify()
        while self._thread.is_alive() and not self._is_abandoned():
            self._thread.join(0.05)
        with self._changed:
            return self._missed + sum(chunk.count(b"\n") for chunk in self._chunks)

    def _is_abandoned(self) -> bool:
        if self.failure or self._never_skips:
            return bool(self.failure)
        if self._is_pipe:
            # A writer is woken only when a whole page is free, but this shows each byte read.
            unread = fcntl.ioctl(self._descriptor, termios.FIONREAD, bytes(4))
            if unread != self._in_pipe:
                self._in_pipe, self._progressed = unread, time.monotonic()
        return time.monotonic() - self._progressed > PATIENCE_SECONDS

    def _append(self, lines: str) -> None:
        self._chunks.append(chunk := lines.encode(errors="backslashreplace"))
        self._queued += len(chunk)

    def _note_skipped(self) -> None:
        if self._missed:
            self._append(self._skip_notice % self._missed)
            self._missed = 0

    def _work(self) -> None:
        try:
            while chunk := self._next_chunk():
                self._write_all(memoryview(chunk))
                with self._changed:
                    self._chunks.popleft()
        except OSError as error:
            self.failure = error

    def _next_chunk(self) -> bytes:
        with self._changed:
            if not self._chunks:
                self._note_skipped()
            self._changed.wait_for(lambda: self._chunks or self._closed)
            return self._chunks[0] if self._chunks else b""

    def _write_all(self, rest: memoryview) -> None:
        while rest:
            size = write_some(self._descriptor, rest[: self._write_size])
            self._written += size
            self._progressed = time.monotonic()
            rest = rest[size:]
