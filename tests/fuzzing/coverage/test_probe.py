import os
import subprocess
import tempfile
from pathlib import Path

import pytest
import trio

from midwire import Pipeline, load_protocol
from midwire.capture import open_capture
from midwire.fuzzing.coverage import CoverageProbe, CoverageSource, count_edges
from midwire.replay import open_harness
from tests.support.toolchains import build_with_afl, modern_python
from tests.targets import deep

C_SOURCE = r"""
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
int main(int argc, char **argv) {
    if (!strcmp(argv[1], "sesame")) puts("word");
    if (strtoul(argv[1], NULL, 10) == 0xC0FFEE42) puts("number");
}
"""
FAR_SOURCE = """
#include <stdlib.h>
#include <sys/shm.h>
int main() { ((char *)shmat(atoi(getenv("__AFL_SHM_ID")), 0, 0))[5000000] = 1; }
"""
PYTHON_SOURCE = """
import json, sys
def never(): return "unseen"
if sys.argv[1] in ("sesame", b"bytes", -0xC0FFEE42):
    print("word")
json.loads(sys.argv[2])
"""


@pytest.fixture
def probe():
    with CoverageProbe() as probe:
        yield probe


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("afl")
    (folder / "main.c").write_text(C_SOURCE)
    return build_with_afl(folder / "main.c", folder / "main")


@pytest.fixture
def script(tmp_path):
    (tmp_path / "main.py").write_text(PYTHON_SOURCE)
    return f"{modern_python()} {tmp_path}/main.py"


def output_of(probe, command):
    probe.clear()
    environment = os.environ | probe.environment()
    done = subprocess.run(
        probe.command(command), shell=True, env=environment, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def trace(probe, command):
    output_of(probe, command)
    return probe.read()


def test_a_plain_program_has_no_coverage(probe):
    assert trace(probe, "true") == 0
    assert (probe.source, probe.comparisons(), probe.constants()) == (None, [], [])


def test_a_build_for_afl_is_noticed_behind_a_shell(probe, program):
    first = trace(probe, f"sh -c '{program} a; true'")
    assert probe.source is CoverageSource.AFL
    assert trace(probe, f"{program} b") == first
    assert trace(probe, f"{program} sesame") & ~first


def test_the_operands_of_comparisons_are_read(probe, program):
    output_of(probe, f"{program} 77")
    probe.clear_comparisons()
    output_of(probe, f"{program} 1234")
    pairs = [{left, right} for left, right, _ in probe.comparisons()]
    assert {b"1234", b"sesame"} in pairs
    assert {1234, 0xC0FFEE42} in pairs
    assert {77, 0xC0FFEE42} not in pairs


def test_an_edge_far_into_a_large_map_is_read(probe, tmp_path):
    (tmp_path / "far.c").write_text(FAR_SOURCE)
    far = build_with_afl(tmp_path / "far.c", tmp_path / "far")
    assert trace(probe, str(far)).bit_length() > 8 * 4_999_000


def test_no_segment_is_left_behind():
    with CoverageProbe() as probe:
        segment = probe.environment()["__AFL_SHM_ID"]
    listed = [line.split()[1] for line in Path("/proc/sysvipc/shm").read_text().splitlines()]
    assert segment not in listed


def test_only_the_users_python_counts(probe, script):
    first = trace(probe, f"{script} a 1")
    assert probe.source is CoverageSource.PYTHON
    assert count_edges(first) == 2
    assert trace(probe, f"{script} b ' [1, {{}}]'") == first
    assert trace(probe, f"{script} sesame 1") & ~first


def test_the_constants_of_python_that_ran_are_read(probe, script):
    output_of(probe, f"{script} a 1")
    assert {b"sesame", b"bytes", -0xC0FFEE42} <= set(probe.constants())
    assert b"unseen" not in probe.constants()


def test_a_python_keeps_its_own_path_and_sitecustomize(probe, script, tmp_path):
    (tmp_path / "own").mkdir()
    (tmp_path / "own/sitecustomize.py").write_text("print('mine')")
    (tmp_path / "main.py").write_text("import sys, sitecustomize; print(sitecustomize, sys.path)")
    command = f"PYTHONPATH={tmp_path}/own {script}"
    assert output_of(probe, command) == subprocess.getoutput(command) + "\n"
    assert probe.source is CoverageSource.PYTHON


def test_an_installed_program_counts_and_its_dependencies_do_not(probe, tmp_path):
    packages = tmp_path / "site-packages"
    packages.mkdir()
    (packages / "server.py").write_text("import dependency; name = 'of the server'")
    (packages / "dependency.py").write_text("name = 'of a dependency'")
    output_of(probe, f"PYTHONPATH={packages} {modern_python()} -m server")
    assert b"of the server" in probe.constants()
    assert b"of a dependency" not in probe.constants()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can change the user")
@pytest.mark.parametrize(("user", "has_operands"), [("nobody", True), ("daemon", False)])
def test_a_target_that_runs_as_another_user_still_starts(probe, user, has_operands):
    async def play(command):
        pipeline = Pipeline(load_protocol("lines"))
        opened = open_harness(
            pipeline, to="127.0.0.1:{port}", command=command, instrumentation=probe
        )
        async with opened as harness:
            await harness.play(open_capture(deep.STORE_RECORDING).items(pipeline))

    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        trio.run(play, f"setpriv --reuid={user} {deep.store_target(Path(folder))}")
    assert count_edges(probe.read()) > 20
    assert bool(probe.comparisons()) == has_operands
