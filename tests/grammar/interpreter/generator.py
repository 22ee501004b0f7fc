"""Random Construct grammars, with values for them.

Each function in `MAKERS` makes a `Sample` of one kind, and draws the samples that go inside it.
"""

import base64
import enum
import importlib.util
import ipaddress
import json
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import construct as c
from construct import this
from cryptography.hazmat.primitives.ciphers import Cipher, aead, algorithms, modes

from midwire.grammar import Json, MsgPack
from midwire.grammar.text import Decimal, Words

# ruff: noqa: E731


@dataclass(frozen=True)
class Sample:
    construct: Any
    value: Callable[[], Any]
    """Draws a value, as Construct's `build` takes it."""
    is_fixed: bool = False
    """Whether it has a size that never varies, and is not zero."""
    is_closed: bool = True
    """Whether its own bytes tell where it ends."""
    may_be_empty: bool = False


MAKERS = []
NEEDS_PACKAGE = {"Timestamp": "arrow", "CompressedLZ4": "lz4", "Numpy": "numpy"}
NUMBERS = [name for name in c.__all__ if name.startswith(("Int", "Float")) and name[-1] in "bln"]
NUMBERS += ["Byte", "Short", "Int", "Long", "Half", "Single", "Double"]


class Trait(enum.Enum):
    """What a test must allow for in a grammar."""

    GOOD_BYTES_ONLY = "Construct skips checks, hangs or does harm on bad bytes"
    ONE_OF = "a value outside a OneOf decodes"
    POSITIONS = "some values tell where they lie, and so change with an edit"
    OBJECTS = "some values are objects, which only an old value tells how to make"
    FOREIGN = "Construct runs a part of it"
    STOPS_EARLY = "Construct itself would read further than is needed to find the end"
    MAY_REFUSE = "not every two of its values can be edited into one another"


class Generator:
    def __init__(self, random):
        self.random = random
        self.traits = set()
        self._depth = 0

    def sample(self, maker=None, wanted=lambda sample: True):
        while True:
            before = set(self.traits)
            choices = MAKERS if self._depth < 3 else [number, flag, counted_text, fixed_bytes]
            self._depth += 1
            sample = (maker or self.random.choice(choices))(self)
            self._depth -= 1
            if wanted(sample):
                return sample
            self.traits = before

    def closed(self):
        return self.sample(wanted=lambda each: each.is_closed and not each.may_be_empty)

    def fixed(self):
        return self.sample(wanted=lambda each: each.is_fixed)

    def pick(self, *choices):
        return self.random.choice(choices)

    def byte(self):
        return self.pick(0, 1, 2, 255, self.random.randrange(256))

    def data(self, size=None):
        """Bytes that hold no zero."""
        size = self.random.randrange(5) if size is None else size
        return bytes(self.random.randrange(1, 256) for _ in range(size))

    def text(self):
        return "".join(self.random.choices("abé", k=self.random.randrange(4)))

    def several(self, sample, count=None):
        count = self.random.randrange(4) if count is None else count
        return [sample.value() for _ in range(count)]


def maker(function):
    packages = [NEEDS_PACKAGE[name] for name in NEEDS_PACKAGE if name in function.__code__.co_names]
    if all(importlib.util.find_spec(package) for package in packages):
        MAKERS.append(function)
    return function


def around(inner, construct, **changes):
    return replace(inner, construct=construct, **changes)


def record(inner, *members, value):
    """A struct that has some bytes of its own, and ends in `inner`."""
    return Sample(c.Struct(*members), value, is_closed=inner.is_closed)


def tail(inner, construct):
    return around(inner, construct, is_fixed=False, is_closed=False, may_be_empty=True)


def checksum(data):
    return zlib.crc32(data) & 0xFF


class Colour(enum.IntEnum):
    red = 1
    blue = 2


# Values


@maker
def number(g):
    field = g.pick(
        getattr(c, g.pick(*NUMBERS)), c.Byte, c.FormatField("<", "h"), c.BytesInteger(5, True, True)
    )
    return Sample(field, lambda: g.random.randrange(100), is_fixed=True)


@maker
def varint(g):
    return Sample(g.pick(c.VarInt, c.ZigZag), lambda: g.pick(0, 5, 300, 1 << 40))


