import shutil
from typing import Any, NamedTuple

import pytest

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]


class Visit(NamedTuple):
    page: Any
    errors: list[str]
    other_requests: list[str]


# Playwright keeps an event loop running, which would break later tests that start their own.
@pytest.fixture(scope="module")
def chromium():
    if not (program := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    api = pytest.importorskip("playwright.sync_api", reason="playwright is not installed")
    with api.sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=QUIET)
        yield browser
        browser.close()


@pytest.fixture
def visit(chromium, tmp_path):
    """Open HTML from a file, offline: `visit(html, width=390, color_scheme="dark")`."""

    def open_page(html, width=1200, **options):
        file = tmp_path / "page.html"
        file.write_text(html, encoding="utf-8")
        page = chromium.new_page(viewport={"width": width, "height": 900}, offline=True, **options)
        seen = Visit(page, [], [])
        page.on("console", lambda m: m.type == "error" and seen.errors.append(m.text))
        page.on("pageerror", lambda error: seen.errors.append(str(error)))
        page.on("request", lambda r: r.url != file.as_uri() and seen.other_requests.append(r.url))
        page.goto(file.as_uri())
        return seen

    yield open_page
    for context in chromium.contexts:
        context.close()
