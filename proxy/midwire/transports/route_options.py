"""Which routes the TLS options are meant for, when a run has several."""

from collections.abc import Sequence
from dataclasses import replace

from ..address import Address
from ..options import Options

Ends = tuple[Address | None, Address | None]
"""Where a route listens, and where it leads."""


def options_for_each(options: Options, routes: Sequence[Ends]) -> list[Options]:
    """An option that fits some routes is kept from the rest. One that fits none is left to fail."""
    serves_tls = [bool(listen and listen.secure) for listen, _ in routes]
    if not any(serves_tls):  # --tls-cert alone turns TLS on, wherever it can
        serves_tls = [not any(end and end.scheme == "udp" for end in ends) for ends in routes]
    dials_tls = [to is None or to.secure for _, to in routes]
    return [
        options_for(options, serves or not any(serves_tls), dials or not any(dials_tls))
        for serves, dials in zip(serves_tls, dials_tls, strict=True)
    ]


def options_for(options: Options, serves_tls: bool, dials_tls: bool) -> Options:
    if options.starttls:  # TLS may begin on any route
        return options
    if not serves_tls:
        options = replace(options, tls_cert=None, tls_key=None)
    if not dials_tls:
        options = replace(options, upstream_ca=None, upstream_name=None)
        options = replace(options, upstream_cert=None, upstream_key=None)
    return options
