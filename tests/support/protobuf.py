"""Google's own message classes for the schemas of the tests."""

import functools
from pathlib import Path

from google.protobuf import descriptor_pb2, message_factory

from midwire.grammar.protobuf.compiling import compile_proto

SCHEMAS = Path(__file__).parent.parent / "grammar/protobuf/schemas"
GAME = SCHEMAS / "game.proto"


@functools.cache
def descriptor_set(schema=GAME):
    return compile_proto(schema)


@functools.cache
def classes(schema=GAME):
    files = descriptor_pb2.FileDescriptorSet.FromString(descriptor_set(schema)).file
    return message_factory.GetMessages(files)


def packet(**fields):
    return classes()["game.Packet"](**fields).SerializeToString()


def parse_packet(data):
    return classes()["game.Packet"].FromString(data)
