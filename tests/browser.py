"""The Chromium on PATH, without its own traffic."""

import shutil
from contextlib import contextmanager

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
_FLAGS = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
_FLAGS += ["--disable-background-networking", "--disable-component-update"]


@contextmanager
def new_tab():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=CHROMIUM, args=_FLAGS)
        yield browser.new_context(offline=True).new_page()
        browser.close()


def open_review(tab, path):
    tab.goto(path.absolute().as_uri())
    tab.wait_for_selector("#facts dd")
