"""Whether a person came back to the same problem within 48 hours, seen through salted hashes."""

import hmac
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from gaitwatch.vitals._detectors.markers import is_return, markers
from gaitwatch.vitals._observation import RETURN_WINDOW, Observation

# An id that many people share, such as "anonymous", has far more visits than this in 48 hours.
_MOST_LATER = 200


class Visit(Struct, array_like=True):
    """Who had a session, and about what. Only its `salted` form is stored, for 48 hours."""

    id: str
    person: str
    start: datetime
    end: datetime
    about: frozenset[str]
    opened_with: frozenset[str]
    recurrence: bool
    # Whether the host has said if the person came back.
    is_stated: bool = False

    def salted(self, salt: bytes) -> "Visit":
        def hashed(text: str) -> str:
            data = f"{self.person}\x1f{text}".encode(errors="backslashreplace")
            return hmac.digest(salt, data, "sha256")[:12].hex()

        def hidden(found: frozenset[str]) -> frozenset[str]:
            return frozenset(f"{one.partition(':')[0]}:{hashed(one)}" for one in found)

        return replace(
            self, person=hashed(""), about=hidden(self.about), opened_with=hidden(self.opened_with)
        )


def visit_of(
    observation: Observation, user: str | None, texts: Sequence[str], recurrence: bool
) -> Visit | None:
    start, end = observation.started_at, observation.ended_at
    if not (user and start and end):
        return None
    person = f"{observation.agent}\x1f{user}"
    return Visit(observation.id, person, start, end, markers(texts), markers(texts[:1]), recurrence)


def returned_to(visits: Iterable[Visit]) -> set[str]:
    """The ids of the sessions that a later one of the same person came back to."""
    ordered = sorted(visits, key=lambda visit: (visit.person, visit.start))
    places = [(visit.person, visit.start) for visit in ordered]
    found = set()
    for earlier in (visit for visit in ordered if not visit.is_stated):
        first = bisect_left(places, (earlier.person, earlier.end))
        for later in ordered[first : first + _MOST_LATER]:
            if later.person != earlier.person or later.start - earlier.end > RETURN_WINDOW:
                break
            if later.id != earlier.id and is_return(
                earlier.about, later.opened_with, recurrence=later.recurrence
            ):
                found.add(earlier.id)
                break
    return found


def as_of(observation: Observation, now: datetime) -> Observation:
    """Until its 48 hours have passed a session does not count, even if the person is back.

    Counting early returns alone would push the rate up.
    """
    end = observation.ended_at
    is_early = observation.follow_up is not None and end and now - end < RETURN_WINDOW
    return replace(observation, follow_up=None) if is_early else observation
