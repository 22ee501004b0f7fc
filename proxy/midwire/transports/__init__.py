"""TCP, TLS, WebSocket and UDP. They know no game."""

from .leg import Leg
from .listener import Listener
from .network import Network
from .reactor import Reactor
from .stream import Stream, explain

__all__ = ["Leg", "Listener", "Network", "Reactor", "Stream", "explain"]
