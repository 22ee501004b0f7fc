"""Protocols and addresses in the forms that callers have them."""

from midwire import Address, FileName, Options, Protocol, load_protocol, with_options

ProtocolLike = Protocol | FileName
"""A protocol, its name, or the path of a grammar file."""
AddressLike = Address | str | int | tuple[str, int]
"""As on the command line, or a `(host, port)` pair, or a port on 127.0.0.1."""


def as_protocol(protocol: ProtocolLike, options: Options | None = None) -> Protocol:
    given = options.for_protocol() if options else {}
    if not isinstance(protocol, Protocol):
        return load_protocol(protocol, **given)
    return with_options(protocol, **given) if given else protocol


def as_address(address: AddressLike, *, listening: bool = False) -> Address:
    if isinstance(address, int):
        address = ("127.0.0.1", address)
    if isinstance(address, tuple):
        address = Address(*address[:2]).authority
    return address if isinstance(address, Address) else Address.parse(address, listening=listening)


def spelled(address: AddressLike | None, *, listening: bool = False) -> str | None:
    """Text stays as it is, since it may hold `{port}`."""
    if address is None or isinstance(address, str):
        return address
    address = as_address(address, listening=listening)
    return f"{address}{address.target}"
