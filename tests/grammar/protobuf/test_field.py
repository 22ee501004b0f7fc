import struct
import subprocess
import sys

import pytest
from construct import Byte, Int16ub, Prefixed, Struct
from google.protobuf import descriptor_pb2

from midwire import DecodeError, EncodeError, UsageError
from midwire.grammar import PastLimit, Protobuf, define
from midwire.grammar.protobuf import (
    MAX_DEPTH,
    guessing,
    messages_by_member,
    name_by_member,
    reading,
)
from midwire.grammar.protobuf.wire import write_varint
from tests.support.protobuf import GAME, SCHEMAS, descriptor_set, packet, parse_packet


def edited(field, hex, force=False, **changes):
    data = bytes.fromhex(hex)
    was = field.decode(data)
    return field.edit(was | changes, was, data, force).hex(" ")


def nested(tag, depth):
    data = b""
    for _ in range(depth):
        data = tag + write_varint(len(data)) + data
    return data


def test_it_works_under_constructs_own_parse_and_build():
    framed = Struct("kind" / Byte, "body" / Prefixed(Int16ub, Protobuf(GAME, "Point")))
    data = framed.build({"kind": 7, "body": {"x": -1}})
    assert data == b"\x07\0\x02\x08\x01"
    assert (framed.parse(data).body.x, framed.parse(data).body.y) == (-1, 0)


def test_in_a_struct_an_edit_mends_the_length_around_it():
    framed = Struct("body" / Prefixed(Byte, Protobuf(GAME, "Point")), "after" / Byte)
    grammar = define({"at": framed}).types[0].grammar
    fields = {"body": {"x": -1, "y": 1}, "after": 9}
    assert grammar.encode(fields, b"\x03\x08\x81\x00\x09") == b"\x05\x08\x81\x00\x10\x02\x09"


@pytest.mark.parametrize(
    ("before", "changes", "after"),
    [
        ("18 01 0a 00", {"speed": 5}, "10 05 18 01 0a 00"),
        ("90 00 81 80 00", {"speed": 5}, "90 00 85 80 00"),
        ("10 ac 02", {"speed": 5}, "10 05"),
        ("10 05 18 01", {"speed": 0}, "18 01"),
        ("10 01 18 01 10 02", {"speed": 3}, "18 01 10 03"),
        ("0a 82 00 08 02", {"to": {"x": 1, "y": 1}}, "0a 84 00 08 02 10 02"),
        ("22 03 81 00 02 20 03", {"path": [1, 9, 3, 4]}, "22 03 81 00 09 20 03 20 04"),
        ("", {"mode": "FLYING"}, "18 ff ff ff ff ff ff ff ff ff 01"),
        ("", {"mode": 7}, "18 07"),
    ],
)
def test_the_spelling_of_an_edit(before, changes, after):
    assert edited(Protobuf(GAME, "Move"), before, **changes) == after


@pytest.mark.parametrize(
    ("changes", "complaint", "forced"),
    [
        ({"speed": -1}, "speed should be integer, 0 to 4294967295", "10" + " ff" * 9 + " 01"),
        ({"speed": "x"}, "speed should be integer", "12 01 78"),
        ({"speed": 1.5}, "speed should be integer", "11 00 00 00 00 00 00 f8 3f"),
        ({"speed": None}, "speed should be integer", "13 14"),
        ({"to": 1}, "to should be a record", "08 01"),
        ({"path": [1, "x"]}, r"path\[1\] should be integer", "22 01 01 22 01 78"),
        ({"mode": "z"}, "mode should be one of IDLE", "1a 01 7a"),
        ({"sped": 1}, "did you mean 'speed'", "f8 ff ff ff 0f 01"),
    ],
)
def test_nonsense_is_refused_unless_forced(changes, complaint, forced):
    move = Protobuf(GAME, "Move")
    with pytest.raises(EncodeError, match=complaint):
        edited(move, "", **changes)
    assert edited(move, "", force=True, **changes) == forced


def test_a_false_length_leaves_those_around_it_true():
    envelope, data = Protobuf(GAME, "Packet"), packet(move={"to": {"x": 1}})
    outer, inner = envelope.lengths(data)
    assert (outer.path, inner.path, inner.value) == (("move",), ("move", "to"), 2)
    assert envelope.with_length(data, inner, 300).hex(" ") == "1a 05 0a ac 02 08 02"


def test_spans():
    data = bytes.fromhex("9a01 02 0204  d201 06 0807 1202 0802")
    assert [tuple(span) for span in Protobuf(GAME, "Everything").spans(data)] == [
        (("packed",), 0, 5),
        (("packed", 0), 3, 4),
        (("packed", 1), 4, 5),
        (("places",), 5, 14),
        (("places", 7), 5, 14),
        (("places", 7, "x"), 12, 14),
    ]