@maker
def flag(g):
    return Sample(c.Flag, lambda: g.pick(True, False), is_fixed=True)


@maker
def fixed_bytes(g):
    field = g.pick(c.Bytes(2), c.Hex(c.Bytes(2)), c.HexDump(c.Bytes(2)))
    return Sample(field, lambda: g.data(2), is_fixed=True)


@maker
def rest(g):
    if g.pick(True, False):
        return tail(Sample(None, g.data), c.GreedyBytes)
    return tail(
        Sample(None, g.text),
        g.pick(c.GreedyString("utf8"), c.StringEncoded(c.GreedyBytes, "latin1")),
    )


@maker
def counted_text(g):
    return Sample(c.PascalString(g.pick(c.Byte, c.VarInt), g.pick("utf8", "utf16")), g.text)


@maker
def ended_text(g):
    encoding = g.pick("utf8", "utf_16_le", "utf_32_be")
    if g.pick(True, False):
        return Sample(c.CString(encoding), g.text)
    return Sample(c.PaddedString(12, encoding), g.text, is_fixed=True)


@maker
def constant(g):
    field = g.pick(c.Const(b"MG"), c.Const(7, c.Short), c.Const(b"x", c.Padded(2, c.Bytes(1))))
    return Sample(field, lambda: None, is_fixed=True)


@maker
def names(g):
    g.traits.add(Trait.OBJECTS)
    field, values = g.pick(
        (c.Enum(c.Byte, Colour), ["red", "blue", 9]),
        (c.Mapping(c.Byte, {None: 0, "one": 1, Colour.blue: 2}), [None, "one", Colour.blue]),
        (c.Mapping(c.Bytes(2), {"get": b"GT", "put": b"PT"}), ["get", "put"]),
        (c.FlagsEnum(c.Byte, a=1, b=2, both=3), [0, 1, 2, 3]),
    )
    return Sample(field, lambda: g.pick(*values), is_fixed=True)


@maker
def validated(g):
    class Odd(c.Validator):
        def _validate(self, value, context, path):
            return value % 2

    g.traits.add(Trait.ONE_OF)
    small = c.ExprValidator(c.Byte, c.obj_ < 9)
    field = g.pick(c.OneOf(c.Short, [1, 3]), c.NoneOf(c.Byte, [0, 2]), small, Odd(c.Byte))
    return Sample(field, lambda: g.pick(1, 3), is_fixed=True)


@maker
def adapted_value(g):
    g.traits.add(Trait.OBJECTS)

    class Negated(c.SymmetricAdapter):
        def _decode(self, value, context, path):
            return -value

    address = ipaddress.ip_address
    field, values = g.pick(
        (Negated(c.Int16sb), [0, -5, 9]),
        (c.ExprSymmetricAdapter(c.Byte, c.obj_ ^ 5), [0, 5, 200]),
        (c.ExprAdapter(c.Byte, c.obj_ / 4, lambda v, _: int(v * 4)), [0.0, 1.25]),
        (c.ExprAdapter(c.Byte, lambda v, _: v or None, lambda v, _: v or 0), [None, 4]),
        (
            c.ExprAdapter(c.Bytes(4), lambda v, _: address(v), lambda v, _: v.packed),
            [address("192.0.2.1"), address("192.0.2.2")],
        ),
    )
    return Sample(field, lambda: g.pick(*values), is_fixed=True)


@maker
def adapted_json(g):
    field = c.ExprAdapter(
        c.Prefixed(c.Byte, c.GreedyBytes),
        lambda data, _: json.loads(data) if data else data,
        lambda value, _: json.dumps(value).encode(),
    )
    return Sample(field, lambda: g.pick({"a": g.byte()}, [1, None], None, "x"))


@maker
def adapted_structure(g):
    class Boxed(c.Adapter):
        def _decode(self, value, context, path):
            return {"box": value}

        def _encode(self, value, context, path):
            return value["box"]

    inner = g.sample()
    return around(inner, Boxed(inner.construct), value=lambda: {"box": inner.value()})


