"""The log of the mitmproxy addons: a buffered file, flushed soon after it is written to."""

import asyncio
import itertools
import sys
import time


class MessageLog:
    def __init__(self):
        self.file = open(sys.stdout.fileno(), "w", 1 << 16, "utf-8", closefd=False)  # noqa: SIM115
        self.numbers = itertools.count(1)
        self.flush_is_due = False

    def prefix(self, flow, from_client):
        """The start of the lines of all messages that arrived together."""
        if not self.flush_is_due:
            self.flush_is_due = True
            asyncio.get_running_loop().call_later(0.02, self.flush)
        if "number" not in flow.metadata:
            flow.metadata["number"] = next(self.numbers)
        now = time.time()
        clock = f"{time.strftime('%H:%M:%S', time.localtime(now))}.{int(now % 1 * 1000):03}"
        return f"{clock} #{flow.metadata['number']} {'client' if from_client else 'server'}"

    def write(self, prefix, name, fields):
        self.file.write(f"{prefix} {name:<10} {fields!r}\n")

    def flush(self):
        self.flush_is_due = False
        self.file.flush()


log = MessageLog()
