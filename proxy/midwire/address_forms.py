"""Addresses in the forms that Python callers have them."""

from collections.abc import Sequence
from typing import cast

from .address import Address

AddressLike = Address | str | int | tuple[str, int]
"""As on the command line, or a `(host, port)` pair, or a port on 127.0.0.1."""
Addresses = AddressLike | Sequence[AddressLike]
"""One address, or a list with one for each route."""


def as_address(address: AddressLike, *, listening: bool = False) -> Address:
    if isinstance(address, int):
        address = ("127.0.0.1", address)
    if isinstance(address, tuple):
        address = Address(*address[:2]).authority
    return address if isinstance(address, Address) else Address.parse(address, listening=listening)


def as_addresses(addresses: Addresses, *, listening: bool = False) -> list[Address]:
    return [as_address(each, listening=listening) for each in _listed(addresses)]


def _listed(addresses: Addresses) -> Sequence[AddressLike]:
    if isinstance(addresses, Address | str | int):
        return [addresses]
    match addresses:
        case tuple((str(host), int(), *_)) if _is_host(host):  # as `getsockname` gives it
            return [cast(tuple[str, int], addresses)]
    return addresses


def _is_host(text: str) -> bool:
    return text.count(":") != 1 and "/" not in text


def spelled(addresses: Addresses | None, *, listening: bool = False) -> list[str]:
    if addresses is None:
        return []
    return [_spelled(each, listening) for each in _listed(addresses)]


def _spelled(address: AddressLike, listening: bool) -> str:
    """Text stays as it is, since it may hold `{port}`."""
    if isinstance(address, str):
        return address
    address = as_address(address, listening=listening)
    return f"{address}{address.target}"
