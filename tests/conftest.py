import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def cases_directory():
    """Return the directory of the tests' input files."""
    return Path(__file__).parent / "cases"


@pytest.fixture(scope="session")
def playwright():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as instance:
        yield instance


def find_executable(*names):
    return next(filter(None, map(shutil.which, names)), None)


def launch_chromium(playwright):
    """Return a Chromium instance. If none is installed, skip the test, unless BNSL_FULL_TESTS is set, as in CI."""
    path = find_executable("chromium", "chromium-browser", "google-chrome")
    if path is None and not os.environ.get("BNSL_FULL_TESTS"):
        pytest.skip("needs Chromium")
    return playwright.chromium.launch(executable_path=path)


def launch_firefox(playwright):
    """Return the system's Firefox, driven by WebDriver BiDi. Skip the test if it is absent or incompatible."""
    from playwright.sync_api import Error

    path = find_executable("firefox-esr", "firefox")
    if path is None:
        pytest.skip("needs Firefox")
    instance = playwright.firefox.launch(channel="moz-firefox", executable_path=path)
    try:
        instance.new_context().close()
    except Error as error:
        instance.close()
        if "unknown command" not in error.message:
            raise
        pytest.skip(f"Firefox {instance.version} lacks a BiDi command that this Playwright sends: {error.message}")
    return instance


@pytest.fixture(scope="session", params=["chromium", "firefox"])
def browser(request, playwright):
    """Yield an instance of each browser in turn."""
    instance = {"chromium": launch_chromium, "firefox": launch_firefox}[request.param](playwright)
    yield instance
    instance.close()


@pytest.fixture
def open_page(browser):
    """Yield a function that opens an HTML file offline. Any script error or failed request fails the test."""
    context = browser.new_context(offline=True)
    errors = []

    def record_error(error):
        errors.append(error)

    def open_file(path, width=1200):
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 800})
        page.on("pageerror", record_error)
        page.on("requestfailed", record_error)
        if browser.browser_type.name == "firefox":
            page.emulate_media = lambda **_: pytest.skip("WebDriver BiDi cannot emulate print media")
            page.go_back = lambda: pytest.skip("Playwright does not detect a page that Firefox restores from its cache")
        page.goto(Path(path).as_uri())
        return page

    yield open_file
    context.close()
    assert not errors
