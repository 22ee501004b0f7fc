"""Protocol Buffers, with a schema or without."""

from pathlib import Path
from typing import Any

from midwire import Side, UsageError
from midwire.grammar import FRAMINGS, Protobuf, Protocol, define
from midwire.grammar.protobuf import messages_by_member, name_by_member

_UNFRAMED = (
    "a protobuf message does not tell where it ends in a stream; use a udp:// or ws:// address, "
    f"or give --framing, one of: {', '.join(name for name in FRAMINGS if FRAMINGS[name])}"
)


def protocol(
    proto: Path | None = None,
    type: str | None = None,
    client_type: str | None = None,
    server_type: str | None = None,
    framing: str = "none",
) -> Protocol:
    """Protocol Buffers; by name with --proto and --type, and else by number"""
    if not type and bool(client_type) != bool(server_type):
        raise UsageError("give --client-type and --server-type together, or --type for the other")
    client = Protobuf(proto, client_type or type)
    server = Protobuf(proto, server_type or type)
    tables = {side: messages_by_member(side) for side in (client, server)}
    if proto and client.layout is server.layout:
        tables[server] = tables[client]
    namers = {"client": name_by_member(client), "server": name_by_member(server)}

    def name_of(data: bytes, sender: Side, state: dict[str, Any]) -> str:
        return namers[sender](data)

    defined = define(
        client=tables[client], server=tables[server], named_by=name_of, framing=framing
    )
    defined.unframed = defined.unframed and _UNFRAMED
    defined.files = client.files
    return defined
