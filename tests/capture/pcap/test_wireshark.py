"""Files that the real tcpdump, editcap and mergecap write, and that the real tshark reads."""

import json
import os
import re
import subprocess
import threading

import pytest
from websockets.sync.client import connect
from websockets.sync.server import serve

from midwire.capture import open_capture
from tests.interop.namespace import Namespace, eventually, require
from tests.support.captures import SAMPLES, said, story
from tests.support.pcaps import CLIENT, SERVER, Talk, datagram, ip_packet, save
from tests.support.tetrinet import chat


def tool(*command):
    require(command[0])
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def followed(path, kind, count):
    """Each stream's bytes from the client and from the server, as tshark follows them."""
    taps = [word for n in range(count) for word in ("-z", f"follow,{kind},raw,{n}")]
    streams = {}
    for report in tool("tshark", "-q", "-r", path, *taps).split("Follow:")[1:]:
        number = int(re.search(r"stream eq (\d+)", report)[1])
        for indent, digits in re.findall(r"^(\t?)([0-9a-f]+)$", report, re.M):
            key = number + 1, "server" if indent else "client"
            streams[key] = streams.get(key, b"") + bytes.fromhex(digits)
    return streams


def streams_of(path):
    streams = {}
    for item in open_capture(path):
        if item.kind in ("binary", "text"):
            key = item.connection.id, item.sender
            streams[key] = streams.get(key, b"") + item.data
    return streams


@pytest.mark.parametrize("suffix", [".pcapng", ".pcap"])
def test_tshark_follows_what_convert_writes(cli, suffix):
    source, path = SAMPLES / "tetrinet.jsonl", cli.folder / f"game{suffix}"
    cli("convert", source, path)
    expected = streams_of(source)
    assert followed(path, "tcp", len(expected) // 2) == expected
    assert said(path) == said(source)
    checks = "-o", "tcp.check_checksum:TRUE", "-o", "ip.check_checksum:TRUE"
    faults = "tcp.checksum.status != 1 || ip.checksum.status != 1 || tcp.analysis.flags"
    assert tool("tshark", "-r", path, *checks, "-Y", faults) == ""


def test_tshark_reads_the_websocket_that_convert_writes(cli):
    source, path = SAMPLES / "ribbon.jsonl", cli.folder / "game.pcapng"
    cli("convert", source, path, "--reveal-secrets")
    fields = "-T", "fields", "-e", "data.data", "-Y", "websocket.opcode == 2"
    payloads = tool("tshark", "-r", path, *fields).split()
    assert payloads == [item.data.hex() for item in open_capture(source) if item.kind == "binary"]


def test_tshark_follows_udp(cli):
    ends = (CLIENT, SERVER), (SERVER, CLIENT)
    packets = [bytes(ip_packet(*pair, datagram(*pair, b"hi %d" % pair[0][1]))) for pair in ends]
    cli("convert", save(cli.folder / "in.pcap", packets), "udp.jsonl")
    cli("convert", "udp.jsonl", "out.pcapng")
    assert followed(cli.folder / "out.pcapng", "udp", 1) == {
        (1, "client"): b"hi 50000",
        (1, "server"): b"hi 31457",
    }


def test_each_interface_has_its_own_link_type_and_clock(tmp_path):
    one, two = Talk(), Talk(("10.0.0.3", 50002))
    raw = save(tmp_path / "raw.pcap", [*one.open(), one.segment("client", chat("raw"))])
    packets = [*two.open(), two.segment("client", chat("bsd"))]
    bsd = save(tmp_path / "bsd.pcap", packets, link=0, header=b"\x02\0\0\0")
    tool("editcap", "-F", "nsecpcap", "-t", "1.5", bsd, nano := tmp_path / "nano.pcap")
    tool("mergecap", "-w", merged := tmp_path / "merged.pcapng", raw, nano)
    times = [each.time - 1_800_000_000 for each in open_capture(merged).messages()]
    assert times == pytest.approx([0.003, 1.503], abs=1e-5)
    assert said(merged) == said(raw) + said(nano)


def test_tcpdump_of_compressed_websocket(tmp_path):
    require("tcpdump")
    if os.geteuid():
        pytest.skip("tcpdump needs root")
    texts = [json.dumps({"type": "move", "path": [n] * 40_000 * (n == 2)}) for n in range(4)]
    links = {"lo": "EN10MB", "any": "LINUX_SLL2"}
    with Namespace() as network:
        for device, link in links.items():
            command = "tcpdump", "-Z", "root", "--immediate-mode", "-Ui", device, "-y", link
            command += ("-s", "4096")  # or its buffer holds only eight packets
            dump = network.start(*command, "-w", tmp_path / device, stderr=subprocess.PIPE)
            assert any(b"listening on" in line for line in dump.stderr)
        listener, sock = network.socket(), network.socket()
        listener.bind(("127.0.0.1", 8080))
        listener.listen()
        with serve(lambda peer: [peer.send(text) for text in peer], sock=listener) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            sock.connect(("127.0.0.1", 8080))
            with connect("ws://127.0.0.1:8080", sock=sock) as client:
                assert "deflate" in client.response.headers["Sec-WebSocket-Extensions"]
                for text in texts:
                    client.send(text)
                    assert client.recv() == text
        for path in (tmp_path / device for device in links):
            eventually(lambda: _is_complete(path), lambda: "tcpdump saw no close")  # noqa: B023
            assert open_capture(path).protocol.name == "websocket"
            assert said(path) == [
                (side, text.encode()) for text in texts for side in ("client", "server")
            ]


def _is_complete(path):
    return path.stat().st_size > 1000 and "close" in story(path)
