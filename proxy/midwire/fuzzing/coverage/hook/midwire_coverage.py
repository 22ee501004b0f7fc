"""Counts a Python program's branches as AFL++'s runtime would, and notes its constants.

Only the user's code counts: all that is outside the standard library and site-packages, and the
installed package that the program starts in. Other code is looked at once, and then costs nothing.

Places in both tables come from checksums. They are then the same in every process and after every
restart, and no lock is needed.
"""

import os
import sys
from binascii import crc32
from collections.abc import Iterable, Iterator
from types import CodeType
from typing import Any

SEGMENTS = "MIDWIRE_COVERAGE"
MAP_BYTES = 8 << 20
"""The most that AFL++ can ask for."""
PYTHON_MARK = MAP_BYTES
CONSTANT_SLOTS, SLOT_BYTES = 8192, 64
"""A slot holds a kind, a length and a value."""

_EDGES = 32749  # a prime; every case pays for reading them all
_NUMBER, _STRING = 1, 2
_MOST_PROBES = 8
_FREE_TOOLS = 3, 4
_INSTALLED = "site-packages", "dist-packages"


def start() -> None:
    """The program must run as it would have, whatever goes wrong here."""
    monitoring = vars(sys)["monitoring"]
    try:
        edges, constants = map(int, os.environ[SEGMENTS].split())
        tool = next(tool for tool in _FREE_TOOLS if monitoring.get_tool(tool) is None)
        counts = _attach(edges, PYTHON_MARK + 1)
        table = _attach(constants, CONSTANT_SLOTS * SLOT_BYTES)
    except (ImportError, KeyError, StopIteration):
        return
    _BranchCounter(monitoring, tool, counts, table).start()


def read_constants(table: memoryview) -> list[int | bytes]:
    constants: list[int | bytes] = []
    for slot, kind in enumerate(bytes(table[::SLOT_BYTES])):
        if kind:
            entry = bytes(table[slot * SLOT_BYTES : (slot + 1) * SLOT_BYTES])
            value = entry[2 : 2 + entry[1]]
            constants.append(int.from_bytes(value, signed=True) if kind == _NUMBER else value)
    return constants


class _BranchCounter:
    def __init__(self, monitoring: Any, tool: int, counts: memoryview, table: memoryview) -> None:
        self._monitoring, self._tool, self._counts, self._table = monitoring, tool, counts, table
        self._library = os.path.dirname(os.__file__) + os.sep
        self._launchers = os.path.dirname(sys.executable)
        self._main_package: str | None = None
        self._bases: dict[int, int] = {}
        """By the id of a code object, whose own hash is slow."""
        self._kept: list[CodeType] = []
        """So that no id is used again."""

    def start(self) -> None:
        monitoring, events = self._monitoring, self._monitoring.events
        monitoring.use_tool_id(self._tool, "midwire")
        monitoring.register_callback(self._tool, events.PY_START, self._on_call)
        monitoring.register_callback(self._tool, events.BRANCH, self._on_branch)
        monitoring.set_events(self._tool, events.PY_START)

    def _on_call(self, code: CodeType, offset: int) -> object:
        if id(code) not in self._bases:
            if not self._is_users(code):
                return self._monitoring.DISABLE
            self._watch(code)
        self._on_branch(code, 0, 0)
        return None

    def _on_branch(self, code: CodeType, source: int, destination: int) -> None:
        edge = 1 + (self._bases[id(code)] + source * 7919 + destination) % _EDGES
        count = self._counts[edge]
        if count < 255:
            self._counts[edge] = count + 1

    def _is_users(self, code: CodeType) -> bool:
        path = code.co_filename
        package = _installed_package(path)
        if not package:
            is_generated = path.startswith("<")
            is_launcher = os.path.dirname(path) == self._launchers
            if is_generated or is_launcher or path.startswith(self._library) or path == __file__:
                return False
        if self._main_package is None and code.co_name == "<module>":
            self._main_package = package
        return not package or package == self._main_package

    def _watch(self, code: CodeType) -> None:
        name = f"{code.co_filename}:{code.co_qualname}:{code.co_firstlineno}"
        self._bases[id(code)] = crc32(name.encode(errors="replace"))
        self._kept.append(code)
        self._counts[PYTHON_MARK] = 1
        self._monitoring.set_local_events(self._tool, code, self._monitoring.events.BRANCH)
        for kind, value in _flattened(code.co_consts):
            if 0 < len(value) <= SLOT_BYTES - 2:
                self._store(bytes([kind, len(value)]) + value)

    def _store(self, entry: bytes) -> None:
        for probe in range(_MOST_PROBES):
            start = (crc32(entry) + probe) % CONSTANT_SLOTS * SLOT_BYTES
            place = self._table[start : start + len(entry)]
            if not place[0] or place == entry:
                place[:] = entry
                return


def _flattened(constants: Iterable[object]) -> Iterator[tuple[int, bytes]]:
    for constant in constants:
        if isinstance(constant, tuple | frozenset):
            yield from _flattened(constant)
        elif isinstance(constant, bytes):
            yield _STRING, constant
        elif isinstance(constant, str):
            yield _STRING, constant.encode(errors="replace")
        elif type(constant) is int:
            yield _NUMBER, constant.to_bytes(constant.bit_length() // 8 + 1, signed=True)


def _installed_package(path: str) -> str:
    parts = path.split(os.sep)
    for place, part in enumerate(parts[:-1]):
        if part in _INSTALLED:
            return parts[place + 1]
    return ""


def _attach(segment: int, size: int) -> memoryview:
    """Memory that nobody reads, if this process may not have that segment."""
    import ctypes  # some builds of Python lack it

    shmat = ctypes.CDLL(None).shmat
    shmat.restype = ctypes.c_void_p
    address = shmat(segment, None, 0)
    if address == ctypes.c_void_p(-1).value:
        return memoryview(bytearray(size))
    return memoryview((ctypes.c_ubyte * size).from_address(address)).cast("B")
