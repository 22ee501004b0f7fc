"""TCP, TLS, WebSocket and UDP. They know no game."""

from ..errors import explain
from .listener import Listener
from .network import Network
from .peer import Peer
from .reactor import Reactor
from .stream import Stream

__all__ = ["Listener", "Network", "Peer", "Reactor", "Stream", "explain"]
