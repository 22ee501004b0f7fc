"""TCP, TLS, WebSocket and UDP. They know no game."""

from typing import TYPE_CHECKING

from ..deferred import exported_later
from ..errors import explain
from .leg import Leg
from .stream import Stream

if TYPE_CHECKING:
    from .listener import Listener
    from .network import Network
    from .reactor import Reactor
else:  # reading WebSocket from a capture needs no sockets
    __getattr__ = exported_later(
        __name__, {"Listener": ".listener", "Network": ".network", "Reactor": ".reactor"}
    )

__all__ = ["Leg", "Listener", "Network", "Reactor", "Stream", "explain"]