@maker
def named_tuple(g):
    g.traits.add(Trait.OBJECTS)
    inner = g.pick(c.Struct("a" / c.Byte, "b" / c.Flag), c.Sequence(c.Byte, c.Flag))
    field = c.NamedTuple("pair", "a b", inner)
    return Sample(field, lambda: field.factory(g.byte(), g.pick(True, False)), is_fixed=True)


@maker
def part_of_list(g):
    field, value = g.pick(
        (c.Slicing(c.Byte[4], 4, 1, 3, empty=0), lambda: [g.byte(), g.byte()]),
        (c.Indexing(c.Byte[3], 3, 1, empty=0), g.byte),
        (c.Filter(c.obj_ != 0, c.PrefixedArray(c.Byte, c.Byte)), lambda: list(g.data())),
    )
    return Sample(field, value)


@maker
def timestamp(g):
    g.traits.add(Trait.OBJECTS)
    field = g.pick(c.Timestamp(c.Int32ub, 1, 1970), c.Timestamp(c.Int32ub, "msdos", "msdos"))
    return Sample(field, lambda: field.parse(g.pick(b"H\x9a\x8c\x22", b"I\x21\0\0")), is_fixed=True)


@maker
def pickled(g):
    g.traits.add(Trait.GOOD_BYTES_ONLY)
    return Sample(c.Pickled, lambda: g.pick([1, None], [g.byte()]))


@maker
def array_of_numpy(g):
    g.traits |= {Trait.GOOD_BYTES_ONLY, Trait.MAY_REFUSE}
    return Sample(c.Numpy, lambda: importlib.import_module("numpy").array([g.byte(), 2]))


# Structure


@maker
def struct(g):
    first, last = g.closed(), g.sample()
    members = "a" / first.construct, "b" / last.construct * "A docstring"
    kind = g.pick(c.Struct, c.Struct, lambda *members: c.AlignedStruct(2, *members))
    if kind is not c.Struct and not last.is_closed:
        kind = c.Struct
    value = lambda: {"a": first.value(), "b": last.value()}
    return Sample(kind(*members), value, first.is_fixed and last.is_fixed, last.is_closed)


@maker
def sequence(g):
    first, last = g.closed(), g.sample()
    field = c.Sequence(first.construct, c.Pass, last.construct)
    return Sample(field, lambda: [first.value(), None, last.value()], is_closed=last.is_closed)


@maker
def focused(g):
    g.traits.add(Trait.FOREIGN)
    inner = g.sample()
    field = c.FocusedSeq(g.pick("x", lambda _: "x"), c.Const(b"<"), "x" / inner.construct)
    return Sample(field, inner.value, is_closed=inner.is_closed)


@maker
def transparent(g):
    inner = g.sample()
    wrap = g.pick(
        c.Subconstruct,
        lambda field: c.Renamed(field, newparsed=lambda value, context: None),
        lambda field: c.LazyBound(lambda: field),
        lambda field: c.Default(field, inner.value()),
    )
    return around(inner, wrap(inner.construct), is_fixed=False)


@maker
def lazy(g):
    g.traits.add(Trait.GOOD_BYTES_ONLY)
    field, value = g.pick(
        (c.Lazy(c.Short), g.byte),
        (
            c.LazyStruct("a" / c.Byte, "b" / c.CString("utf8")),
            lambda: {"a": g.byte(), "b": g.text()},
        ),
        (c.LazyArray(2, c.Short), lambda: [g.byte(), g.byte()]),
    )
    return Sample(field, value, may_be_empty=True)  # to `parse`, it fits even past the end


@maker
def for_debugging(g):
    g.traits.add(Trait.GOOD_BYTES_ONLY)
    inner = c.Struct("a" / c.Byte)
    field = g.pick(c.Debugger(inner), inner.compile(), inner + c.Probe(this.a))
    assert isinstance(inner.compile(), c.Compiled)
    return Sample(field, lambda: {"a": g.byte()})


@maker
def recursive(g):
    tree = c.Struct("kids" / c.PrefixedArray(c.Byte, c.LazyBound(lambda: tree)))

    def value(depth=0):
        return {"kids": [value(depth + 1) for _ in range(g.random.randrange(3 - depth))]}

    return Sample(tree, value)


