"""FILE.secrets: the true lines behind the masked ones of one capture."""

import hashlib
import io
import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO, cast

from msgspec import Struct, structs

from .files import secrets_path
from .line import VERSION, Header, Line, decode, encode, is_blank


class _Secret(Struct):
    crc32: int
    """Of the masked `hex`, so that a line that was edited by hand keeps its edit."""
    line: Line


class Restored(Line):
    public: str = ""
    """The `hex` that the capture itself holds."""

    def blanked(self) -> list[bytes]:
        """The words that were overwritten, where blanking left all else in its place."""
        true, public = self.arrived, bytes.fromhex(self.public)
        runs = re.finditer(rb"\*+", public) if len(true) == len(public) else ()
        covered = [true[run.start() : run.end()] for run in runs if run[0] not in true]
        return [word for run in covered for word in re.findall(rb"[ -~]+", run)]


def digest(foreign: BinaryIO) -> str:
    """What stands for the `id` of a file that has no header."""
    return hashlib.file_digest(cast(io.BufferedReader, foreign), "sha256").hexdigest()


def heading(id: str) -> bytes:
    return encode([Header("secrets", VERSION, id)])


def encode_secrets(lines: Sequence[Line], true: dict[int, Line]) -> bytes:
    return encode([_Secret(_checksum(line), true[line.masked]) for line in lines if line.masked])


def open_secrets(
    capture: Path, id: Callable[[], str], stack: ExitStack, warn: Callable[[str], None]
) -> BinaryIO | None:
    """The secrets of the capture with this `id`, past their heading, if they are there."""
    path = secrets_path(capture)
    try:
        file = stack.enter_context(path.open("rb"))
        header = decode(next((text for text in file if not is_blank(text)), b""), Header)
    except FileNotFoundError:
        return None
    except (OSError, ValueError) as error:
        warn(f"{path} is not used: {getattr(error, 'strerror', error)}")
        return None
    if (header.midwire, header.id) == ("secrets", id()):
        return file
    warn(f"{path} belongs to another capture, and is not used")
    return None


def restored(lines: Iterator[Line], file: BinaryIO, warn: Callable[[str], None]) -> Iterator[Line]:
    """`lines` with their secrets. Any may have been left out, moved or repeated by hand."""
    start, reached = file.tell(), 0
    secrets, secret = _secrets(file), None
    for line in lines:
        if line.masked:
            if line.masked < reached:
                file.seek(start)
                secrets, secret = _secrets(file), None
            reached = line.masked
            if not secret or secret.line.masked < reached:
                secret = next((each for each in secrets if each.line.masked >= reached), None)
            if secret and secret.line.masked == reached and secret.crc32 == _checksum(line):
                line = Restored(**structs.asdict(line), public=line.hex or "")
                line.hex, line.disposition, line.masked = (
                    secret.line.hex,
                    secret.line.disposition,
                    0,
                )
            else:
                warn(f"{file.name} lacks some secrets, or their lines have been edited")
        yield line


def _secrets(file: BinaryIO) -> Iterator[_Secret]:
    for text in file:
        try:
            yield decode(text, _Secret)
        except ValueError:
            continue  # the line that needed it is told of


def _checksum(line: Line) -> int:
    return zlib.crc32((line.hex or "").encode())
