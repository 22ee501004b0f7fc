"""`reset = true`: as `close`, but both sides get a TCP reset."""

from .close import Close


class Reset(Close):
    key = "reset"
