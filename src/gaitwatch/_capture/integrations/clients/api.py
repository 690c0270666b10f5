"""What one of a provider's APIs has to say of itself."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from gaitwatch._core.values import Json


class Assembly(Protocol):
    """Puts a streamed reply together."""

    def add(self, event: Json) -> Json | None:
        """Take the next event. Once all its calls are known, give the reply as if unstreamed."""


class Api(NamedTuple):
    """`path` is how its URL ends, and `messages` the field of a request with the conversation."""

    provider: str
    path: str
    messages: str
    assembly: Callable[[], Assembly]
