"""Splits a stream into records: the lines of JSON Lines, or the items of a JSON document."""

import codecs
import json
import re
import zlib
from collections.abc import Iterator
from itertools import chain, islice, pairwise
from typing import Any, BinaryIO

import msgspec

from gaitwatch._core.errors import RecordError

MAX_RECORD_BYTES = 256 << 20

_TOO_LARGE = (
    f"the record is larger than {MAX_RECORD_BYTES >> 20} MiB; "
    "JSON Lines with one run a line can be of any size"
)
_TOO_DEEP = "the record is nested too deeply"
_PROBE_LINES = 20
_OPENS_DOCUMENT = re.compile(rb'\s*(?:\{\s*(?:"|\}|$)|\[\s*(?:[{\[\]]|$))')
_BETWEEN_VALUES = re.compile(r"[\s,\ufeff]*")
# What a damaged archive raises while it is being read.
DAMAGE = (OSError, EOFError, zlib.error)

_decode = msgspec.json.Decoder().decode
_decode_items = msgspec.json.Decoder(list[msgspec.Raw]).decode
_lenient = json.JSONDecoder(strict=False)

# A record's line, and its text or what kept it from being read.
Record = tuple[int, bytes | RecordError]


def decode(text: bytes | RecordError) -> Any:
    if isinstance(text, RecordError):
        raise text
    try:
        try:
            return _decode(text)
        except ValueError:
            # Python's own writer emits NaN and lone surrogates, which strict JSON forbids.
            return _lenient.decode(_as_text(text))
    except (ValueError, RecursionError) as error:
        raise _explain(error) from None


def split(stream: BinaryIO) -> Iterator[Record]:
    """The records of `stream`. JSON Lines is streamed; a document is held whole."""
    lines = _lines(stream)
    probe = list(islice(lines, 2))
    if not probe:
        return
    opening = probe[0][1]
    if _is_json(opening):
        is_document = len(probe) == 1
    else:
        probe += islice(lines, _PROBE_LINES)
        opens = isinstance(opening, bytes) and _OPENS_DOCUMENT.match(opening)
        is_document = bool(opens) and not _holds_whole_lines(probe)
    if is_document:
        yield from _document(chain(probe, lines), probe[0][0])
    else:
        yield from chain(probe, lines)


def _lines(stream: BinaryIO) -> Iterator[Record]:
    number = 0
    try:
        while line := stream.readline(MAX_RECORD_BYTES + 1):
            number += 1
            if len(line) > MAX_RECORD_BYTES:
                yield number, RecordError(_TOO_LARGE)
                while line and not line.endswith(b"\n"):
                    line = stream.readline(1 << 20)
            elif not line.isspace():
                yield number, line
    except DAMAGE as error:
        yield number + 1, RecordError(f"the file is damaged from here on ({error})")


def _is_json(text: bytes | RecordError) -> bool:
    try:
        if isinstance(text, RecordError) or not _OPENS_DOCUMENT.match(text):
            return False
        try:
            msgspec.json.decode(text, type=msgspec.Raw)
        except (ValueError, RecursionError):
            decode(text)
    except RecordError:
        return False
    return True


def _holds_whole_lines(probe: list[Record]) -> bool:
    """Whether these are JSON Lines whose first is broken, not the top of a document."""
    for (_, previous), (_, line) in pairwise(probe):
        if isinstance(line, bytes) and line.startswith((b"{", b"[")) and _is_json(line):
            inside = isinstance(previous, bytes) and previous.rstrip().endswith((b",", b"[", b":"))
            if not inside:
                return True
    return False


def _document(lines: Iterator[Record], start: int) -> Iterator[Record]:
    data = bytearray()
    expected = start
    for number, line in lines:
        if isinstance(line, RecordError):
            yield number, line
            break
        data += b"\n" * (number - expected) + line
        expected = number + 1
        if len(data) > MAX_RECORD_BYTES:
            yield start, RecordError(_TOO_LARGE)
            return
    bracket = re.match(rb"\s*\[", data)
    try:
        items = _decode_items(data) if bracket else [msgspec.json.decode(data, type=msgspec.Raw)]
    except (ValueError, RecursionError):
        yield from _salvage(_as_text(bytes(data)), start)
        return
    offset = bracket.end() if bracket else 0
    for item in map(bytes, items):
        begins = data.index(item[:1], offset)
        start += data.count(b"\n", offset, begins)
        yield start, item
        start += item.count(b"\n")
        offset = begins + len(item)


def _salvage(text: str, line: int) -> Iterator[Record]:
    """Values written one after another, or a list's items up to and around a broken one."""
    in_list = text.lstrip().startswith("[")
    offset = counted = text.index("[") + 1 if in_list else 0
    line += text.count("\n", 0, offset)
    while True:
        offset = _skip_gap(text, offset)
        if text.startswith("]", offset):
            offset, in_list = offset + 1, False
            continue
        line += text.count("\n", counted, offset)
        counted = offset
        if offset >= len(text):
            if in_list:
                yield line, RecordError("the list is cut off here")
            return
        try:
            end = _lenient.raw_decode(text, offset)[1]
            yield line, text[offset:end].encode()
        except (ValueError, RecursionError) as error:
            fault = getattr(error, "pos", offset)
            yield line + text.count("\n", offset, fault), _explain(error)
            if (end := _next_sibling(text, offset)) < 0:
                return
        offset = end


def _skip_gap(text: str, offset: int) -> int:
    gap = _BETWEEN_VALUES.match(text, offset)
    return gap.end() if gap else offset


def _next_sibling(text: str, offset: int) -> int:
    """Where the next object starts that is indented like the one at `offset`; -1 if none."""
    indent = text[text.rfind("\n", 0, offset) + 1 : offset]
    return -1 if indent.strip() else text.find(f"\n{indent}{{", offset)


def _as_text(data: bytes) -> str:
    data = data.removeprefix(codecs.BOM_UTF8)
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode("cp1252", "replace")


def _explain(error: Exception) -> RecordError:
    if isinstance(error, RecursionError):
        return RecordError(_TOO_DEEP)
    if isinstance(error, json.JSONDecodeError):
        if error.msg.startswith("Unterminated") or not error.doc[error.pos :].strip():
            return RecordError("the JSON is cut off")
        return RecordError(f"not valid JSON ({error.msg.lower()}, column {error.colno})")
    return RecordError(f"not valid JSON ({error})")
