"""Protocols in the forms that callers have them."""

from midwire import FileName, Options, Protocol, load_protocol, with_options

ProtocolLike = Protocol | FileName
"""A protocol, its name, or the path of a grammar file."""


def as_protocol(protocol: ProtocolLike, options: Options | None = None) -> Protocol:
    given = options.for_protocol() if options else {}
    if not isinstance(protocol, Protocol):
        return load_protocol(protocol, **given)
    return with_options(protocol, **given) if given else protocol
