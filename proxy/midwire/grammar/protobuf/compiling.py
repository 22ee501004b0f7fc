"""A `.proto` file to a descriptor set, by Google's compiler as the package grpcio-tools has it."""

import os
import re
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from ...errors import UsageError

_PATIENCE_SECONDS = 60
_MOST_ERRORS = 5
_BARE_CR = re.compile(rb"\r(?!\n)")
_IMPORT = re.compile(rb"""\bimport\s*(?:\w+\s*)?["']([^"'\n\0]+)""")
_PLACED = re.compile(r"(?P<file>.+?):(?P<line>\d+):(?P<column>\d+): (?P<cause>(?!warning:).*)")


def import_folders(source: Path) -> list[Path]:
    """An import is relative to a project's root, which is most often above the file or here."""
    return list(dict.fromkeys([*source.parents, Path.cwd()]))


def find_import(name: str, source: Path) -> Path | None:
    places = (folder / name for folder in import_folders(source))
    return next(filter(os.path.isfile, places), None)


def compile_proto(source: Path) -> bytes:
    """With its imports and comments. `source` is absolute. Raises UsageError.

    It runs in a process of its own, since it writes errors straight to the descriptor, and would
    otherwise stay in memory for the whole run.
    """
    # Relative, because the compiler splits a folder's name at each colon.
    folders = [os.path.relpath(folder, source.parent) for folder in import_folders(source)]
    with tempfile.TemporaryDirectory(prefix="midwire-") as scratch:
        output, copies = Path(scratch, "descriptors"), Path(scratch, "sources")
        _copy_with_line_feeds(source, copies)
        if copies.exists():
            folders.insert(0, str(copies))
        first = copies / source.name if (copies / source.name).exists() else f"./{source.name}"
        command = [sys.executable, "-P", "-m", "grpc_tools.protoc", str(first)]
        command += [f"--proto_path={folder}" for folder in folders]
        command += ["--include_imports", "--include_source_info", f"-o{output}"]
        try:
            done = subprocess.run(
                command,
                cwd=source.parent,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_PATIENCE_SECONDS,
                check=False,
            )
        except subprocess.TimeoutExpired:
            raise UsageError(f"{source} did not compile in {_PATIENCE_SECONDS} seconds") from None
        if done.returncode:
            errors = done.stderr.decode(errors="replace").replace(f"{copies}/", "")
            raise UsageError(_complaint(errors, source))
        return output.read_bytes()


def _copy_with_line_feeds(source: Path, folder: Path) -> None:
    """Copy each file that has a bare CR, behind which the compiler would go on with a comment."""
    names = [source.name]
    for name in names:
        path = find_import(name, source)
        if path is None or os.path.isabs(name) or ".." in Path(name).parts:
            continue  # the compiler refuses it
        with suppress(OSError):
            text, count = _BARE_CR.subn(b"\n", path.read_bytes())
            names += set(map(os.fsdecode, _IMPORT.findall(text))).difference(names)
            if count:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(text)


def _complaint(output: str, source: Path) -> str:
    errors = []
    for found in filter(None, map(_PLACED.fullmatch, output.splitlines())):
        file = os.path.normpath(find_import(found["file"], source) or found["file"])
        errors.append(f"{file}:{found['line']}:{found['column']}: {found['cause']}")
    last_words = output.strip().rpartition("\n")[2]
    return "\n".join(errors[:_MOST_ERRORS]) or f"{source} does not compile: {last_words}"
