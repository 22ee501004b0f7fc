import pytest

from midwire import Options, Pipeline, load_protocol
from midwire.render import JsonFormat, TextFormat


class Run:
    """Reads messages as a run does, and keeps all that its observers would show or store."""

    def __init__(self, protocol, **options):
        protocol = load_protocol(protocol) if isinstance(protocol, str) else protocol
        self.pipeline = Pipeline(protocol, Options(**options))
        self.connection = self.pipeline.new_connection()
        self.output = b""

    def reconnect(self):
        self.connection = self.pipeline.new_connection()

    def read(self, data, sender="client", kind="binary"):
        """The redacted message or event."""
        data = data.encode() if isinstance(data, str) else data
        item = self.connection.read(sender, kind, data, len(self.output))
        for format in TextFormat(verbose=True), JsonFormat():
            self.output += format.render([item]).encode(errors="replace")
        shown = item.redacted()
        self.output += shown.data + b"\n"
        assert item.data == data
        return shown

    def shows(self, secret):
        data = secret.encode() if isinstance(secret, str) else secret
        return data in self.output or data.hex().encode() in self.output


@pytest.fixture
def run():
    return Run
