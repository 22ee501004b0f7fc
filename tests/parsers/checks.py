import contextlib
import functools
import json
import tempfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from midwire import (
    Address,
    FramingError,
    Message,
    Pipeline,
    Selector,
    UsageError,
    load_protocol,
    value_at,
)
from midwire.capture import open_capture, write_capture
from midwire.fields.paths import replaced, walk
from midwire.grammar import OTHER_SIDE, SIDES, Delimiter, Zlib
from midwire.relay.named_address import NamedAddress
from midwire.render import JsonFormat, TextFormat
from midwire.transports import Framer, LayerStack
from midwire.transports.hello import HelloReader, Watching
from midwire.transports.http import HttpLayer, Site, Translation
from midwire.transports.switched import start_decoding
from midwire.transports.tunnel import TunnelOpening
from midwire.transports.websocket import WebSocketLayer
from midwire_plugins.override.rules_file import read_rules
from tests.support.protobuf import GAME
from tests.support.tls import client_hello
from tests.support.websocket import ACCEPTED, REQUEST

ROOT = Path(__file__).parent.parent.parent
EXAMPLES = ROOT / "docs" / "examples"
LIMIT = 1 << 20

protocol_of = functools.cache(load_protocol)


class Check(NamedTuple):
    run: Callable[[bytes], None]
    seeds: Callable[[], list[bytes]]


def _cut(data):
    """The first byte chooses the sender and the size of the reads."""
    choice, data = data[0] if data else 0, data[1:]
    step = choice // 2 + 1
    return SIDES[choice % 2], data, [data[at : at + step] for at in range(0, len(data), step)]


def _check_shown(items):
    text = TextFormat(verbose=True).render(items)
    assert text.replace("\n", "").isprintable()
    assert len([json.loads(line) for line in JsonFormat().render(items).splitlines()]) == len(items)


def _check_message(message):
    if message.parts:
        assert (
            message.type.join(message.data, [each.data for each in message.parts]) == message.data
        )
    for each in message.parts or [message]:
        if each.error:
            assert "the grammar raised" not in each.error.reason
        else:
            assert each.type.grammar.encode(each.view, each.data) == each.data
    _check_shown(list(message.parts) or [message])


def conversation(name, data, **options):
    """Any bytes, cut anywhere, leave as they came, and whatever decodes builds back."""
    protocol = protocol_of(name, **options)
    sender, stream, pieces = _cut(data)
    connection = Pipeline(protocol).new_connection()
    packets = [("text" if stream[:1] == b"{" else "binary", stream)]
    if protocol.transport == "stream" and not protocol.unframed:
        framer, packets = Framer(connection.codec.framing(sender), LIMIT), []
        for piece in pieces:
            packets += [] if framer.failure else framer.feed(piece)
        packets += framer.finish()
        left = b"".join(data for _, data in packets)
        assert stream.startswith(left) if framer.failure else left == stream
    for kind, packet in packets:
        _check_message(connection.read(sender, kind, packet, 0))


def edits(name, data, **options):
    """As `conversation`; and an edit of any value in one message reads back as it was made."""
    conversation(name, data, **options)
    sender, body, _ = _cut(data)
    connection = Pipeline(protocol_of(name, **options)).new_connection(transport="udp")
    message = connection.read(sender, "binary", body, 0)
    grammar = message.type.grammar
    for path, value in list(walk(message.view))[:20]:
        if type(value) is int and 0 < value < 100:
            edited = grammar.edit(replaced(message.view, path, value + 1), message.view, body)
            assert value_at(grammar.decode(edited), path) in (value + 1, [value + 1])
    for length in grammar.lengths(body)[:5]:
        assert grammar.with_length(body, length, length.value + 1) != body


def socketio(data):
    """As a frame of either kind and as a polled body; an edit of `args` reads back."""
    sender, packet, _ = _cut(data)
    connection = Pipeline(protocol_of("socketio")).new_connection()
    connection.read("client", "request", b"POST /?EIO=4&transport=polling HTTP/1.1\r\n\r\n", 0)
    _check_message(connection.read("client", "content", packet, 0))
    _check_message(connection.read(sender, "binary", packet, 0))
    _check_message(message := connection.read(sender, "text", packet, 0))
    grammar = message.type.grammar
    assert all(0 <= span.start <= span.end <= len(packet) for span in grammar.spans(packet))
    if "args" in message.view:
        fields = message.view | {"args": ["new"]}
        assert grammar.decode(grammar.edit(fields, message.view, packet, True)) == fields


def websocket_frames(data):
    sender, stream, pieces = _cut(data)
    layers = LayerStack(HttpLayer(sender, WebSocketLayer(sender, LIMIT)))
    connection, left = Pipeline(protocol_of("websocket")).new_connection(), 0
    try:
        for piece in pieces:
            layers.receive(piece)
            for kind, packet in iter(layers.next_packet, None):
                if kind != "error":
                    left += len(layers.top.as_it_came(packet) or packet)
                    _check_shown([connection.read(sender, kind, packet, 0)])
    except FramingError:
        return
    for kind, packet in layers.top.finish():
        left += len(packet)
        _check_shown([connection.read(sender, kind, packet, 0)])
    assert left == len(stream) or b"json" in stream.lower()  # `http_messages` counts those


