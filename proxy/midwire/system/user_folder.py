"""Where midwire keeps what belongs to one user."""

import os
from pathlib import Path


def user_folder() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "midwire")
