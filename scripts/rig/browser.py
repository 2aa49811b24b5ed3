"""A headless Chromium, driven by Playwright."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from playwright.sync_api import Browser, sync_playwright


@contextmanager
def chromium() -> Iterator[Browser]:
    """Runs the browser that $CHROMIUM names, or else the one on the PATH."""
    program = shutil.which(os.environ.get("CHROMIUM", "chromium"))
    if program is None:
        raise RuntimeError("Chromium is missing: run scripts/install chromium, or set CHROMIUM")
    with sync_playwright() as playwright:
        options = ["--disable-gpu", "--disable-quic", "--disable-lcd-text"]
        yield playwright.chromium.launch(executable_path=program, args=options)