def http_messages(data):
    """What nobody edits leaves as it came, whatever the reads; a refusal only cuts it short."""
    sender, stream, pieces = _cut(data)
    source, sink = (
        HttpLayer(side, WebSocketLayer(side, LIMIT)) for side in (sender, OTHER_SIDE[sender])
    )
    connection = Pipeline(protocol_of("websocket")).new_connection()
    packets = [packet for piece in pieces if not source.failure for packet in source.feed(piece)]
    packets += [] if source.failure or source.successor else source.finish()
    sent = b"".join(sink.pack(*packet) for packet in packets if packet[0] != "error")
    assert stream.startswith(sent) if source.failure or source.successor else sent == stream
    site = Translation(Site("a:1", False), Site("b", True))
    for kind, packet in packets:
        _check_shown([connection.read(sender, kind, packet, 0)])
        if kind in ("request", "response"):
            assert site.response(site.request(packet)).count(b"\n") <= packet.count(b"\n")


def tls_hello(data):
    """However its bytes are read, a hello asks for the same, or is refused."""
    _, whole, reads = _cut(data)

    def asked(reads):
        reader = HelloReader()
        with contextlib.suppress(ConnectionError):
            for read in reads:
                if hello := reader.feed(read):
                    return hello.name, hello.protocols
        return None

    assert asked(reads) == asked([whole])
    framer = Framer(Delimiter(b"\n"), LIMIT)
    framer.tls_watch.watching = Watching.HELLO_PATIENTLY
    packets = [packet for read in reads for packet in framer.feed(read)] + framer.finish()
    assert b"".join(data for _, data in packets) == whole


def zlib_stream(data):
    """What is decoded a portion at a time is what zlib makes of the whole."""
    _, whole, reads = _cut(data)
    stack, lines = LayerStack(Framer(Delimiter(b"\n"), LIMIT)), b""
    start_decoding(stack, Zlib(), outermost=False)
    with contextlib.suppress(FramingError):
        for read in reads:
            stack.receive(read)
            while packet := stack.next_packet():
                lines += packet[1]
        assert lines + stack.top.peek() == zlib.decompressobj().decompress(whole)


def selector(data):
    message = next(each for each in _sample("ribbon").messages() if each.name == "replay")
    with contextlib.suppress(UsageError):
        assert isinstance(
            Selector(data.decode("latin-1"), protocol_of("ribbon")).paths(message), list
        )


@contextlib.contextmanager
def _saved(data, suffix):
    with tempfile.NamedTemporaryFile(suffix=suffix, buffering=0) as file:
        file.write(data)
        try:
            yield Path(file.name)
        except UsageError as error:
            assert Path(file.name).name in str(error)


def rules(data):
    for name in "tetrinet", "ribbon":
        with _saved(data, ".toml") as path:
            assert all(rule.label for rule in read_rules(path, protocol_of(name)))


def capture(suffix, data):
    with _saved(data, suffix) as path:
        for item in open_capture(
            path, None if suffix == ".jsonl" else "websocket" if suffix == ".har" else "tetrinet"
        ):
            _check_shown(list(item.parts) if isinstance(item, Message) and item.parts else [item])


def _sample(name):
    return open_capture(ROOT / "captures" / f"{name}.jsonl")


def _messages(name):
    by_name = {
        (each.name, each.sender): each for each in _sample(name) if isinstance(each, Message)
    }
    return [bytes([SIDES.index(each.sender)]) + each.data for each in by_name.values()]


def _converted(name, suffix):
    with tempfile.TemporaryDirectory() as folder:
        write_capture(path := Path(folder, f"sample{suffix}"), list(_sample(name))[:12])
        return path.read_bytes()


def _conversation(name, *seeds, **options):
    run = functools.partial(conversation, name, **options)
    return Check(run, lambda: list(seeds) or _messages(name))


def _edited(name, *seeds, **options):
    run = functools.partial(edits, name, **options)
    return Check(run, lambda: list(seeds))


def _capture(suffix, *names):
    return Check(
        functools.partial(capture, suffix), lambda: [_converted(name, suffix) for name in names]
    )


_JSON = b'\0{"type": "a", "token": "t\\u00e9", "n": [1e3, -0, null, {"a": true}]}'
_PROTOBUF = bytes.fromhex("00 0801 3215 0801 9a01020204 d20106080712020802 f20102 6801 7b7c")

_MSGPACKR = b"\0\xd4\x72\x40\x92\xa1a\xa1b\xd6\x62\0\0\0\x09\xc1\x04\x40\x01\x02\xa0\xa4word"


def named_address(data):
    if named := NamedAddress.read(data):
        upstream = named.leads_to(Address("lobby", 1))
        assert (upstream.authority + upstream.target).isprintable()
        assert NamedAddress.read(named.spell("::1", 9, secure=True)).port == 9


