"""Seeing that a socket's peer has closed, without reading what it sent before."""

import select

_ENDED = getattr(select, "POLLRDHUP", 0)  # elsewhere than on Linux, only a reset shows


def has_hung_up(descriptor: int) -> bool:
    poller = select.poll()
    poller.register(descriptor, _ENDED | select.POLLHUP | select.POLLERR)
    return bool(poller.poll(0))
