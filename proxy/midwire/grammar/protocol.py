"""What the engine asks of a protocol. `define` is the way to make one.

A `connection` is a `midwire.Connection` and a `message` a `midwire.Message`, which stand above this
package.
"""

import weakref
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from ..address import Address
from ..errors import UsageError, suggest
from ..fields.paths import Fields
from .framing import Framing
from .http_bodies import BodyFormat
from .http_head import HttpHead
from .message_type import MessageType, Side
from .pictures import Picture


class Codec:
    """One connection's view of a protocol. It may keep state."""

    mends = False
    """Whether `mend` is to be called. It may be switched on at any time."""

    def __init__(self, connection: Any) -> None:
        self._connection = weakref.ref(connection)  # a cycle would outlive the connection

    @property
    def connection(self) -> Any:
        connection = self._connection()
        assert connection, "a codec is of no use without its connection"
        return connection

    def framing(self, sender: Side) -> Framing:
        """How the stream from `sender` is cut. WebSocket and UDP bring their own framing."""
        return Framing()

    def identify(
        self, data: bytes, sender: Side, kind: str, is_part: bool = False
    ) -> tuple[MessageType, Fields | None]:
        """Name a message as cheaply as can be, and give its fields if that took decoding.

        Called once for each, in order of arrival. `is_part` if it was taken out of a batch.
        """
        raise NotImplementedError

    def carried(self, message: Any) -> Iterable[Any]:
        """The messages inside a carrier that no handler has met yet.

        Called after the carrier's own handlers. Each then meets the handlers, and any fault of
        its own falls on the carrier. `mend` puts what became of them into the carrier.
        """
        return ()

    def type_named(self, name: str, sender: Side) -> MessageType:
        """The type that builds new messages called `name` on this connection."""
        protocol: Protocol = self.connection.pipeline.protocol
        return protocol.type_named(name, sender)

    def disown(self, message: Any) -> None:
        """`message` was just identified, but its sender never said it: it was injected."""

    def mend(self, message: Any) -> None:
        """Keep the conversation valid, by editing `message` after every plugin has had it.

        Called in the order of sending, for dropped and injected messages too.
        """

    def claim_body(self, request: HttpHead, head: HttpHead) -> BodyFormat | None:
        """How this protocol's messages lie in the HTTP body behind `head`, if they do.

        `head` is `request` or answers it. Asked more than once, so it must keep no state.
        """
        return None

    def name_body(self, fields: Fields) -> str | None:
        """The name of a JSON body, in a protocol where a key names any object."""
        return None

    def route(self, target: str) -> Address | None:
        """The upstream for a WebSocket client that asks for the path `target`.

        None means the usual one. Raises LookupError to turn the client away.
        """
        return None


class Protocol:
    """A set of message types, and the codec that tells them apart."""

    name: str
    doc: str = ""
    transport: Literal["stream", "websocket", "datagram"] = "stream"
    """A `stream` protocol runs over UDP too, a datagram a message."""
    is_engine_io = False
    """Whether its WebSocket is Engine.IO's, so that a session may span several connections."""
    types: Sequence[MessageType] = ()
    """Several may share a name."""
    open = False
    """Whether messages with names outside `types` decode."""
    secret_keys: Collection[str] = ()
    """Names of fields that hold secrets, at any depth, beside the usual ones."""
    source: Path | None = None
    """The grammar file that it was loaded from."""
    options: Mapping[str, str] = {}
    """Those that it was loaded with, such as `framing`. A capture records them."""
    known_options: Collection[str] = ()
    files: Sequence[Path] = ()
    """Data that it was made from, such as a schema. It is made again when one is saved."""
    switches: Sequence[tuple[str, Callable[[Any], Any]]] = ()
    """Selectors, each with a handler that comes after the plugins' and may switch the stream."""
    unframed = ""
    """Why a byte stream cannot be cut into its messages, and the way out. UDP still works."""

    def codec(self, connection: Any) -> Codec:
        raise NotImplementedError

    def changes_state(self, name: str) -> bool:
        """Whether a message of this name can change how later ones are read."""
        return False

    def from_text(self, text: str) -> bytes | None:
        """The bytes meant by messages pasted as text, if this protocol can be written so."""
        return None

    def follow(self, scene: Any, message: Any) -> Any:
        """What `draw` must remember of a connection after `message`; `scene` starts as None.

        Return a new value and leave `scene` as it is: earlier scenes are kept and drawn later.
        """
        return scene

    def draw(self, scene: Any, message: Any) -> Sequence[Picture]:
        """Pictures of `message`, or of the game as it stood after it."""
        return ()

    def type_named(self, name: str, sender: Side) -> MessageType:
        """The type that builds new messages called `name`."""
        named = [type for type in self.types if type.name == name]
        if not named:
            known = (type.name for type in self.types)
            raise UsageError(f"{self.name} has no message {name!r}; {suggest(name, known)}")
        return next((type for type in named if sender in type.senders), named[0])