@maker
def array(g):
    item = g.closed()
    field = c.Array(2, item.construct, discard=g.random.random() < 0.1)
    if field.discard:
        g.traits.add(Trait.MAY_REFUSE)
    return Sample(field, lambda: g.several(item, 2), item.is_fixed)


@maker
def counted_array(g):
    item = g.closed()
    if g.pick(True, False):
        return Sample(c.PrefixedArray(c.Byte, item.construct), lambda: g.several(item))
    count = g.pick(c.Byte, c.Rebuild(c.Byte, c.len_(this.all)))
    element = c.Struct("i" / c.Index, "x" / item.construct)

    def value():
        items = [{"x": each} for each in g.several(item)]
        return {"n": len(items), "all": items}

    return Sample(c.Struct("n" / count, "all" / element[this.n]), value)


@maker
def greedy_range(g):
    item = g.closed()
    return tail(Sample(None, lambda: g.several(item)), c.GreedyRange(item.construct))


@maker
def ended_list(g):
    item = g.closed()
    element = c.Struct("more" / c.Flag, "x" / item.construct)

    def value():
        items = [{"more": True, "x": each} for each in g.several(item)]
        return [*items, {"more": False, "x": item.value()}]

    return Sample(c.RepeatUntil(lambda last, *_: not last["more"], element), value)


@maker
def stopped(g):
    inner = g.sample()
    members = "k" / c.Flag, c.StopIf(this.k), "x" / inner.construct
    return record(
        inner, *members, value=lambda: g.pick({"k": True}, {"k": False, "x": inner.value()})
    )


@maker
def stopped_list(g):
    g.traits.add(Trait.MAY_REFUSE)  # only an old message can give the element that stops it
    field = c.GreedyRange(c.FocusedSeq("x", "x" / c.Byte, c.StopIf(this.x == 0)))
    return tail(Sample(None, lambda: [*g.data(), 0]), field)


@maker
def computed(g):
    members = "a" / c.Byte, "b" / c.Computed(this.a + 1), c.Check(this.b > 0), c.Padding(1)
    return Sample(c.Struct(*members), lambda: {"a": g.byte()}, is_fixed=True)


@maker
def keyed(g):
    masked = c.ExprSymmetricAdapter(c.Byte, lambda value, context: value ^ context.key)
    field = c.Struct("key" / c.Byte, "x" / masked)
    return Sample(field, lambda: {"key": g.byte(), "x": g.byte()}, is_fixed=True)


# Alternatives


@maker
def switch(g):
    cases = {1: g.sample(), 2: g.sample()}
    constructs = {key: case.construct for key, case in cases.items()}
    body = c.Switch(this.k, constructs, default=g.pick(c.Pass, c.Error))

    def value():
        key = g.pick(1, 2)
        return {"k": key, "x": cases[key].value()}

    is_closed = all(case.is_closed for case in cases.values())
    return Sample(c.Struct("k" / c.Byte, "x" / body), value, is_closed=is_closed)


@maker
def conditional(g):
    inner = g.sample()
    body = g.pick(
        c.If(this.k, inner.construct), c.IfThenElse(this.k, inner.construct, c.Const(b"-"))
    )
    value = lambda: g.pick({"k": False, "x": None}, {"k": True, "x": inner.value()})
    return record(inner, "k" / c.Flag, "x" / body, value=value)


@maker
def select(g):
    g.traits.add(Trait.STOPS_EARLY)
    first, second = g.sample(), g.sample()
    ways = [
        c.Struct(c.Const(b"LONG"), "a" / first.construct),
        c.Struct(c.Const(b"SUM"), "b" / second.construct),
    ]
    is_closed = first.is_closed and second.is_closed
    if g.pick(True, False):
        ways[0] = c.Prefixed(c.Short, ways[0])
    value = lambda: g.pick({"a": first.value()}, {"b": second.value()})
    g.traits.add(Trait.POSITIONS)  # `build` starts each alternative at offset 0
    return Sample(c.Select(*ways), value, is_closed=is_closed)


@maker
def optional(g):
    inner = g.closed()
    field = c.Optional(c.Struct("k" / c.Byte, "x" / inner.construct))
    return tail(Sample(None, lambda: g.pick(None, {"k": 1, "x": inner.value()})), field)


