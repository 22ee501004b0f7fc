"""Choosing the packet layer that a connection starts with, for live traffic and captures alike."""

from ..address import Address
from ..grammar import Framing, Side
from ..pipeline.connection import Connection
from .framer import Framer
from .hello import Watching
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

        http = HttpLayer(peer, WebSocketLayer(peer, limit), LiveSettings(connection, upstream))
        http.tls_watch.watching = Watching.HELLO
        return http
    framing = connection.codec.framing(peer)
    is_framed = type(framing) is not Framing
    layer = Framer(framing, limit) if is_framed else Unframed(lambda: pipeline.unbroken[peer])
    # Half a hello that is taken for a message harms only a framing, or a wish to read the TLS.
    is_patient = peer == "client" and (is_framed or connection.reads_tls)
    layer.tls_watch.watching = Watching.HELLO_PATIENTLY if is_patient else Watching.HELLO
    return layer
