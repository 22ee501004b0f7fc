import shutil
import subprocess
import sys

from tests.docs.page import ROOT, blocks

MISTAKE = """
from midwire.api import start_proxy

start_proxy("lines", to=9000).wait_for("a").feilds
"""


def test_the_manuals_scripts_pass_strict_mypy_and_a_slip_does_not(tmp_path):
    for block in blocks(ROOT / "docs/python.md"):
        if block.language == "python" and "midwire_proxy" not in block.code:
            (tmp_path / (block.file_name or f"example_{block.line}.py")).write_text(block.code)
    shutil.copy(ROOT / "docs/examples/roster.py", tmp_path)
    (tmp_path / "slip.py").write_text(MISTAKE)
    command = [sys.executable, "-m", "mypy", "--strict", "--no-error-summary", "."]
    output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    assert [line.partition(";")[0] for line in output.splitlines()] == [
        'slip.py:4: error: "Message" has no attribute "feilds"'
    ]
