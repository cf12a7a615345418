import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from harness.needs import missing

expect.set_options(timeout=15_000)


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        missing("needs chromium or google-chrome on the PATH")
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=["--disable-background-networking"])


@pytest.fixture
def visit(browser):
    """Opens the console as a user. The test fails on a script's error, a breach of the policy or a call elsewhere."""
    contexts, faults = [], []

    def opened(estate, user, path="/", **options):
        contexts.append(browser.new_context(base_url=estate.url("console"), **options))
        page = contexts[-1].new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda said: "Content Security Policy" in said.text and faults.append(said.text))
        page.on("request", lambda asked: asked.url.startswith("http://127.0.0.1:") or faults.append(asked.url))
        page.goto(path)
        page.get_by_role("button", name=f"Sign in as {user}").click()
        page.wait_for_url(path)
        return page

    yield opened
    for context in contexts:
        context.close()
    assert faults == []
