"""Sockets, and the layers on them: TLS, HTTP, WebSocket and framings. They know no game."""

from ..errors import explain
from .framer import Framer
from .layers import ByteLayer, LayerStack, Packet, PacketLayer
from .listener import Listener
from .network import Network
from .peer import Peer, absent_peer
from .stream import Stream

__all__ = [
    "ByteLayer",
    "Framer",
    "LayerStack",
    "Listener",
    "Network",
    "Packet",
    "PacketLayer",
    "Peer",
    "Stream",
    "absent_peer",
    "explain",
]
