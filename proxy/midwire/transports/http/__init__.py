"""HTTP/1 on a WebSocket port.

layer        cuts what a peer sends into heads and bodies, and hands over at an upgrade
bodies       where a body ends, and which heads are refused because that is not certain
codings      gzip and deflate
settings     what the run tells the layer
writer       puts a head and an edited body together again
translation  `Host`, and the headers that go with it
"""

from .layer import MAX_HEAD, HttpLayer
from .settings import HttpSettings, LiveSettings, aimed_at
from .translation import Site, Translation
from .writer import HttpWriter

__all__ = [
    "MAX_HEAD",
    "HttpLayer",
    "HttpSettings",
    "HttpWriter",
    "LiveSettings",
    "Site",
    "Translation",
    "aimed_at",
]
