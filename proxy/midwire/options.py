"""Everything that a user can set. Each field is the command-line option of the same name."""

from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Literal

FileName = str | PathLike[str]

PROTOCOL_OPTIONS = ("proto", "type", "client_type", "server_type", "framing")
"""Those that go to the protocol, which refuses any that it does not use."""


@dataclass(frozen=True, kw_only=True)
class Options:
    set: Sequence[str] = ()
    drop: Sequence[str] = ()
    rules: FileName | None = None
    force: bool = False
    plugin: Sequence[FileName] = ()

    fuzz: Sequence[str] = ()
    fuzz_rate: float = 1.0
    fuzz_each_connection: bool = False
    seed: int | None = None
    allow_remote: bool = False

    quiet: bool = True
    """Unlike the command, a proxy that is started from Python prints no log unless asked."""
    format: Literal["text", "json"] = "text"
    verbose: bool = False
    only: Sequence[str] = ()
    record: FileName | None = None
    overwrite: bool = False
    ui: int | None = None

    secret: Sequence[str] = ()
    reveal_secrets: bool = False
    name_key: str | None = None

    proto: FileName | None = None
    type: str | None = None
    client_type: str | None = None
    server_type: str | None = None
    framing: str | None = None

    max_message_size: int = 16 << 20
    follow: Sequence[str] = ()
    follow_timeout: float = 600.0
    idle_timeout: float | None = None
    max_associations: int = 1024
    port: Sequence[int] = ()

    tls_cert: FileName | None = None
    tls_key: FileName | None = None
    upstream_ca: FileName | None = None
    upstream_name: str | None = None
    upstream_cert: FileName | None = None
    upstream_key: FileName | None = None
    insecure: bool = False
    starttls: bool = False
    keep_host: bool = False

    def __post_init__(self) -> None:
        # One string is a sequence too, and would be read letter by letter.
        for name in "set", "drop", "plugin", "fuzz", "only", "secret", "follow":
            if isinstance(value := getattr(self, name), str | PathLike):
                object.__setattr__(self, name, (value,))
        if isinstance(self.port, int):
            object.__setattr__(self, "port", (self.port,))

    def for_protocol(self) -> dict[str, FileName]:
        """The keyword arguments for `load_protocol` and `open_capture`."""
        given = {name: getattr(self, name) for name in PROTOCOL_OPTIONS}
        return {name: value for name, value in given.items() if value is not None}
