"""What Linux's /proc says of a process and its descendants. Elsewhere all of it is empty."""

import contextlib
import mmap
import os
import re
from functools import lru_cache
from pathlib import Path

_PROC = Path("/proc")
_LEAK_CHECKER = re.compile(r"/lib(?:clang_rt\.)?(?:hw)?[al]san[.-]")
_LEAK_CHECKER_MARKS = b"libasan.so", b"liblsan.so", b"LeakSanitizer has encountered"


def threads(pid: int) -> list[int]:
    return [int(name) for name in _listing(_PROC / f"{pid}/task")]


def family(pid: int) -> list[int]:
    """`pid` and its descendants, parents first."""
    members = [pid]
    for member in members:
        for thread in threads(member):
            members += map(int, read_proc(f"{member}/task/{thread}/children").split())
    return members


def owns_socket(pid: int, inode: int) -> bool:
    """Whether `pid` or a descendant has that socket open."""
    for member in family(pid):
        folder = _PROC / f"{member}/fd"
        for name in _listing(folder):
            with contextlib.suppress(OSError):
                if os.readlink(folder / name) == f"socket:[{inode}]":
                    return True
    return False


def is_traced(pid: int) -> bool:
    return bool(re.search(r"^TracerPid:\s*[1-9]", read_proc(f"{pid}/status"), re.MULTILINE))


def has_leak_checker(pid: int) -> bool:
    """Whether it runs with LeakSanitizer, which AddressSanitizer includes."""
    if _LEAK_CHECKER.search(read_proc(f"{pid}/maps")):
        return True
    try:
        program = (_PROC / f"{pid}/exe").resolve()
        return _links_leak_checker(program, program.stat().st_mtime)
    except (OSError, ValueError):
        return False


@lru_cache(64)
def _links_leak_checker(program: Path, modified: float) -> bool:
    with program.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as content:
        return any(content.find(mark) >= 0 for mark in _LEAK_CHECKER_MARKS)


def read_proc(name: str) -> str:
    try:
        return (_PROC / name).read_text(errors="replace")
    except OSError:
        return ""


def _listing(folder: Path) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []
