import shutil

import pytest


@pytest.fixture(scope="session")
def browser():
    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)
    if program is None:
        pytest.skip("needs Chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=program, args=["--disable-gpu"])
        yield chromium
        chromium.close()


@pytest.fixture
def open_page(browser):
    """Open a file as a Playwright page, offline. A script error or a web request fails the test."""
    context = browser.new_context(offline=True, viewport={"width": 1280, "height": 900})
    context.set_default_timeout(20_000)
    faults = []
    context.on("weberror", lambda fault: faults.append(str(fault.error)))
    context.on("request", lambda asked: asked.url.startswith("http") and faults.append(asked.url))

    def open_file(path):
        page = context.new_page()
        page.goto(path.resolve().as_uri())
        return page

    yield open_file
    context.close()
    assert not faults