def test_proto2_has_groups_required_fields_extensions_and_any_bytes_in_a_string():
    order, hex = Protobuf(SCHEMAS / "old.proto"), "08 01 12 01 ff 1b 20 02 1c a0 06 03"
    fields = {"id": 1, "note": "\udcff", "line": [{"count": 2}], "priority": 3}
    assert order.decode(bytes.fromhex(hex)) == fields
    assert order.encode(fields).hex(" ") == hex
    assert edited(order, hex, line=[{"count": 0}]) == hex.replace("20 02", "20 00")
    with pytest.raises(EncodeError, match="id is missing"):
        order.encode({"note": "a"})


class TestOneof:
    def test_a_members_fields_stand_beside_the_envelopes(self):
        envelope = Protobuf(GAME, "Packet")
        data = packet(seq=4, name="outer", login={"name": "inner"}) + b"\x78\x01"
        assert name_by_member(envelope)(data) == "login"
        login = messages_by_member(envelope)["login"]
        fields = login.decode(data)
        own = {"name": "inner", "password": "", "pin": 0}
        assert fields == own | {"seq": 4, "packet_name": "outer", "packet_f15": 1}
        changed = login.edit(fields | {"name": "a", "packet_name": "b"}, fields, data)
        assert (parse_packet(changed).login.name, parse_packet(changed).name) == ("a", "b")
        assert changed.endswith(b"\x78\x01")

    def test_the_last_member_names_it_and_a_scalar_is_its_value(self):
        envelope, data = Protobuf(GAME, "Packet"), packet(move={}) + packet(chatLine="hi")
        assert name_by_member(envelope)(data) == "chat_line"
        assert messages_by_member(envelope)["chat_line"].decode(data)["value"] == "hi"
        assert name_by_member(envelope)(packet(seq=1)) == "packet"


class TestWithNoSchema:
    @pytest.mark.parametrize(
        ("data", "value"),
        [
            (b"\x08" + b"\xff" * 9 + b"\x01", -1),
            (b"\x0a\x02hi", "hi"),
            (b"\x0a\x02\x08\x01", {"f1": 1}),
            (b"\x0a\x22\x0a\x20" + b"a" * 32, {"f1": "a" * 32}),
            (b"\x0a\x02\xff\xfe", b"\xff\xfe"),
            (b"\x0a\x06\nhello", "\nhello"),
            (b"\x0d" + struct.pack("<f", 1.5), 1.5),
            (b"\x0d\x07\0\0\0", 7),
            (b"\x0b\x10\x01\x0c", {"f2": 1}),
            (b"\x08\x01\x08\x02", [1, 2]),
        ],
    )
    def test_the_first_guess(self, data, value):
        assert Protobuf().decode(data) == {"f1": value}

    @pytest.mark.parametrize(
        ("first", "then", "value"),
        [
            (b"\x0a\x02\x08\x01", b"\x0a\x02hi", {"f13": 105}),
            (b"\x0a\x02\x08\x01", b"\x0a\x00", {}),
            (b"\x0a\x02\x08\x01", b"\x0a\x01a", "a"),
            (b"\x0a\x03abc", b"\x0a\x02\x08\x01", "\x08\x01"),
            (b"\x0a\x01\xff", b"\x0a\x02hi", b"hi"),
            (b"\x0a\x00", b"\x0a\x02\x08\x01", {"f1": 1}),
            (b"\x08\x01\x08\x02", b"\x08\x03", [3]),
        ],
    )
    def test_a_guess_lasts_while_it_can(self, first, then, value):
        field = Protobuf()
        field.decode(first)
        assert field.decode(then) == {"f1": value}

    def test_an_edit_keeps_wire_types(self):
        hex = "15 07 00 00 00 0a 83 00 08 81 00"
        assert edited(Protobuf(), hex, f1={"f1": 2}, f2=9) == "15 09 00 00 00 0a 83 00 08 82 00"
        with pytest.raises(EncodeError, match="f2 would get another wire type"):
            edited(Protobuf(), hex, f2="a")


