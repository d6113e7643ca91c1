"""A page in a real browser."""

import shutil
from contextlib import contextmanager

import pytest

from tests.support import BROWSER_SKIP_REASON


@contextmanager
def open_page(path, width=1280, height=800):
    """It fails on any message, error or request to the network."""
    from playwright.sync_api import sync_playwright

    chromium = (
        shutil.which("chromium") or shutil.which("chromium-browser") or pytest.skip(BROWSER_SKIP_REASON)
    )
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page(
            viewport={"width": width, "height": height}
        )
        problems = []
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", problems.append)
        page.on(
            "request",
            lambda sent: sent.url.startswith(("file:", "data:", "blob:")) or problems.append(sent.url),
        )
        page.goto(path.as_uri())
        yield page
        assert not problems
