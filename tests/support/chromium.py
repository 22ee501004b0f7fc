"""Headless Chromium from PATH, driven by Playwright."""

import contextlib
import shutil

from playwright.sync_api import sync_playwright

_NAMES = ("chromium", "chromium-browser", "google-chrome")
_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]

PATH = next(filter(None, map(shutil.which, _NAMES)), None)


@contextlib.contextmanager
def chromium():
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=PATH, args=_FLAGS) as browser,
    ):
        yield browser
