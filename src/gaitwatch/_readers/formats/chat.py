"""Chat transcripts in any provider's messages: a conversation a record, or a message a record."""

from collections.abc import Iterator
from typing import Any

from gaitwatch._core.errors import RecordError
from gaitwatch._core.names import as_key
from gaitwatch._core.providers.messages import add_message, add_messages, add_reply, is_message
from gaitwatch._core.run import Run
from gaitwatch._core.transcript import Transcript
from gaitwatch._core.values import Json, as_object, dig, embedded, first, kind_of
from gaitwatch._readers.format import Format, Options, Place
from gaitwatch._readers.metadata import describe, lookup, mapped_fields, stated_fields
from gaitwatch._readers.notices import Notices

_LISTS = (
    "messages",
    "contents",
    "traj",
    "conversation",
    "trajectory",
    "transcript",
    "history",
    "chat_history",
    "turns",
    "items",
    "input",
)
# LangGraph's output repeats its input, so it is looked at first.
_HOLDERS = ("outputs", "output", "values", "state", "result", "request", "body", "inputs", "input")


def are_messages(value: object) -> bool:
    return isinstance(value, list) and bool(value) and is_message(value[0])


class Chat(Format):
    name = "chat messages"

    def recognises(self, record: Json) -> bool:
        return "messages" in record or self._messages(record) is not None or _has_reply(record)

    def add(self, record: Json, place: Place) -> Iterator[tuple[Run, Place]]:
        transcript = Transcript(content=self.options.content)
        holder, messages = self._messages(record) or (record, [])
        if not messages and "messages" in record:
            messages = record["messages"]
            if not isinstance(messages, list):
                raise RecordError(f'"messages" is {kind_of(messages)}, expected a list')
        add_messages(transcript, messages)
        if not messages:
            request = as_object(record.get("request")) or record
            prompt = first(request, "input", "contents", "prompt")
            transcript.human(prompt if isinstance(prompt, str) else "")
        if _has_reply(record):
            _add_replies(transcript, record)
        if not transcript.steps and transcript.case is None:
            raise RecordError("it holds no message from a user or a model")
        yield describe(self, transcript.finish(), record, place, model=holder.get("model")), place

    def _messages(self, record: Json) -> tuple[Json, list[Any]] | None:
        """The list of messages, and the object that holds it."""
        if (path := self.options.fields.get("messages")) and isinstance(
            mapped := embedded(lookup(record, path)), list
        ):
            self.notices.fields_found.add("messages")
            return record, mapped
        for key in _LISTS:
            if key in record and are_messages(messages := embedded(record[key])):
                return record, messages
        for holder in (as_object(record.get(name)) for name in _HOLDERS):
            for key in ("messages", "contents", "input"):
                if are_messages(holder.get(key)):
                    return holder, holder[key]
        return None


def _has_reply(record: Json) -> bool:
    return any(
        are_messages(reply.get("output"))
        or is_message(dig(reply, "output", "message"))
        or isinstance(first(reply, "choices", "candidates"), list)
        or (reply is not record and is_message(reply))
        for reply in (record, _response(record))
        if reply
    )


def _response(record: Json) -> Json:
    response = as_object(record.get("response"))
    return as_object(response.get("body")) or response


def _add_replies(transcript: Transcript, record: Json) -> None:
    """Add what a logged request was answered with."""
    reply = _response(record) or record
    output = reply.get("output")
    if are_messages(output) and reply.get("object") != "response":
        add_messages(transcript, reply["output"])
    elif not transcript.answered:
        # Some logs append the reply to the messages as well.
        add_reply(transcript, reply)


class MessageLog(Format):
    """A file is one conversation, unless its messages name the ones that they belong to."""

    name = "chat messages"
    is_log = True

    def __init__(self, options: Options, notices: Notices) -> None:
        super().__init__(options, notices)
        self._open: dict[str | None, tuple[Transcript, Json, Place]] = {}
        self._current: str | None = None

    def recognises(self, record: Json) -> bool:
        return is_message(record)

    def add(self, record: Json, place: Place) -> tuple[()]:
        # A message's own id, status and usage are not its conversation's.
        about = {k: v for k, v in record.items() if k not in ("id", "uuid", "status", "usage")}
        fields = stated_fields(about) | mapped_fields(self, about)
        self._current = as_key(first(fields, "id", "session")) or self._current
        if self._current not in self._open:
            self._open[self._current] = Transcript(content=self.options.content), about, place
        add_message(self._open[self._current][0], record)
        return ()

    def end_file(self) -> Iterator[tuple[Run, Place]]:
        conversations, self._open, self._current = self._open, {}, None
        for transcript, about, place in conversations.values():
            if transcript.steps:
                yield describe(self, transcript.finish(), about, place), place
