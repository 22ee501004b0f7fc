"""The files that a running program is made of, and the parts of an executable."""

import contextlib
import os
import re
import shlex
import shutil
import struct
from pathlib import Path

from . import process_tree

_SCRIPTS = frozenset({".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".php", ".lua"})
_RUNS_OTHERS = re.compile(
    r"(ba|da|z)?sh|env|setpriv|nice|timeout|sleep|docker|java|node|(python|ruby|perl|php|lua)[\d.]*"
)
_OURS = Path(__file__).parent
"""Where the launcher of an isolated target is."""
_ELF64 = b"\x7fELF\x02\x01"


def program_files(command: str, pid: int | None) -> list[Path]:
    """The executables and scripts of `command` and of process `pid`, without interpreters."""
    words: list[str] = []
    with contextlib.suppress(ValueError):
        words = shlex.split(command)
    programs = [Path(found) for word in words[:1] if (found := shutil.which(word))]
    scripts = [Path(word) for word in words]
    for member in process_tree.family(pid) if pid else ():
        folder = Path(f"/proc/{member}")
        with contextlib.suppress(OSError):
            programs.append((folder / "exe").readlink())
            arguments = (folder / "cmdline").read_bytes().split(b"\0")
            scripts += [folder / "cwd" / os.fsdecode(each) for each in arguments]
    files = [each for each in programs if not _RUNS_OTHERS.fullmatch(each.name)]
    files += [each for each in scripts if each.suffix in _SCRIPTS and each.parent != _OURS]
    return list(dict.fromkeys(each.resolve() for each in files if os.path.isfile(each)))


def elf_sections(content: bytes) -> dict[bytes, bytes]:
    """By name. Empty unless `content` is a little-endian 64-bit ELF file with a section table."""
    if not content.startswith(_ELF64):
        return {}
    try:
        table, entry_size, count, names_index = struct.unpack_from("<Q10xHHH", content, 0x28)
        headers = [
            struct.unpack_from("<I20xQQ", content, table + index * entry_size)
            for index in range(count)
        ]
        names = headers[names_index][1]
        return {
            content[names + name : content.index(0, names + name)]: content[start : start + size]
            for name, start, size in headers
        }
    except (struct.error, IndexError, ValueError):
        return {}
