"""Protocol Buffers that edit exactly: whatever an edit leaves alone keeps its bytes.

Google's runtime gives the descriptors and no more. Its messages forget the order of fields, the
width of varints and where each value lay, and it cannot write the nonsense that a fuzzer asks for.
"""

from .field import Protobuf
from .layout import MapShape, MessageShape
from .members import messages_by_member, name_by_member
from .wire import MAX_DEPTH

__all__ = [
    "MAX_DEPTH",
    "MapShape",
    "MessageShape",
    "Protobuf",
    "messages_by_member",
    "name_by_member",
]
