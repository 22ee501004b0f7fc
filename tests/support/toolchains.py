"""The compilers and interpreters that coverage needs."""

import functools
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

_CHECK = "import ctypes, sys; sys.monitoring; print(sys.executable)"


@functools.cache
def find_modern_python():
    names = [os.environ.get("MIDWIRE_MODERN_PYTHON"), sys.executable]
    names += [f"python3.{minor}" for minor in (12, 13, 14)]
    # Version managers keep their Pythons side by side.
    names += sorted(Path(sys.base_prefix).parent.glob("3.1[2-9]*/bin/python"))
    for name in filter(shutil.which, filter(None, names)):
        tried = subprocess.run([name, "-c", _CHECK], capture_output=True, text=True)
        if tried.returncode == 0:
            return tried.stdout.strip()
    return None


def modern_python():
    """Python 3.12 or newer."""
    return find_modern_python() or pytest.skip("set MIDWIRE_MODERN_PYTHON to a Python 3.12")


def build_with_afl(source, program, *flags, comparisons=True):
    if not shutil.which("afl-clang-fast"):
        pytest.skip("afl++ is not installed")
    environment = os.environ | {"AFL_QUIET": "1"}
    if comparisons:
        environment["AFL_LLVM_CMPLOG"] = "1"
    command = ["afl-clang-fast", "-O1", "-g", *flags, "-o", program, source]
    subprocess.run(command, env=environment, check=True, stdout=subprocess.DEVNULL)
    return program
