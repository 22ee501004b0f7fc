"""FILE.secrets: the true lines behind the masked ones of one capture."""

import hashlib
import io
import os
import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import BinaryIO, cast

from msgspec import Struct, structs

from ..errors import UsageError
from .input_file import InputFile
from .line import VERSION, Header, Line, decode, encode, is_blank


class _SecretLine(Struct):
    crc32: int
    """Of the masked `hex`, so that a line that was edited by hand keeps its edit."""
    line: Line


class RestoredLine(Line):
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
    return encode(
        [_SecretLine(_checksum(line), true[line.masked]) for line in lines if line.masked]
    )


def find_secrets(
    capture: Path, id: Callable[[], str], warn: Callable[[str], None]
) -> InputFile | None:
    """The secrets of the capture with this `id`, though either file may have been gzipped since."""
    names = dict.fromkeys([capture.name, capture.name.removesuffix(".gz")])
    paths = [capture.with_name(f"{name}.secrets{end}") for name in names for end in ("", ".gz")]
    complaints = []
    for path in filter(os.path.exists, paths):
        try:
            secrets = InputFile(path)
            with secrets.open() as file:
                header = decode(next((text for text in file if not is_blank(text)), b""), Header)
        except (UsageError, ValueError) as error:
            complaints.append(f"{path} is not used: {error}")
            continue
        if (header.midwire, header.id) == ("secrets", id()):
            return secrets
        complaints.append(f"{path} belongs to another capture, and is not used")
    for complaint in complaints:
        warn(complaint)
    return None


def restored(
    lines: Iterator[Line], secrets_file: InputFile, warn: Callable[[str], None]
) -> Iterator[Line]:
    """`lines` with their secrets. Any may have been left out, moved or repeated by hand."""
    with secrets_file.open() as file:
        secrets, secret, reached = _secrets(file), None, 0
        for line in lines:
            if not line.masked:
                yield line
                continue
            if line.masked < reached:
                file.seek(0)
                secrets, secret = _secrets(file), None
            reached = line.masked
            if not secret or secret.line.masked < reached:
                secret = next((each for each in secrets if each.line.masked >= reached), None)
            if secret and secret.line.masked == reached and secret.crc32 == _checksum(line):
                line = RestoredLine(**structs.asdict(line), public=line.hex or "")
                line.hex, line.disposition = secret.line.hex, secret.line.disposition
                line.masked = 0
            else:
                warn(f"{secrets_file.path} lacks some secrets, or their lines have been edited")
            yield line


def _secrets(file: BinaryIO) -> Iterator[_SecretLine]:
    for text in file:
        try:
            yield decode(text, _SecretLine)
        except ValueError:
            continue  # the header, or damage: the line that needed it is told of


def _checksum(line: Line) -> int:
    return zlib.crc32((line.hex or "").encode())
