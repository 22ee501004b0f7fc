"""The layers that a protocol's own switches put on a byte stream.

A transform's two halves go to different peers: `Decoding` to the sender, `Encoding` to the
receiver. Decoding a whole read at once would be simpler, but any message in it may turn on a cipher
outside the compression, and the bytes behind that message would have been inflated as rubbish. So
bytes are decoded a portion at a time, and only when the framing has run out.
"""

from ..errors import FramingError, describe_failure
from ..grammar import Transform
from .hello import Watching
from .layers import ByteLayer, LayerStack, Packet, PacketLayer

_BYTES_BETWEEN_PAUSES = 1 << 20


class Unread(PacketLayer):
    """Passes on each read as it is."""

    def next_packet(self) -> Packet | None:
        return ("opaque", self.take_unread()) if self._buffer else None

    def finish(self) -> list[Packet]:
        return self.feed(b"")


class _Stage:
    def __init__(self, transform: Transform, waiting: bytes | bytearray = b"") -> None:
        self.transform, self.waiting = transform, bytearray(waiting)

    def decode_portion(self) -> bytes:
        try:
            size = max(1, self.transform.portion(self.waiting))
            portion = bytes(self.waiting[:size])
            del self.waiting[:size]
            return bytes(memoryview(self.transform.decode(portion)))
        except Exception as error:
            cause = error if isinstance(error, FramingError) else describe_failure(error)
            raise FramingError(f"{self.transform.name} cannot decode it: {cause}") from None


class Decoding(PacketLayer):
    """A packet layer, `inner`, behind the transforms that its bytes must pass."""

    def __init__(self, inner: PacketLayer) -> None:
        super().__init__()
        inner.tls_watch.watching = Watching.NOTHING
        self.inner, self.patience = inner, inner.patience
        self._stages: list[_Stage] = []
        """From the outermost inwards."""
        self._due: list[Transform] = []
        """Those that go outermost, once the present outermost has finished its block."""
        self._decoded = 0

    @property
    def buffered(self) -> int:
        return self.inner.buffered + sum(len(stage.waiting) for stage in self._stages)

    def add(self, transform: Transform, *, outermost: bool) -> None:
        if outermost and self._stages:
            self._due.append(transform)
        else:
            self._stages.append(_Stage(transform, self.inner.take_unread()))

    def receive(self, data: bytes) -> None:
        self._stages[0].waiting += data

    def next_packet(self) -> Packet | None:
        while not (packet := self.inner.next_packet()):
            if self._decoded > _BYTES_BETWEEN_PAUSES:  # one read may inflate a thousandfold
                self._decoded = 0
                return "pause", b""
            if not self._decode_more():
                break
        return packet

    def awaited(self) -> str:
        return self.inner.awaited()

    def release(self) -> bool:
        return self.inner.release()

    def peek(self) -> bytes:
        return self.inner.peek()

    def take_unread(self) -> bytes:
        """What is still encoded."""
        rest = b"".join(stage.waiting for stage in reversed(self._stages))
        for stage in self._stages:
            stage.waiting.clear()
        return rest

    def finish(self) -> list[Packet]:
        packets, rest = self.inner.finish(), self.take_unread()
        return [*packets, ("opaque", rest)] if rest else packets

    def _decode_more(self) -> bool:
        """Move one portion inwards, from the innermost stage that has any."""
        stages = self._stages
        if self._due and stages[0].transform.is_between_blocks:
            stages.insert(0, _Stage(self._due.pop(0), stages[0].waiting))
            stages[1].waiting.clear()
        for index in reversed(range(len(stages))):
            if stages[index].waiting:
                data = stages[index].decode_portion()
                if index + 1 < len(stages):
                    stages[index + 1].waiting += data
                else:
                    self._decoded += len(data)
                    self.inner.receive(data)
                return True
        return False


class Encoding(ByteLayer):
    def __init__(self, transform: Transform) -> None:
        self._transform = transform
        self._is_ending = self._is_finished = False

    def decode(self, data: bytes) -> bytes:
        return data

    def encode(self, data: bytes) -> bytes:
        try:
            encoded = self._transform.encode(data) if data else b""
            if self._is_ending and not self._is_finished:
                self._is_finished = True
                encoded += self._transform.finish()
            return bytes(memoryview(encoded))
        except Exception as error:
            name = self._transform.name
            raise OSError(f"{name} cannot encode for it: {describe_failure(error)}") from None

    def end(self) -> None:
        self._is_ending = True


def start_decoding(sender: LayerStack, transform: Transform, *, outermost: bool) -> None:
    if not isinstance(sender.top, Decoding):
        sender.top = Decoding(sender.top)
    sender.top.add(transform, outermost=outermost)


def start_encoding(receiver: LayerStack, transform: Transform, *, outermost: bool) -> None:
    """Even the outermost is inside TLS."""
    layers = receiver.below
    others = [index for index, layer in enumerate(layers) if isinstance(layer, Encoding)]
    layers.insert(others[0] if outermost and others else len(layers), Encoding(transform))


def stop_cutting(sender: LayerStack) -> None:
    """Transforms stay on, as the receiver's stream must go on from what it has been sent."""
    top, unread = sender.top, Unread()
    if isinstance(top, Decoding):
        unread.receive(top.inner.take_unread())
        top.inner = unread
    else:
        sender.replace_top(unread)
