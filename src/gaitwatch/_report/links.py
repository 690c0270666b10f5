"""The addresses of the dashboard's pages."""

from collections.abc import Mapping
from urllib.parse import urlencode


def page(path: str, asked: Mapping[str, object] | None = None, **more: object) -> str:
    given = {name: value for name, value in {**(asked or {}), **more}.items() if value is not None}
    return f"/{path}?{urlencode(given, safe=':')}" if given else f"/{path}"


def agent(name: str | None, **more: object) -> str:
    return page("agent", None, name=name or "", **more)
