"""Print constraints.txt, with each of midwire's own dependencies at its declared lower bound."""

import re
import tomllib
from pathlib import Path

ROOT = Path(__file__).parent.parent

pins = dict(line.lower().split("==") for line in (ROOT / "constraints.txt").read_text().split())
for requirement in tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]:
    bound = re.match(r"([\w.-]+)>=([^,;]+)", requirement)
    if not bound:
        raise SystemExit(f"pyproject.toml gives no lower bound in {requirement!r}")
    pins[bound[1].lower()] = bound[2]
for name, version in pins.items():
    print(f"{name}=={version}")