def tunnel_opening(data):
    opening = TunnelOpening()
    with contextlib.suppress(FramingError):
        for piece in filter(None, _cut(data)[2]):
            opening.receive(piece)
            if opening.destination:
                assert str(opening.destination).isprintable()
                assert piece.endswith(opening.grant())
                return


_HTTP = [
    b"\x20POST /a?b=c HTTP/1.1\r\nHost: a:1\r\nOrigin: http://a:1\r\nContent-Length: 2\r\n\r\nhi"
    b"PUT / HTTP/1.1\r\nContent-Type: text/json\r\nTransfer-Encoding: chunked\r\n\r\n"
    b"2;x=y\r\n[]\r\n0\r\nSum: 1\r\n\r\nPRI * HTTP/2.0\r\n\r\nSM",
    b"\x21HTTP/1.1 100 Go\r\n\r\nHTTP/1.1 304 Same\r\nLocation: https://b/\r\n\r\nHTTP/1.0 200 OK\n"
    b"Set-Cookie: a=b; Domain=b; Secure\nContent-Type: text/json\nContent-Encoding: deflate\n\n"
    + zlib.compress(b'{"token": 1}'),
]

CHECKS = {
    "tetrinet": _conversation("tetrinet"),
    "ribbon": _conversation("ribbon"),
    "raw": _conversation("raw", b"\0password=hunter2\n"),
    "lines": _conversation("lines", _JSON + b"\r\nplain text\n"),
    "websocket": _conversation("websocket", _JSON, b"\0\x82\xa1a\xca\0\0\0\0\xa5token\xc4\x01x"),
    "json": _conversation("json", b"\0Content-Length: 7\r\n\r\n[1,{}] ", framing="content-length"),
    "msgpack": _conversation("msgpack", b"\0\4\x81\xa1a\1\2\x91\xc0", framing="varint"),
    "msgpackr": _edited("websocket", _MSGPACKR),
    "cbor": _edited("cbor", b"\0\xbf\x61a\xc1\x18\1\x01\x9f\xf9\0\1\x7f\x61b\xff\xf7\xff\xff"),
    "words": _conversation("words", b"\0PASS  a b \r\n\n", b"\0010334 x\n"),
    "protobuf": _edited("protobuf", _PROTOBUF),
    "protobuf-schema": _edited("protobuf", _PROTOBUF, proto=GAME),
    "socketio": Check(
        socketio,
        lambda: [
            b'\x00451-/a,7["up",{"_placeholder":true,"num":0}]\x1ebAQI=\x1e3',
            b'\x0142["say", "t\\u00e9", {"token": 1e3}]',
            b'\x010{"sid":"abcdefgh"}',
            b"\x0040/a,",
        ],
    ),
    "mqtt": _conversation(str(EXAMPLES / "mqtt.py"), b"\0\x30\x07\0\x03a/bhi\xc0\0"),
    "dns": _conversation(str(EXAMPLES / "dns.py"), b"\0\0\1\1\0\0\1" + bytes(6) + b"\1a\0\0\1\0\1"),
    "frames": Check(
        websocket_frames,
        lambda: [b"\x10" + REQUEST + b"\x81\x81abcd\0", b"\x11" + ACCEPTED + b"\1\1a\x89\0\x80\1b"],
    ),
    "address": Check(named_address, lambda: [b"wss://a:b@[::1]:7/c?d#e", b"a:7", b" 7\0"]),
    "tunnel": Check(
        tunnel_opening, lambda: [b"\4\5\1\0\5\1\0\3\1a\0\1hi", b"\4CONNECT a:1 HTTP/1.1\r\n\r\nhi"]
    ),
    "http": Check(http_messages, lambda: _HTTP),
    "tls-hello": Check(tls_hello, lambda: [b"\x10" + client_hello("game.test", ["h2", "a"])]),
    "zlib": Check(zlib_stream, lambda: [b"\x04" + zlib.compress(b"one\ntwo\n" * 9)]),
    "smtp": _conversation(
        str(EXAMPLES / "smtp.py"), b"\0EHLO a\r\nAUTH PLAIN YQ==\r\n", b"\001354 go\r\n"
    ),
    "postgres": _conversation(str(EXAMPLES / "postgres.py"), b"\0\0\0\0\x09\0\3\0\0\0Q\0\0\0\6a\0"),
    "resp": _conversation(
        str(EXAMPLES / "resp.py"), b"\0*1\r\n$1\r\na\r\n", b"\1*2\r\n:1\r\n$-1\r\n"
    ),
    "selector": Check(selector, lambda: [b'server:replay.data.frames[type=ige][0]."data"[a>1]']),
    "rules": Check(
        rules, lambda: [path.read_bytes() for path in sorted(EXAMPLES.glob("**/*.toml"))]
    ),
    "jsonl": _capture(".jsonl", "tetrinet", "ribbon"),
    "pcap": _capture(".pcap", "tetrinet"),
    "pcapng": _capture(".pcapng", "tetrinet"),
    "har": _capture(".har", "ribbon"),
}
