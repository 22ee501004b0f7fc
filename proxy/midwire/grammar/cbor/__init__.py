"""CBOR that edits exactly: whatever an edit leaves alone keeps its bytes.

A tagged value decodes as the value alone, so that selectors and secrets reach inside, and keeps its
tags through an edit. A bignum is an integer.
"""

from .field import Cbor
from .heads import MAX_CONTAINERS, MAX_DEPTH

__all__ = ["MAX_CONTAINERS", "MAX_DEPTH", "Cbor"]
