"""midwire from Python. Like the command line, this stands above the engine and its plugins."""

from .blocking import BlockingProxy, start_proxy
from .live import AsyncProxy, open_proxy

__all__ = ["AsyncProxy", "BlockingProxy", "open_proxy", "start_proxy"]
