"""The addresses of a replay, and the `{port}`, `{port2}` and so on in them and in commands."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

from ..address import Address
from ..errors import UsageError
from ..pipeline.connection import Transport

PORT = "{port}"

AddressTexts = str | Sequence[str] | None
"""One address, or one for each server of the recording."""

_PLACEHOLDER = re.compile(r"\{port([2-9]|[1-9][0-9])?\}")
_SCHEMES = {
    ("udp", ""): "udp",
    ("websocket", ""): "ws",
    ("websocket", "tcp"): "ws",
    ("websocket", "tls"): "wss",
}


def listed(addresses: AddressTexts) -> tuple[str, ...]:
    return (addresses,) if isinstance(addresses, str) else tuple(addresses or ())


def with_scheme(address: str, transport: Transport) -> str:
    scheme, _, rest = address.partition("://") if "://" in address else ("", "", address)
    needed = _SCHEMES.get((transport, scheme))
    return f"{needed}://{rest}" if needed and not address.startswith("unix:") else address


def placeholder_in(text: str) -> str:
    """Empty if it has none."""
    found = _PLACEHOLDER.search(text)
    return found[0] if found else ""


def refuse_shared_placeholder(texts: Sequence[str]) -> None:
    """Only TCP and UDP can have one port between them."""
    uses = Counter((placeholder_in(text), text.startswith("udp://")) for text in texts)
    for (placeholder, _), count in uses.items():
        if placeholder and count > 1:
            raise UsageError(
                f"{placeholder} is one port, and {count} addresses have it; write {PORT} in the "
                "first, {port2} in the second and so on, and the same in --target"
            )


def address_with(option: str, text: str, port: int) -> Address:
    try:
        return Address.parse(_PLACEHOLDER.sub(str(port), text), listening=option == "--listen")
    except UsageError as error:
        raise UsageError(f"{option}: {error}") from None


def ports_by_placeholder(texts: Sequence[str], ports: Sequence[int]) -> dict[str, int]:
    """One that no address has stands for the port of the address with that number."""
    by_number = {f"{{port{number}}}": port for number, port in enumerate(ports[1:], 2)}
    written = {placeholder_in(text): port for text, port in zip(texts, ports, strict=True)}
    return {PORT: ports[0], **by_number, **written}


def fill(command: str, ports: Mapping[str, int]) -> str:
    def port_for(found: re.Match[str]) -> str:
        if found[0] not in ports:
            raise UsageError(f"a command has {found[0]}, but no --to or --listen has")
        return str(ports[found[0]])

    return _PLACEHOLDER.sub(port_for, command)
