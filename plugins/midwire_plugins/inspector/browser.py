"""Opening the page for a person, and never for a script."""

import os
import subprocess
import sys


def person_is_watching() -> bool:
    if sys.platform == "darwin":
        has_display = "SSH_CONNECTION" not in os.environ
    else:
        has_display = bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))
    return has_display and os.isatty(0) and os.isatty(2)


def open_browser(link: str) -> None:
    """In a process apart, as a browser may block, print among the messages or die of Ctrl-C."""
    subprocess.Popen(
        [sys.executable, "-I", "-m", "webbrowser", "-t", link],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
