"""One entry of the feedback log, and the checks that it must pass."""

import re
from collections.abc import Mapping
from datetime import datetime
from typing import Literal, get_args

import msgspec
from msgspec import Struct

from gaitwatch._core.errors import InputError
from gaitwatch._core.times import parse_time
from gaitwatch._core.values import NOT_JSON, as_number, kind_of
from gaitwatch._core.wording import suggestion

# A line says so only from version 2 on, as the proposal's entries have no such field.
FORMAT_VERSION = 1
MAX_TEXT = 500
MAX_COUNT = 10**12

Status = Literal["success", "partial", "failed", "escalated"]
STATUSES: tuple[Status, ...] = get_args(Status)

_CONFLICT = re.compile(rb"<{7}|={7}|>{7}|\|{7}")


class Feedback(Struct, kw_only=True, frozen=True, omit_defaults=True):
    """What a caller says of one piece of work that it delegated. None is unknown."""

    timestamp: datetime
    caller_agent: str
    callee_agent: str
    interaction_id: str
    task_type: str | None = None
    accuracy_score: float | None = None
    completion_status: Status
    latency_ms: int | None = None
    policy_violations: int | None = None

    @property
    def interaction(self) -> tuple[str, str, str]:
        """Entries that share this count once."""
        return self.caller_agent, self.callee_agent, self.interaction_id


FIELDS = Feedback.__struct_fields__
_FIELD_SET = frozenset(FIELDS)


def feedback_of(fields: Mapping[str, object]) -> Feedback:
    """Raises `InputError`, which names the field at fault."""
    entry = Feedback(
        timestamp=_time(_required(fields, "timestamp")),
        caller_agent=_text("caller_agent", _required(fields, "caller_agent")),
        callee_agent=_text("callee_agent", _required(fields, "callee_agent")),
        interaction_id=_text("interaction_id", _required(fields, "interaction_id")),
        task_type=None
        if (task := _given(fields, "task_type")) is None
        else _text("task_type", task),
        accuracy_score=_score(_given(fields, "accuracy_score")),
        completion_status=_status(_required(fields, "completion_status")),
        latency_ms=_count("latency_ms", _given(fields, "latency_ms")),
        policy_violations=_count("policy_violations", _given(fields, "policy_violations")),
    )
    if is_same_agent(entry.caller_agent, entry.callee_agent):
        raise InputError(
            f'callee_agent is the caller, "{entry.caller_agent}": an agent cannot rate itself.'
        )
    return entry


def refuse_unknown(fields: Mapping[str, object], known: tuple[str, ...] = FIELDS) -> None:
    for name in fields:
        if name not in known:
            raise InputError(f'feedback has no field "{name!s:.40}". {suggestion(name, known)}')


def parse_line(line: bytes) -> Feedback:
    """Fields that other runtimes add are passed over."""
    line = line.removeprefix(b"\xef\xbb\xbf")
    try:
        try:
            fields = msgspec.json.decode(line)
        except UnicodeDecodeError:
            fields = msgspec.json.decode(line.decode("cp1252", "replace"))
    except NOT_JSON:
        is_marker = _CONFLICT.match(line)
        cause = "a marker of a merge conflict" if is_marker else "cut short, or not JSON"
        raise InputError(f"it is {cause}.") from None
    if not isinstance(fields, dict):
        raise InputError(f"it is {kind_of(fields)}, expected an object.")
    if not _FIELD_SET.issuperset(fields):
        fields = {name.strip().lower(): value for name, value in fields.items()}
        if fields.get("format_version", FORMAT_VERSION) != FORMAT_VERSION:
            raise InputError("its format_version is unknown. Upgrade gaitwatch to read it.")
    return feedback_of(fields)


def is_same_agent(one: str, other: str) -> bool:
    """An agent is a name or a repository's URL, which ends in that name."""
    one, other = one.casefold(), other.casefold()
    if "/" not in one and "/" not in other:
        return one == other
    one, other = (name.rstrip("/").removesuffix(".git") for name in (one, other))
    return one in (other, other.rpartition("/")[2]) or other == one.rpartition("/")[2]


def _given(fields: Mapping[str, object], name: str) -> object:
    value = fields.get(name)
    return value.strip() or None if isinstance(value, str) else value


def _required(fields: Mapping[str, object], name: str) -> object:
    if (value := _given(fields, name)) is None:
        raise InputError(f"{name} is missing.")
    return value


def _time(value: object) -> datetime:
    if (moment := parse_time(value)) is None:
        raise InputError(f'timestamp is "{value!s:.40}", expected one like 2026-01-05T10:00:00Z.')
    return moment


def _text(name: str, value: object) -> str:
    if isinstance(value, bool | list | dict | bytes):
        raise InputError(f"{name} is {kind_of(value)}, expected text.")
    if len(text := str(value)) > MAX_TEXT or not text.isprintable():
        raise InputError(f"{name} must be one line of at most {MAX_TEXT} characters.")
    return text


def _status(value: object) -> Status:
    text = str(value).lower()
    for status in STATUSES:
        if status == text:
            return status
    raise InputError(f'completion_status is "{value!s:.40}". {suggestion(text, STATUSES)}')


def _score(value: object) -> float | None:
    if value is None:
        return None
    if (score := as_number(value)) is None or not 0 <= score <= 1:
        raise InputError(f'accuracy_score is "{value!s:.40}", expected a number from 0 to 1.')
    return float(score)


def _count(name: str, value: object) -> int | None:
    if value is None:
        return None
    number = as_number(value)
    # A clock gives fractions of a millisecond, but half a violation is a mistake.
    if number is None or not 0 <= number <= MAX_COUNT or (name != "latency_ms" and number % 1):
        raise InputError(f'{name} is "{value!s:.40}", expected a whole number from 0.')
    return round(number)
