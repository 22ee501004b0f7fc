"""HTTP on loopback, spoken by Hypercorn.

Hypercorn shields its writes from cancellation, so its own `serve` would keep Ctrl-C waiting on a
page that has stopped reading. Connections are accepted here instead, to be closed under it.
"""

import logging
import os
import socket
from contextlib import closing
from typing import Any

import trio
from hypercorn.config import Config
from hypercorn.trio.tcp_server import TCPServer
from hypercorn.trio.worker_context import WorkerContext
from hypercorn.typing import ConnectionState
from hypercorn.utils import wrap_app
from loguru import logger

from midwire import UsageError, sole_exception

LARGEST_REQUEST = 64 << 20  # a message of 16 MiB, in hex with spaces


def listen(port: int) -> socket.socket:
    """Raises UsageError."""
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError as error:
        reason = os.strerror(error.errno or 0).lower()
        raise UsageError(
            f"--ui: cannot listen on port {port}: {reason}; name another, or none for a free one"
        ) from None


class _Notices(logging.Handler):
    """Names a failure and no more, since its text may quote a secret."""

    def emit(self, record: logging.LogRecord) -> None:
        if record.exc_info and record.exc_info[1]:
            _report(record.exc_info[1])


def _report(error: BaseException) -> None:
    logger.error("the inspector dropped a request: {}", type(sole_exception(error)).__name__)


async def serve(app: Any, listening: socket.socket) -> None:
    config = Config()
    config.include_server_header = False
    config.websocket_max_message_size = LARGEST_REQUEST
    config.errorlog = logging.Logger("inspector", logging.ERROR)
    config.errorlog.addHandler(_Notices())
    wrapped, context = wrap_app(app, LARGEST_REQUEST, "asgi"), WorkerContext(None)

    async def converse(stream: Any, scope: trio.CancelScope) -> None:
        try:
            await TCPServer(wrapped, config, context, ConnectionState({}), stream)
        except Exception as error:
            _report(error)
        scope.cancel()

    async def serve_one(stream: trio.SocketStream) -> None:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(converse, stream, nursery.cancel_scope)
            with closing(stream.socket):  # unlike the socket's own `with`, this wakes a writer
                await trio.sleep_forever()

    await trio.serve_listeners(
        serve_one, [trio.SocketListener(trio.socket.from_stdlib_socket(listening))]
    )