class TestBadInput:
    @pytest.mark.parametrize(
        ("hex", "complaint"),
        [
            ("1a 03 0a 7f 00", "move.to at byte 3: it claims a size of 127; 1 bytes follow"),
            ("1a ff ff ff ff 0f", "move at byte 1: it claims a size of 4,294,967,295"),
            ("12 02 61 ff", "name at byte 3: is not UTF-8"),
            ("08" + " ff" * 11, "seq at byte 1: a varint is longer than 10 bytes"),
            ("00 00", "byte 0: no field can have the number"),
            ("0f", "byte 0: there is no wire type 7"),
            ("7c", "a group ends that never began"),
            ("7b" * 5000, "nested more than 100 deep"),
        ],
    )
    def test_a_fault_has_its_place(self, hex, complaint):
        with pytest.raises(DecodeError, match=complaint):
            Protobuf(GAME, "Packet").decode(bytes.fromhex(hex))

    @pytest.mark.parametrize(("type", "tag"), [("Everything", b"\xf2\x01"), (None, b"\x12")])
    def test_depth(self, type, tag):
        field = Protobuf(type and GAME, type)
        deepest = nested(tag, MAX_DEPTH)
        assert field.encode(field.decode(deepest)) == deepest
        with pytest.raises(PastLimit):
            field.decode(nested(tag, MAX_DEPTH + 2))

    def test_unknown_fields_are_counted(self, monkeypatch):
        monkeypatch.setattr(guessing, "MAX_RECORDS", 3)
        assert Protobuf().decode(b"\x12\x04\x08\x01\x08\x01")
        with pytest.raises(PastLimit):
            Protobuf().decode(b"\x12\x04\x08\x01\x08\x01\x08\x01")

    def test_zeros_that_cost_the_peer_nothing_are_counted(self, monkeypatch):
        monkeypatch.setattr(reading, "MAX_SLOTS", 30)
        everything = Protobuf(GAME, "Everything")
        assert everything.decode(b"")
        with pytest.raises(PastLimit):
            everything.decode(nested(b"\xf2\x01", 3))


class TestSchemas:
    def test_a_descriptor_set_in_any_order_and_without_googles_own_files(self, tmp_path):
        files = descriptor_pb2.FileDescriptorSet.FromString(descriptor_set()).file
        own = [file for file in files if not file.name.startswith("google")]
        path = tmp_path / "game.pb"
        path.write_bytes(descriptor_pb2.FileDescriptorSet(file=own[::-1]).SerializeToString())
        assert Protobuf(path, "game.Move").shape.fields["speed"].doc == "In tiles a second."
        path.write_bytes(descriptor_pb2.FileDescriptorSet(file=own[1:]).SerializeToString())
        with pytest.raises(UsageError, match=r"lacks its import 'common/geometry\.proto'"):
            Protobuf(path, "Move")

    def test_an_import_from_the_projects_root_and_a_fault_inside_it(self, tmp_path):
        (folder := tmp_path / "a:b" / "v1").mkdir(parents=True)
        main = 'edition = "2023"; import "v1/part.proto"; message Main { Part part = 1; }'
        (folder / "main.proto").write_text(main)
        (folder / "part.proto").write_text('syntax = "proto3";\nmessage Part { int32 n = 1; }')
        assert Protobuf(folder / "main.proto").decode(b"\x0a\0") == {"part": {"n": 0}}
        (folder / "part.proto").write_text('syntax = "proto3";\nmessage Part { int n = 1; }')
        with pytest.raises(UsageError, match=f'{folder}/part.proto:2:16: "int" is not defined'):
            Protobuf(folder / "main.proto")

    @pytest.mark.parametrize(("main_end", "part_end"), ["\r\r", "\n\r", "\r\n", ("\r\n", "\r\n")])
    def test_a_comment_ends_at_any_line_end(self, tmp_path, main_end, part_end):
        def write(name, end, *lines):
            (tmp_path / name).write_bytes(end.join(['syntax = "proto3";', *lines]).encode())

        write("main.proto", main_end, "// a", 'import "part.proto";', "message M { P part = 1; }")
        write("part.proto", part_end, "message P {", "// A count.", "int32 n = 1;", "}")
        field = Protobuf(tmp_path / "main.proto")
        assert field.decode(b"\x0a\2\x08\7") == {"part": {"n": 7}}
        assert field.shape.fields["part"].fields["n"].doc == "A count."
        assert field.files == [tmp_path / "main.proto", tmp_path / "part.proto"]
        write("part.proto", part_end, "message P {", "int n = 1;", "}")
        with pytest.raises(UsageError, match=f"{tmp_path}/part.proto:3:1: "):
            Protobuf(tmp_path / "main.proto")

    def test_mistakes(self, tmp_path):
        (tmp_path / "junk.bin").write_bytes(b"\xff\xfe")
        for arguments, complaint in [
            ((GAME, "Pakcet"), "did you mean 'Packet'"),
            ((None, "Packet"), "needs a schema"),
            ((tmp_path / "gone.proto",), "no such file"),
            ((tmp_path,), "is not a file"),
            ((tmp_path / "junk.bin",), "neither a .proto file nor a descriptor set"),
        ]:
            with pytest.raises(UsageError, match=complaint):
                Protobuf(*arguments)


def test_the_libraries_are_loaded_only_when_used():
    code = (
        "import sys, midwire, midwire.cli.run, midwire.grammar as g;"
        "midwire.load_protocol('tetrinet');"
        "formats = 'protobuf', 'cbor', 'msgpack', 'socketio', 'envelope';"
        "assert not {f'midwire.grammar.{name}' for name in formats} & set(sys.modules);"
        "[midwire.load_protocol(name) for name in ('json', 'protobuf', 'raw')];"
        "assert not {'cbor2', 'google.protobuf', 'grpc_tools'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
