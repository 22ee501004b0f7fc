"""Construct is the oracle: on random grammars, the interpreter must agree with its `parse`.

To search further than CI does, set MIDWIRE_ORACLE_SEEDS to a range such as `100:5000`.
"""

import enum
import inspect
import io
import os
import random
from contextlib import suppress

import construct as c
import pytest

from midwire.errors import DecodeError, EncodeError
from midwire.fields.paths import ABSENT, replaced, same, value_at, walk
from midwire.grammar.interpreter.grammar import StructGrammar
from midwire.grammar.interpreter.translate import Translator
from midwire.grammar.interpreter.windows import WindowNode
from tests.grammar.interpreter.generator import MAKERS, NEEDS_PACKAGE, NUMBERS, Generator, Trait
from tests.grammar.interpreter.support import cut

SEEDS = range(*map(int, os.environ.get("MIDWIRE_ORACLE_SEEDS", "0:8").split(":")))
NOT_GENERATED = {
    "Rebuffered": "it keeps the bytes of one parse for the next, so it is no oracle",
    "TimestampAdapter": "only the base of what Timestamp makes",
    **{name: f"generated if {package} is installed" for name, package in NEEDS_PACKAGE.items()},
}
RAW_COPY = {"data", "value", "offset1", "offset2", "length"}
ODD = [ABSENT, None, True, -1, 1 << 70, 1.5, "é" * 300, b"\xff", [], [[1]], {}]
PRIVATE = ("_io", "_flagsenum")
FAILS = object()


def test_every_construct_is_generated():
    def names_in(code):
        inner = [each for each in code.co_consts if inspect.iscode(each)]
        return set(code.co_names).union(*map(names_in, inner))

    def makes_a_construct(name):
        export = getattr(c, name)
        if inspect.isclass(export):
            return issubclass(export, c.Construct)
        return isinstance(export, c.Construct) or (inspect.isfunction(export) and name[0].isupper())

    generated = set(NUMBERS).union(*(names_in(maker.__code__) for maker in MAKERS))
    assert set(filter(makes_a_construct, c.__all__)) - generated - set(NOT_GENERATED) == set()


def normal(value):
    """Construct's value or midwire's, without what only one of them has."""
    if inspect.isfunction(value):
        return normal(value())
    if isinstance(value, c.LazyContainer):
        value = {key: value[key] for key in value}
    elif hasattr(value, "tolist"):
        value = value.tolist()
    elif hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        if "value" in value and dict.keys(value) <= RAW_COPY:
            return normal(value["value"])
        items = {str(key): normal(item) for key, item in dict.items(value) if key not in PRIVATE}
        return {key: item for key, item in items.items() if item is not None}
    if isinstance(value, list):
        return [normal(item) for item in value]
    if isinstance(value, enum.Enum):
        return value.name
    for kind in (bool, int, float, bytes):
        if isinstance(value, kind):
            return kind(value)
    return None if value is None else str(value)


