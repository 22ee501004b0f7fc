"""Protobuf messages whose type is given by a number in front of each."""

from pathlib import Path

from construct import Int16ub

from midwire.grammar import Protobuf, define

SCHEMA = Path(__file__).with_name("game.proto")
Move, Chat = Protobuf(SCHEMA, "Move"), Protobuf(SCHEMA, "Chat")

protocol = define({1: Move, 2: Chat}, tag=Int16ub, framing="u16be")
