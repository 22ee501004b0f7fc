"""Debian's TetriNET servers and client, inside a `Namespace`.

All three fix their port, so the servers keep to IPv6 and leave 127.0.0.1 to the proxy.
"""

import re
import subprocess
from pathlib import Path

from tests.interop.namespace import eventually, require

PORT = 31457
SPECTATOR_PORT = 31458
SPECTATOR_PASSWORD = "opensesame42"
OPERATOR_PASSWORD = "letmein7"


def configure_tetrinetx(network, folder, **settings):
    require("tetrinetx")
    for name in ("etc", "log", "games"):
        (folder / name).mkdir()
    configuration = Path("/etc/tetrinetx/game.conf").read_text("latin-1")
    for name, value in {"pidfile": folder / "pid", **settings}.items():
        configuration = re.sub(rf"(?m)^{name}=.*", f"{name}={value}", configuration)
    (folder / "etc/game.conf").write_text(configuration, "latin-1")
    (folder / "etc/game.motd").write_text("Welcome\n")
    (folder / "etc/game.secure").write_text(
        f"spec_password={SPECTATOR_PASSWORD}\nop_password={OPERATOR_PASSWORD}\n"
    )
    (folder / "resolv.conf").write_text("nameserver 127.0.0.1\n")  # it looks up each peer's name
    # Its paths are compiled in.
    network.mount(folder / "etc", "/etc/tetrinetx")
    network.mount(folder / "log", "/var/log/tetrinetx")
    network.mount(folder / "games", "/var/games/tetrinetx")
    network.mount(folder / "resolv.conf", "/etc/resolv.conf")


def start_tetrinetx(network, folder, **settings):
    configure_tetrinetx(network, folder, **settings)
    network.run("sh", "-c", "echo 1 > /proc/sys/net/ipv6/bindv6only")
    # It becomes a daemon, which would hold a pipe open.
    network.run("sh", "-c", "tetrinetx > said 2>&1 || { cat said >&2; exit 1; }", cwd=folder)
    network.wait_for_port(PORT)


def start_tetrinet_server(network, folder):
    require("tetrinet-server")
    (folder / ".tetrinet").write_text("ipv6_only 1\n")
    network.run("sh", "-c", "echo 1 > /proc/sys/net/ipv6/bindv6only")
    # It dies of SIGPIPE when a player leaves ahead of a reply.
    command = "trap '' PIPE; exec tetrinet-server"
    network.start("sh", "-c", command, env={"HOME": folder}, stdout=subprocess.DEVNULL)
    network.wait_for_port(PORT)


class Player:
    """`tetrinet-client` on a tmux screen."""

    def __init__(self, network, folder, nickname):
        require("tetrinet-client", "tmux")
        self._network, self._socket = network, folder / f"{nickname}.tmux"
        # curses trusts these two variables, which pytest-xdist sets, over the screen's size.
        client = ["env", "-u", "LINES", "-u", "COLUMNS"]
        client += ["tetrinet-client", "-noshadow", "-noslide", nickname, "127.0.0.1"]
        self._tmux(
            "new-session", "-d", "-x", 100, "-y", 60, *client, ";", "set", "remain-on-exit", "on"
        )

    def _tmux(self, *words):
        # A socket's path has to be short, and a test's folder is not.
        options = ["-f", "/dev/null", "-S", self._socket.name]
        return self._network.run("tmux", *options, *words, cwd=self._socket.parent)

    def press(self, *keys):
        self._tmux("send-keys", *keys)

    def say(self, text):
        self.press("-l", text)
        self.press("Enter")

    def screen(self):
        return self._tmux("capture-pane", "-p")

    def sees(self, pattern):
        return eventually(
            lambda: re.search(pattern, self.screen()),
            lambda: f"{pattern!r} is not on the screen:\n{self.screen()}",
        )

    def keeps_pressing(self, *keys, until):
        eventually(lambda: until() or self.press(*keys), self.screen)
