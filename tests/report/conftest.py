import pytest

from tests.support.browser import watched


@pytest.fixture
def visit(chromium, tmp_path):
    """Open HTML from a file, offline: `visit(html, width=390, color_scheme="dark")`."""

    def open_page(html, width=1200, **options):
        file = tmp_path / "page.html"
        file.write_text(html, encoding="utf-8")
        page = chromium.new_page(viewport={"width": width, "height": 900}, offline=True, **options)
        seen = watched(page, file.as_uri().__eq__)
        page.goto(file.as_uri())
        return seen

    yield open_page
    for context in chromium.contexts:
        context.close()