class Trial:
    """One random grammar, after a byte that can always be edited."""

    def __init__(self, maker, seed):
        self.random = random.Random(f"{maker.__name__} {seed}")
        generator = Generator(self.random)
        self.sample = generator.sample(maker)
        self.traits = generator.traits
        self.construct = c.Struct("head" / c.Byte, "v" / self.sample.construct)
        self.grammar = StructGrammar(WindowNode(Translator()(self.construct)), {})

    def parse(self, data):
        """Construct's value and where it stopped, or FAILS and its error."""
        stream = io.BytesIO(data)
        try:
            value = self.construct.parse_stream(stream)
            end = stream.tell()
            return normal(value), end
        except Exception as error:
            return FAILS, error

    def messages(self):
        """A few that Construct builds. It cannot for some nestings, such as a seek in bits."""
        built = []
        for _ in range(3):
            with suppress(Exception):
                built.append(self.construct.build({"head": 1, "v": self.sample.value()}))
        return [data for data in built if self.parse(data)[0] is not FAILS]

    def mutations(self, data):
        if Trait.GOOD_BYTES_ONLY in self.traits:
            return
        yield data + b"\1\0"
        yield data[: self.random.randrange(len(data))]
        for _ in range(4):
            at = self.random.randrange(len(data))
            byte = self.random.choice([0, 1, 2, 7, 128, 255, data[at] ^ 1])
            yield data[:at] + bytes([byte]) + data[at + 1 :]

    def check_decoding(self, data):
        """The fields, if both agree that there are any."""
        expected, end_or_error = self.parse(data)
        try:
            fields = self.grammar.decode(data)
        except DecodeError as error:
            assert expected is FAILS, (data, error)
            return None
        if expected is FAILS:
            is_lenient = Trait.ONE_OF in self.traits and isinstance(end_or_error, c.ValidationError)
            assert is_lenient, (data, end_or_error)
            return None
        assert same(normal(fields), expected), (data, fields, expected)
        spans = self.grammar.spans(data)
        assert {span.path for span in spans} <= {path for path, _ in walk(fields)}
        return fields

    def check_other_bytes_are_kept(self, data, fields):
        assert self.grammar.encode(fields, data) == data
        edited = self.grammar.encode(fields | {"head": 9}, data)
        assert edited == b"\x09" + data[1:], (data, edited)

    def check_framing(self, data):
        if {Trait.FOREIGN, Trait.STOPS_EARLY} <= self.traits:
            return
        assert cut(self.construct, data + b"\1" * 3) == self.parse(data)[1], data

    def check_edits(self, data, fields, others):
        """Towards another message: one value at a time, and then all at once."""
        for path, new in walk(others):
            old = value_at(fields, path)
            is_value = type(old) is type(new) and not isinstance(new, dict | list)
            if is_value and not same(old, new):
                with suppress(EncodeError):
                    edited = self.grammar.encode(replaced(fields, path, new), data)
                    assert same(value_at(self.check_decoding(edited), path), new), (data, path)
                    assert self.grammar.edit(replaced(fields, path, new), fields, data) == edited
        for original in (data, None):
            try:
                edited = self.grammar.encode(others, original)
            except EncodeError as error:
                lacks_model = {Trait.OBJECTS, Trait.FOREIGN} <= self.traits
                is_position = Trait.POSITIONS in self.traits and "computed" in str(error)
                is_excused = lacks_model or is_position or Trait.MAY_REFUSE in self.traits
                assert is_excused, (original, others, error)
            else:
                found = self.check_decoding(edited)
                assert found is not None
                assert Trait.POSITIONS in self.traits or same(found, others), (original, others)

    def check_force(self, data, fields):
        """Whatever the fuzzer asks for is built or refused, and nothing else goes wrong."""
        path, _ = self.random.choice(list(walk(fields)))
        with suppress(EncodeError):
            self.grammar.encode(replaced(fields, path, self.random.choice(ODD)), data, force=True)
        for length in self.grammar.lengths(data):
            with suppress(EncodeError):
                self.grammar.with_length(data, length, length.value + 1)

    def run(self):
        messages = self.messages()
        for data in messages:
            fields = self.check_decoding(data)
            self.check_other_bytes_are_kept(data, fields)
            self.check_edits(data, fields, self.grammar.decode(messages[0]))
            self.check_force(data, fields)
            if self.sample.is_closed:
                self.check_framing(data)
            for mutation in self.mutations(data):
                if (fields := self.check_decoding(mutation)) is not None:
                    self.check_other_bytes_are_kept(mutation, fields)
                    if self.sample.is_closed and self.parse(mutation)[1] <= len(mutation):
                        self.check_framing(mutation)
        return len(messages)


@pytest.mark.parametrize("maker", MAKERS, ids=lambda maker: maker.__name__)
def test_the_interpreter_agrees_with_construct(maker):
    tried = 0
    for seed in SEEDS:
        try:
            tried += Trial(maker, seed).run()
        except Exception as error:
            error.add_note(f"with MIDWIRE_ORACLE_SEEDS={seed}:{seed + 1}")
            raise
    assert tried
