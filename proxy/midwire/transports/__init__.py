"""TCP, TLS, WebSocket and UDP. They know no game."""

from ..errors import explain
from .framer import Framer, Packet
from .listener import Listener
from .network import Network
from .peer import Peer
from .reactor import Reactor
from .stream import Stream

__all__ = ["Framer", "Listener", "Network", "Packet", "Peer", "Reactor", "Stream", "explain"]
