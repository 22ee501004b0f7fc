"""Choosing the packet layer that a connection starts with, for live traffic and captures alike."""

from ..address import Address
from ..grammar import Framing, Side
from ..pipeline.connection import Connection
from .framer import Framer
from .layers import PacketLayer
from .udp import DatagramLayer
from .unframed import Unframed


def top_layer(connection: Connection, peer: Side, upstream: Address | None = None) -> PacketLayer:
    """The layer that reads `peer`. HTTP requests are aimed at `upstream`."""
    pipeline = connection.pipeline
    limit = pipeline.options.max_message_size
    if connection.transport == "udp":
        return DatagramLayer()
    if connection.transport == "websocket":
        from .http import HttpLayer, LiveSettings  # websockets takes a while to load
        from .websocket import WebSocketLayer

        return HttpLayer(peer, WebSocketLayer(peer, limit), LiveSettings(connection, upstream))
    framing = connection.codec.framing(peer)
    if type(framing) is Framing:
        return Unframed(lambda: pipeline.unbroken[peer])
    return Framer(framing, limit)
