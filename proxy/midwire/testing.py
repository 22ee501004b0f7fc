"""Testing handlers, plugins and rules with no sockets."""

from typing import Any, Self

import trio
from trio.testing import MockClock

from . import Item, Message, Options, Side, UsageError, assemble
from .api.arguments import ProtocolLike, as_protocol
from .api.extensions import Extensions, PluginLike
from .relay.group import PipeGroup
from .relay.lifetime import joined
from .transports import Packet, absent_peer

__all__ = ["Conversation"]

_LONGEST_HOLD_SECONDS = 365 * 24 * 3600  # on the clock that skips; only an endless stall is longer


class Conversation:
    """One connection through the real pipeline, with the test speaking for both peers.

    What a handler raises is raised by the call that sent its message. Async handlers run on a
    clock that skips every sleep.
    """

    def __init__(
        self, protocol: ProtocolLike, *plugins: PluginLike, options: Options | None = None
    ) -> None:
        options = options or Options()
        self._pipeline = pipeline = assemble(as_protocol(protocol, options), options)
        self._failures: list[BaseException] = []
        pipeline.dispatcher.on_failure = self._failures.append
        extensions = Extensions(pipeline)
        for plugin in plugins:
            extensions.add_plugin(plugin)
        self.connection = pipeline.new_connection()
        self.to_client: list[Message] = []
        """All that the client was sent, in order, injected messages included."""
        self.to_server: list[Message] = []
        """All that the server was sent, in order, injected messages included."""

    def from_client(self, message: str | bytes, /, **fields: Any) -> Message:
        """Send a message by name and fields, or as bytes. Returns it, or a batch's first part."""
        return self._send("client", message, fields)

    def from_server(self, message: str | bytes, /, **fields: Any) -> Message:
        """Send a message by name and fields, or as bytes. Returns it, or a batch's first part."""
        return self._send("server", message, fields)

    def close(self) -> None:
        """Close the plugins, for those that keep files open."""
        self._pipeline.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: object) -> None:
        self.close()

    def _send(self, sender: Side, message: str | bytes, fields: dict[str, Any]) -> Message:
        kind = "text" if self._pipeline.protocol.is_engine_io else "binary"
        if isinstance(message, str):
            type = self.connection.codec.type_named(message, sender)
            kind, message = type.kind, type.grammar.encode(fields)
        passed = trio.run(
            self._carry, sender, (kind, message), clock=MockClock(autojump_threshold=0)
        )
        self._pipeline.flush()
        for each in passed:
            if not (each.dropped or each.undelivered):
                (self.to_server if each.sender == "client" else self.to_client).append(each)
        if self._failures:
            failure = self._failures[0]
            self._failures.clear()
            raise failure
        return next(each for each in passed if not each.injected)

    async def _carry(self, sender: Side, packet: Packet) -> list[Message]:
        connection, passed = self.connection, list[Item]()
        if connection.ending:
            raise UsageError(f"the connection has ended: {connection.ending}")
        connection.scope = trio.CancelScope()  # each serves one block
        peers = absent_peer(), absent_peer()
        async with joined(PipeGroup(self._pipeline), connection, *peers) as (pipes, nursery):
            for pipe in pipes.values():
                pipe.send_queue.tap = passed.extend
            with trio.CancelScope(shield=True):  # against a handler that closes the connection
                await pipes[sender].carry([packet])
            with trio.move_on_after(_LONGEST_HOLD_SECONDS):
                await pipes[sender].send_queue.wait_until_empty()
            nursery.cancel_scope.cancel()
        return [item for item in passed if isinstance(item, Message)]
