"""A schema file, through Google's descriptors, to the layouts of its messages."""

import importlib
import os
from collections.abc import Iterator
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool
from google.protobuf.message import DecodeError as BadDescriptorSet

from ...errors import UsageError, explain, suggest
from .compiling import compile_proto, find_import
from .layout import Cardinality, FieldLayout, MessageLayout
from .scalars import SCALARS, UNCHECKED_STRING, ScalarType, enum_type
from .wire import GROUP, LENGTH

MAX_SCHEMA_SIZE = 64 << 20

_Field = descriptor_pb2.FieldDescriptorProto
_MESSAGES_OF_FILE = descriptor_pb2.FileDescriptorProto.MESSAGE_TYPE_FIELD_NUMBER
_NESTED_MESSAGES = descriptor_pb2.DescriptorProto.NESTED_TYPE_FIELD_NUMBER
_FIELDS = descriptor_pb2.DescriptorProto.FIELD_FIELD_NUMBER

_loaded: dict[Path, "ProtoSchema"] = {}


def load_schema(name: str | PathLike[str]) -> "ProtoSchema":
    """It is read again only if one of its files has changed. Raises UsageError."""
    path = Path(os.path.abspath(name))
    if path not in _loaded or _loaded[path].is_stale():
        _loaded[path] = ProtoSchema(path)
    return _loaded[path]


class ProtoSchema:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._versions = {path: _version(path)}
        files, is_source = _descriptor_set(path)
        if is_source:
            imports = (find_import(file.name, path) for file in files)
            self._versions |= {each: _version(each) for each in imports if each and each != path}
        self.files = list(self._versions)
        self._pool = _pool_of(files, path)
        self._messages: dict[str, Any] = {}
        """The declaration of each, by its full name."""
        self._comments: dict[str, str] = {}
        self._proto2_files = {file.name for file in files if file.syntax in ("", "proto2")}
        imported = {name for file in files for name in file.dependency}
        self._own: list[str] = []
        """The outermost messages of the files that no other imports."""
        for file in files:
            self._declare(file)
            if file.name not in imported:
                self._own += [_qualified(file.package, each.name) for each in file.message_type]
        self._layouts: dict[str, MessageLayout] = {}

    def is_stale(self) -> bool:
        return any(_version(path) != version for path, version in self._versions.items())

    def layout_of(self, name: str | None) -> MessageLayout:
        """By its full name or the end of that; with none, the one message that no other holds."""
        full_name = self._full_name(name) if name else self._only_outermost()
        unfilled: list[MessageLayout] = []
        layout = self._layout(full_name, unfilled)
        for each in unfilled:  # it grows, where a recursion would be as deep as the schema
            self._fill(each, unfilled)
        for each in unfilled:
            each.shapes.update({key: field.make_shape() for key, field in each.by_name.items()})
        return layout

    def _full_name(self, name: str) -> str:
        name = name.removeprefix(".")
        if name in self._messages:
            return name
        alike = [each for each in self._messages if each.endswith(f".{name}")]
        if len(alike) == 1:
            return alike[0]
        if alike:
            raise UsageError(f"{self._path.name} has several {name!r}: {', '.join(alike)}")
        known = [each for each in self._messages if not each.startswith("google.protobuf.")]
        if "." not in name:
            known = [each.rpartition(".")[2] for each in known]
        raise UsageError(f"{self._path.name} has no message type {name!r}; {suggest(name, known)}")

    def _only_outermost(self) -> str:
        held = {
            field.type_name.removeprefix(".")
            for name, message in self._messages.items()
            for field in message.field
            if field.type_name != f".{name}"
        }
        outermost = [name for name in self._own if name not in held] or self._own
        if not outermost:
            raise UsageError(f"{self._path.name} declares no message")
        if len(outermost) > 1:
            raise UsageError(
                f"say which type of {self._path.name} is sent, with --type, or with --client-type "
                f"and --server-type; choose from: {', '.join(outermost)}"
            )
        return outermost[0]

    def _declare(self, file: Any) -> None:
        comments = {
            tuple(place.path): " ".join(
                f"{place.leading_comments} {place.trailing_comments}".split()
            )
            for place in file.source_code_info.location
            if place.leading_comments or place.trailing_comments
        }
        if file.package == "google.protobuf":
            comments = {}  # they run to pages
        for name, path, message in _messages_in(file.message_type, file.package, _MESSAGES_OF_FILE):
            self._messages[name] = message
            self._comments[name] = comments.get(path, "").strip("* ")
            for index, field in enumerate(message.field):
                comment = comments.get((*path, _FIELDS, index), "")
                self._comments[f"{name}.{field.name}"] = comment.strip("* ")

    def _layout(self, name: str, unfilled: list[MessageLayout]) -> MessageLayout:
        if name not in self._layouts:
            self._layouts[name] = MessageLayout(name, self._comments.get(name, ""))
            unfilled.append(self._layouts[name])
        return self._layouts[name]

    def _fill(self, layout: MessageLayout, unfilled: list[MessageLayout]) -> None:
        message = self._pool.FindMessageTypeByName(layout.name)
        is_entry = message.GetOptions().map_entry
        for field in *message.fields, *self._pool.FindAllExtensions(message):
            is_taken = field.name in layout.by_name
            name = field.full_name.replace(".", "_") if is_taken else field.name
            scalar, inner = None, None
            if field.message_type:
                inner = self._layout(field.message_type.full_name, unfilled)
                wire_type = GROUP if field.type == _Field.TYPE_GROUP else LENGTH
            else:
                scalar = self._scalar(field)
                wire_type = scalar.wire_type
            cardinality = _cardinality(field)
            if is_entry and scalar:
                cardinality = Cardinality.IMPLICIT
            doc = self._comments.get(field.full_name, "")
            is_secret = field.GetOptions().debug_redact
            layout.add(
                FieldLayout(
                    field.number, name, cardinality, wire_type, scalar, inner, doc, is_secret
                )
            )
        declared = self._messages[layout.name].field
        made_for_optional = {field.oneof_index for field in declared if field.proto3_optional}
        for index, oneof in enumerate(message.oneofs):
            if index not in made_for_optional:
                members = [layout.by_name[field.name] for field in oneof.fields]
                layout.oneofs.append(members)
                for member in members:
                    member.rivals = tuple(other.name for other in members if other is not member)

    def _scalar(self, field: Any) -> ScalarType:
        if field.enum_type:
            return enum_type({value.name: value.number for value in field.enum_type.values})
        if field.type == _Field.TYPE_STRING and field.file.name in self._proto2_files:
            return UNCHECKED_STRING
        return SCALARS[_Field.Type.Name(field.type).removeprefix("TYPE_").lower()]


