"""Running a page's `midwire` command, with its addresses swapped for peers on loopback."""

import re

import click

from midwire import Address
from midwire.cli import COMMANDS
from midwire.cli import cli as command_group

_READY = r"listening on \S+:(\d+)"
_FUZZ_CASES = 3


def parse(arguments):
    """The command's parameters, as the real command line reads them."""
    name, *rest = arguments
    if name not in COMMANDS or {"-h", "--help"} & set(rest):
        return None
    context = click.Context(command_group)
    return command_group.get_command(context, name).make_context(name, rest, context)


def _parsed(option, text):
    return Address.parse(text.replace("{port}", "65535"), listening=option == "--listen")


class Call:
    def __init__(self, arguments, cli, peers):
        self.name = arguments[0]
        self._arguments = list(arguments)
        self._cli, self._peers = cli, peers

    def run(self, input, status):
        """The output of a command that ends by itself and needs no peer; else None."""
        if self._has("-h") or self._has("--help"):
            return self._finish(input, status)
        if self._has("--ui") and self._value("--ui").isdecimal():
            self._set("--ui", 0)
        if self.name == "run":
            return self._relay(status)
        if self.name == "fuzz" and not self._has("--target"):
            return None  # it needs a running peer that outlasts its cases, so it is only parsed
        if self.name in ("replay", "fuzz"):
            return self._play(status)
        return self._until("http://") if self._has("--ui") else self._finish(input, status)

    def _relay(self, status):
        self._move("--listen", 0)
        self._move("--to", self._peers.server().port)
        if self._value("--record") and (self._cli.folder / self._value("--record")).exists():
            self._set("--record", f"new-{self._peers.dead_port()}.jsonl")  # later examples read it
        return self._finish(b"", status) if status else self._until(_READY)

    def _play(self, status):
        side = "--to" if self._has("--to") else "--listen"
        if self.name == "fuzz":
            self._arguments += "--cases", _FUZZ_CASES
            self._set("--jobs", 1)
        elif self._has("--speed"):
            self._set("--speed", "max")
        else:
            self._arguments += "--speed", "max"
        if target := self._value("--target"):
            port = self._address(side).port
            self._set("--target", re.sub(rf"\b{port}\b", "{port}", target))
            self._move(side, "{port}")
            running = self._cli.start(*self._arguments)
        elif side == "--to":
            self._move(side, self._other_side("--listen", 0).stderr.wait_for(_READY)[1])
            running = self._cli.start(*self._arguments)
        else:
            self._move(side, 0)
            running = self._cli.start(*self._arguments)
            self._other_side("--to", running.stderr.wait_for(_READY)[1])
        allowed = [status] if status else [0, 1] if self.name == "fuzz" or target else [0]
        assert running.wait() in allowed, running.stderr.text

    def _other_side(self, side, port):
        """The recording's other half, played by midwire too."""
        scheme = self._address("--to" if side == "--listen" else "--listen").scheme
        address = f"{scheme}://" * bool(scheme) + f"127.0.0.1:{port}"
        reading = [
            word
            for option in ("--protocol", "--port")
            if self._has(option)
            for word in (option, self._value(option))
        ]
        return self._cli.start("replay", self._arguments[1], *reading, side, address, "--speed=max")

    def _until(self, pattern):
        running = self._cli.start(*self._arguments)
        running.stderr.wait_for(pattern)
        running.stop()

    def _finish(self, input, status):
        result = self._cli(*self._arguments, input=input, status=status)
        return result.stdout, result.stderr

    def _address(self, option):
        return _parsed(option, self._value(option))

    def _move(self, option, port):
        """Each of the addresses that are given with this option."""
        for place, word in enumerate(self._arguments[:-1]):
            if word == option:
                written = _parsed(option, self._arguments[place + 1])
                scheme = f"{written.scheme}://" if written.scheme else ""
                self._arguments[place + 1] = f"{scheme}127.0.0.1:{port}{written.target}"

    def _has(self, option):
        return option in self._arguments

    def _value(self, option):
        rest = self._arguments[self._arguments.index(option) + 1 :] if self._has(option) else []
        return rest[0] if rest else ""

    def _set(self, option, value):
        if self._has(option):
            self._arguments[self._arguments.index(option) + 1] = str(value)