@maker
def union(g):
    g.traits.add(Trait.MAY_REFUSE)  # one member at a time
    field = c.Union(g.pick(0, "a"), "a" / c.Short, "b" / c.Bytes(2), "c" / c.Byte)
    return Sample(field, lambda: {"a": g.byte() * 3})


@maker
def peek(g):
    g.traits |= {Trait.MAY_REFUSE, Trait.POSITIONS}  # an edit may not change what is peeked at
    seen = g.pick(c.Byte, c.OneOf(c.Byte, [1, 2]), c.Mapping(c.Byte, {"a": 1}), c.Const(b"\1"))
    body = c.IfThenElse(lambda context: context.p is None, c.Short, c.Int16ul)
    return Sample(c.Struct("p" / c.Peek(seen), "x" / body), lambda: {"x": g.pick(257, 514, 0)})


# Extents


@maker
def prefixed(g):
    inner = g.sample()
    length, includes = g.pick((c.Short, False), (c.Short, True), (c.VarInt, False))
    ended = c.FocusedSeq("x", "x" / inner.construct, c.Terminated)
    return Sample(c.Prefixed(length, g.pick(inner.construct, ended), includes), inner.value)


@maker
def sized_by_field(g):
    in_pairs = c.ExprAdapter(c.Byte, c.obj_ * 2, c.obj_ // 2)
    either_width = c.IfThenElse(g.pick(True, False), c.Byte, c.Short)
    length, size = g.pick(
        (c.Byte, this.n), (c.VarInt, this.n * 2), (in_pairs, this.n), (either_width, this.n)
    )

    def value():
        count = g.pick(0, 2, 4)
        return {"n": count, "x": g.data(size({"n": count}))}

    body = g.pick(c.Bytes(size), c.FixedSized(size, c.GreedyBytes))
    return Sample(c.Struct("n" / length, "x" / body), value)


@maker
def padded(g):
    inner = g.fixed()
    size = inner.construct.sizeof() + g.pick(0, 2)
    field = g.pick(
        c.Padded(size, inner.construct, b"."),
        c.FixedSized(size, inner.construct),
        c.Aligned(4, inner.construct),
    )
    return around(inner, field)


@maker
def null_terminated(g):
    term = g.pick(b"\0", b"\0\0")
    value = lambda: g.data(g.pick(0, 2, 4))
    ended = c.NullTerminated(c.GreedyBytes, term)
    before = c.NullTerminated(c.GreedyBytes, term, consume=False)
    with_end = c.NullTerminated(c.GreedyBytes, term, include=True)
    return g.pick(
        Sample(ended, value),
        Sample(c.FocusedSeq("x", "x" / before, c.Seek(len(term), 1)), value),
        tail(Sample(None, value), with_end),
        tail(Sample(None, value), c.NullTerminated(c.GreedyBytes, term, require=False)),
        tail(Sample(None, value), c.NullStripped(c.GreedyBytes, g.pick(term, b"\0\1"))),
    )


@maker
def trailer(g):
    inner = g.sample()
    members = "x" / c.OffsettedEnd(-1, inner.construct), "last" / c.Byte
    value = lambda: {"x": inner.value(), "last": g.byte()}
    return Sample(c.Struct(*members), value, is_closed=False)


@maker
def positions(g):
    g.traits |= {Trait.POSITIONS, Trait.MAY_REFUSE}  # two fields read the same byte
    first = "at" / c.Tell, "a" / c.Byte
    field = g.pick(
        c.Struct(*first, "b" / c.Pointer(this.at, c.Byte)),
        c.Struct(*first, c.Seek(this.at), "b" / c.Byte),
        c.Struct(*first, "b" / c.RestreamData(lambda context: bytes([context.a]), c.Byte)),
    )
    return Sample(field, lambda: dict.fromkeys("ab", g.byte()))


@maker
def pointed_at(g):
    g.traits.add(Trait.POSITIONS)
    inner = g.pick(Sample(c.Short, g.byte), Sample(c.Bytes(2), lambda: g.data(2)))
    field = c.Struct("at" / c.Tell, c.Padding(2), "x" / c.Pointer(this.at, inner.construct))
    return Sample(field, lambda: {"x": inner.value()})


@maker
def summed(g):
    inner = g.closed()
    check = c.Checksum(c.Byte, checksum, this.f.data)
    members = (
        "f" / c.RawCopy(inner.construct),
        "sum" / g.pick(check, c.IfThenElse(True, check, c.Byte)),
    )
    return Sample(c.Struct(*members), lambda: {"f": {"value": inner.value()}, "sum": None})


# Other bytes


@maker
def bits(g):
    members = "a" / c.Bit, "f" / c.Flag, c.Padding(2), "n" / c.Nibble
    value = lambda: {"a": g.pick(0, 1), "f": g.pick(True, False), "n": 2}
    if g.pick(True, False):
        field = c.BitStruct(*members, "v" / c.Octet[this.n])
        return Sample(field, lambda: value() | {"v": [g.byte(), 0]})
    field = c.Bitwise(c.Struct(*members, "v" / c.Bytewise(c.Int16ul), "w" / c.BitsInteger(8, True)))
    return Sample(field, lambda: value() | {"v": g.byte(), "w": -3}, is_fixed=True)


@maker
def swapped(g):
    inner = g.fixed()
    return around(inner, g.pick(c.ByteSwapped, c.BitsSwapped)(inner.construct))


@maker
def restreamed(g):
    flip = lambda data: bytes(byte ^ 1 for byte in data)
    field = c.Restreamed(c.PascalString(c.Byte, "utf8"), flip, 1, flip, 1, lambda size: size)
    return Sample(field, g.text)


@maker
def recoded(g):
    class Base64(c.Tunnel):
        def _decode(self, data, context, path):
            return base64.b64decode(data)

        def _encode(self, data, context, path):
            return base64.b64encode(data)

    inner = g.sample()
    cipher = Cipher(algorithms.AES(bytes(16)), modes.CTR(bytes(16)))
    wrap = g.pick(
        Base64,
        lambda field: c.Compressed(field, g.pick("zlib", "gzip", "bzip2", "hex", "zlib_codec")),
        lambda field: c.Transformed(field, base64.b16decode, None, base64.b16encode, None),
        lambda field: c.ProcessXor(g.pick(7, b"ab"), field),
        lambda field: c.ProcessRotateLeft(3, 1, field),
        lambda field: c.EncryptedSym(field, cipher),
        lambda field: c.EncryptedSymAead(field, aead.AESGCM(bytes(16)), bytes(12)),
    )
    return tail(inner, wrap(inner.construct))


@maker
def lz4(g):
    inner = g.sample()
    return tail(inner, c.CompressedLZ4(inner.construct))


# Formats


@maker
def serialized(g):
    g.traits.add(Trait.STOPS_EARLY)
    field = g.pick(MsgPack(), c.Prefixed(c.Byte, Json()), c.NullTerminated(Json()))
    return Sample(field, lambda: g.pick({"a": g.byte(), "b": [g.text()]}, [None], g.text()))


@maker
def digits(g):
    inner = g.sample()
    length = c.NullTerminated(Decimal(), b";")
    if g.pick(True, False):
        return Sample(c.Prefixed(length, inner.construct), inner.value)
    line = c.NullTerminated(Words("SET", "x" / Decimal()), b"\n")
    return Sample(line, lambda: {"x": g.byte()})


# Classes of a user's own


@maker
def subclass(g):
    g.traits.add(Trait.FOREIGN)

    class Own(c.Struct):
        def _parse(self, stream, context, path):
            return super()._parse(stream, context, path)

    class Alike(c.Struct):
        pass

    inner = g.sample()
    field = g.pick(Own, Own, Alike)("x" / inner.construct, "y" / c.Computed(1))
    return around(inner, field, value=lambda: {"x": inner.value()})


@maker
def own_construct(g):
    class Line(c.Construct):
        def _parse(self, stream, context, path):
            line = stream.readline()
            if not line.endswith(b"\n"):
                raise c.StreamError("no line")
            return line.strip().decode()

        def _build(self, text, stream, context, path):
            stream.write(text.encode() + b"\n")
            return text

    return Sample(Line(), g.text)