def _cardinality(field: Any) -> Cardinality:
    if field.message_type and field.message_type.GetOptions().map_entry:
        return Cardinality.MAP
    if field.is_repeated:
        return Cardinality.PACKED if field.is_packed else Cardinality.REPEATED
    if field.is_required:
        return Cardinality.REQUIRED
    return Cardinality.OPTIONAL if field.has_presence else Cardinality.IMPLICIT


def _messages_in(
    messages: Any, scope: str, *path: int
) -> Iterator[tuple[str, tuple[int, ...], Any]]:
    """Each with its full name, and the path by which its comments are filed."""
    for index, message in enumerate(messages):
        name = _qualified(scope, message.name)
        yield name, (*path, index), message
        yield from _messages_in(message.nested_type, name, *path, index, _NESTED_MESSAGES)


def _qualified(scope: str, name: str) -> str:
    return f"{scope}.{name}" if scope else name


def _version(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


def _descriptor_set(path: Path) -> tuple[list[Any], bool]:
    """The files that it describes, and whether it had to be compiled."""
    try:
        if path.exists() and not path.is_file():
            raise UsageError(f"the schema {path} is not a file")
        with path.open("rb") as file:
            data = file.read(MAX_SCHEMA_SIZE + 1)
    except OSError as error:
        raise UsageError(f"cannot read the schema {path}: {explain(error)}") from None
    if len(data) > MAX_SCHEMA_SIZE:
        raise UsageError(f"the schema {path} is larger than {MAX_SCHEMA_SIZE >> 20} MiB")
    with suppress(BadDescriptorSet):
        files = list(descriptor_pb2.FileDescriptorSet.FromString(data).file)
        if files and all(file.name for file in files):
            return files, False
    if path.suffix != ".proto" and b"message" not in data:
        raise UsageError(f"{path} is neither a .proto file nor a descriptor set")
    return list(descriptor_pb2.FileDescriptorSet.FromString(compile_proto(path)).file), True


def _pool_of(files: list[Any], path: Path) -> Any:
    """Each file goes in after its imports. Any of Google's own that it lacks join `files`."""
    pool, added = descriptor_pool.DescriptorPool(), set()
    by_name = {file.name: file for file in files}

    def add(name: str) -> None:
        if name in added:
            return
        added.add(name)
        if name not in by_name:
            files.append(by_name.setdefault(name, _well_known(name, path)))
        for dependency in by_name[name].dependency:
            add(dependency)
        pool.Add(by_name[name])

    try:
        for name in list(by_name):
            add(name)
    except (TypeError, RecursionError) as error:
        raise UsageError(f"{path} is not a valid descriptor set: {error}") from None
    return pool


def _well_known(name: str, path: Path) -> Any:
    stem = name.removeprefix("google/protobuf/").removesuffix(".proto")
    if name == f"google/protobuf/{stem}.proto" and stem.isidentifier():
        with suppress(ImportError):
            module = importlib.import_module(f"google.protobuf.{stem}_pb2")
            return descriptor_pb2.FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb)
    raise UsageError(f"{path} lacks its import {name!r}; make it with protoc --include_imports")
