"""Three of Debian's servers: how each is built, how it is run, and what its seed says.

They are built once, into $MIDWIRE_REACH_CACHE, with both AFL++'s and LLVM's counters: the first
guide a campaign and the second score it.
"""

import os
import shlex
import shutil
import struct
import subprocess
from dataclasses import dataclass
from pathlib import Path

from tests.bench.harness import ROOT, BenchError, program

CACHE = Path(os.environ.get("MIDWIRE_REACH_CACHE", "/var/cache/midwire-reach"))
SCORING = "-O1 -g -fprofile-instr-generate -fcoverage-mapping -mllvm -runtime-counter-relocation"
PORT = 5000


@dataclass(frozen=True)
class RealServer:
    name: str
    build: str
    """Shell commands, run in the source with $CC and $CFLAGS set. They leave src/NAME."""
    arguments: str
    configuration: str
    protocol: str | Path
    seed: list[bytes]
    scheme: str = "tcp"

    def executable(self) -> Path:
        built = CACHE / self.name
        if not built.exists():
            _build(self, built)
        return built


def _query(number, name, kind):
    labels = b"".join(bytes([len(label)]) + label.encode() for label in name.split("."))
    return struct.pack(">6H", number, 0x100, 1, 0, 0, 0) + labels + struct.pack(">BHH", 0, kind, 1)


def _packet(first_byte, *parts):
    """Text gets its length, as MQTT wants it."""
    body = b"".join(
        struct.pack(">H", len(part)) + part.encode() if isinstance(part, str) else part
        for part in parts
    )
    return bytes([first_byte, len(body)]) + body


# No upstream and no records. With a few records, the same campaign gains twice as many branches.
DNSMASQ = RealServer(
    "dnsmasq",
    build='make CC="$CC" CFLAGS="$CFLAGS" LDFLAGS="$CFLAGS"',
    arguments="--no-daemon --conf-file={configuration}",
    configuration=f"""
port={PORT}
listen-address=127.0.0.1
bind-interfaces
no-resolv
no-hosts
""",
    protocol=ROOT / "docs/examples/dns.py",
    seed=[
        _query(1, "example.test", 1),  # A
        _query(2, "example.test", 28),  # AAAA
        _query(3, "example.test", 15),  # MX
        _query(4, "example.test", 16),  # TXT
        _query(5, "1.2.0.192.in-addr.arpa", 12),  # PTR
        _query(6, "example.test", 255),  # ANY
    ],
    scheme="udp",
)
MOSQUITTO = RealServer(
    "mosquitto",
    build='make -C src mosquitto CC="$CC" LDFLAGS="$CFLAGS" WITH_TLS=no WITH_CJSON=no',
    arguments="-c {configuration}",
    configuration=f"""
listener {PORT} 127.0.0.1
allow_anonymous true
log_dest none
""",
    protocol=ROOT / "docs/examples/mqtt.py",
    seed=[
        _packet(0x10, "MQTT", b"\x04\x02\x00\x3c", "bench"),  # CONNECT
        _packet(0x82, b"\x00\x01", "home/+", b"\x00"),  # SUBSCRIBE
        _packet(0x32, "away/door", b"\x00\x02", b"open"),  # PUBLISH
        _packet(0x30, "home/lamp", b"on"),
        _packet(0xA2, b"\x00\x03", "home/+"),  # UNSUBSCRIBE
        _packet(0xC0),  # PINGREQ
        _packet(0xE0),  # DISCONNECT
    ],
)
NGIRCD = RealServer(
    "ngircd",
    build="./configure --without-syslog --without-zlib && make -C src "
    "&& mv src/ngircd src/folder && cp src/folder/ngircd src/",
    arguments="--nodaemon --config {configuration}",
    configuration=f"""
[Global]
Name = irc.example.test
Info = bench
Listen = 127.0.0.1
Ports = {PORT}
MotdPhrase = hello
[Limits]
MaxConnectionsIP = 0
MaxPenaltyTime = 0
[Options]
DNS = no
""",
    protocol="lines",
    seed=[
        b"NICK alice\r\n",
        b"USER alice 0 * :Alice\r\n",
        b"JOIN #room\r\n",
        b"TOPIC #room :news\r\n",
        b"PRIVMSG #room :hello\r\n",
        b"PING token\r\n",
        b"PART #room\r\n",
        b"QUIT :bye\r\n",
    ],
)
SERVERS = {server.name: server for server in (DNSMASQ, MOSQUITTO, NGIRCD)}


def _build(server: RealServer, built: Path) -> None:
    folder = CACHE / f"{server.name}-source"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    _shell(f"{_apt()} update && {_apt()} source {server.name}", folder)
    [source] = [path for path in folder.iterdir() if path.is_dir()]
    compiler = {"CC": program("afl-clang-fast"), "CFLAGS": SCORING, "AFL_LLVM_CMPLOG": "1"}
    _shell(server.build, source, **compiler, AFL_QUIET="1", LLVM_PROFILE_FILE=os.devnull)
    shutil.copy(source / "src" / server.name, built)


def _apt() -> str:
    """With lists of its own, so that the machine's settings need no `deb-src`."""
    folder = CACHE / "apt"
    (folder / "lists/partial").mkdir(parents=True, exist_ok=True)
    (folder / "sources.list").write_text("deb-src http://deb.debian.org/debian bookworm main\n")
    settings = {
        "Dir::Etc::SourceList": folder / "sources.list",
        "Dir::Etc::SourceParts": "-",
        "Dir::State::Lists": folder / "lists",
        "Dir::Cache": folder,
    }
    return shlex.join(["apt-get", "-qq", *(f"-o{key}={value}" for key, value in settings.items())])


def _shell(script: str, folder: Path, **variables: str) -> None:
    command = ["nice", "sh", "-c", script]
    done = subprocess.run(command, cwd=folder, env=os.environ | variables, capture_output=True)
    if done.returncode:
        raise BenchError(f"{script} failed:\n{done.stderr[-2000:].decode(errors='replace')}")
