"""Adding to YAML by splicing its text, as no dumper gives back the layout that it was given.

Each edit is a series of attempts, and the first that parses to the intended value is taken.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from gaitwatch._core.errors import InputError
from gaitwatch._core.values import kind_of
from gaitwatch.peers._setup.saved import with_lines

Addition = dict[str, str] | list[str]

_ALIAS = "alias"
_UNREADABLE = (yaml.YAMLError, ValueError, RecursionError)
_LINE_END = re.compile(r"\r\n|\r|\n|\Z")
_DASH = re.compile(r"[\r\n]( *-)( +(?=[^\s#]))?")


class _Places(yaml.SafeLoader):
    def compose_node(self, parent: Node | None, index: Any) -> Any:
        """An alias gets its own place in the text, and not its anchor's."""
        event: Any = self.peek_event()  # type: ignore[no-untyped-call]
        node = super().compose_node(parent, index)
        if isinstance(event, yaml.AliasEvent):
            marks: Any = event.start_mark, event.end_mark
            return ScalarNode(_ALIAS, event.anchor, *marks)
        return node


def parse(text: str) -> dict[Any, Any]:
    try:
        document = yaml.safe_load(text)
    except _UNREADABLE as error:
        mark, cause = getattr(error, "problem_mark", None), getattr(error, "problem", None)
        line = f" at line {mark.line + 1}" if mark else ""
        raise InputError(f"it is not valid YAML{line}: {cause or error!s:.100}.") from None
    if not isinstance(document, dict | None):
        raise InputError(f"it holds {kind_of(document)}, expected keys such as name.")
    return document or {}


def spelling(mapping: object, key: str) -> str:
    """`key` as `mapping` has it, since the policy is read in any letter case."""
    names = mapping if isinstance(mapping, dict) else ()
    return next((name for name in names if str(name).lower() == key), key)


def with_first_keys(text: str, fields: dict[str, str]) -> str:
    """For a text that holds nothing yet but comments and markers."""
    lines = yaml.safe_dump(fields, sort_keys=False, width=1000).splitlines()
    end = found.start() if (found := re.search(r"(?m)^\.\.\.", text)) else len(text)
    attempts = [with_lines(text, end, lines), text.replace("{}", json.dumps(fields), 1)]
    return _first_right(iter(attempts), fields, "name, version and description")


def with_added(text: str, key: str, addition: Addition) -> str:
    """Add one entry to the mapping or list under the top-level `key`, which need not be there."""
    document = parse(text)
    old: Any = document.get(key) or type(addition)()
    if kind_of(old) != kind_of(addition):
        raise InputError(f"{key} is {kind_of(old)}, expected {kind_of(addition)}.")
    new = {**old, **addition} if isinstance(addition, dict) else [*old, *addition]
    root: Any = yaml.compose(text, _Places)
    attempts = _attempts(text, root, key, addition, new)
    return _first_right(attempts, document | {key: new}, f'"{_entry(addition)}" under {key}')


def _first_right(attempts: Iterator[str], intended: object, what: str) -> str:
    for attempt in attempts:
        with suppress(*_UNREADABLE):
            if yaml.safe_load(attempt) == intended:
                return attempt
    raise InputError(f"{what} cannot be added without changing more than that. Add it by hand.")


def _attempts(text: str, root: Node, key: str, addition: Addition, whole: Any) -> Iterator[str]:
    name, node = _pair(root, key) or (None, None)
    if name is None or node is None:
        yield from _new_key(text, root, key, addition, whole)
    elif node.tag == _ALIAS and isinstance(addition, dict):
        yield _spliced(text, node, f"{{<<: *{node.value}, {_entry(addition)}}}")
    elif node.tag == _ALIAS:
        yield _spliced(text, node, _flow(whole, root))
    elif isinstance(node, ScalarNode):
        if _is_block(root):
            lines = [_indent(root) + _step(root) + _line(addition)]
            yield with_lines(text, _next_line(text, node.end_mark.index), lines)
        yield _filled(text, node, _flow(addition, root))
    elif isinstance(addition, dict) and (blank := _pair(node, next(iter(addition)))):
        yield _filled(text, blank[1], next(iter(addition.values())))
    elif not _is_block(node):
        yield _in_flow(text, node, _flow(addition, node if node.value else root)[1:-1])
    else:
        yield from _in_block(text, name, node, addition)


def _new_key(text: str, root: Node, key: str, addition: Addition, whole: Any) -> Iterator[str]:
    if not _is_block(root):
        yield _in_flow(text, root, _flow({key: whole}, root)[1:-1])
        return
    indent = _indent(root)
    lines = [f"{indent}{key}:", indent + _step(root) + _line(addition)]
    if whole != addition:  # The rest comes from a merge key, which a key of its own overrides.
        lines = [f"{indent}{key}: {_flow(whole, root)}"]
    yield with_lines(text, root.end_mark.index, lines)
    # A block scalar that ends the file without a line end would gain one.
    yield with_lines(text, _line_start(root.value[-1][0]), lines)


def _in_block(text: str, name: Node, node: Node, addition: Addition) -> Iterator[str]:
    if isinstance(node, MappingNode):
        line, first = _indent(node) + _entry(addition), _line_start(node.value[0][0])
    elif dash := _DASH.search(text, name.end_mark.index):
        last = node.value[-1]
        quote = last.style if isinstance(last, ScalarNode) and last.style in ("'", '"') else ""
        line, first = f"{dash[1]}{dash[2] or ' '}{quote}{_entry(addition)}{quote}", dash.start(1)
    else:
        return
    while _is_block(node):
        node = _last(node)
    end = node.end_mark
    yield with_lines(text, _next_line(text, end.index) if end.column else end.index, [line])
    yield with_lines(text, first, [line])


def _in_flow(text: str, node: Node, entry: str) -> str:
    if not node.value:
        at = node.end_mark.index - 1
        return text[:at] + entry + text[at:]
    at = _last(node).end_mark.index
    first = node.value[0][0] if isinstance(node, MappingNode) else node.value[0]
    start = _line_start(first)
    gap = " "
    if first.start_mark.line > node.start_mark.line:
        newline = "\r\n" if text[:start].endswith("\r\n") else text[start - 1]
        gap = newline + " " * first.start_mark.column
    return f"{text[:at]},{gap}{entry}{text[at:]}"


def _pair(node: Node, key: str) -> tuple[Node, Node] | None:
    pairs = node.value if isinstance(node, MappingNode) else []
    return next((pair for pair in reversed(pairs) if pair[0].value == key), None)


def _is_block(node: Node) -> bool:
    return isinstance(node, MappingNode | SequenceNode) and not node.flow_style


def _last(node: Node) -> Node:
    last: Node = node.value[-1][1] if isinstance(node, MappingNode) else node.value[-1]
    return last


def _indent(mapping: Node) -> str:
    return " " * int(mapping.value[0][0].start_mark.column)


def _step(root: Node) -> str:
    """How far this file indents."""
    nested = (node for _, node in root.value if isinstance(node, MappingNode) and _is_block(node))
    return next((_indent(node).removeprefix(_indent(root)) for node in nested), "  ")


def _line_start(node: Node) -> int:
    return int(node.start_mark.index - node.start_mark.column)


def _next_line(text: str, at: int) -> int:
    return next(_LINE_END.finditer(text, at)).end()


def _spliced(text: str, node: Node, new: str) -> str:
    return text[: node.start_mark.index] + new + text[node.end_mark.index :]


def _filled(text: str, blank: Node, new: str) -> str:
    return _spliced(text, blank, " " * (blank.start_mark.index == blank.end_mark.index) + new)


def _entry(addition: Addition) -> str:
    return addition[0] if isinstance(addition, list) else ": ".join(*addition.items())


def _line(addition: Addition) -> str:
    return "- " * isinstance(addition, list) + _entry(addition)


def _flow(value: object, beside: Node) -> str:
    """A file that is also JSON stays so."""
    first = beside.value[0][0] if isinstance(beside, MappingNode) else beside.value[0]
    if getattr(first, "style", None) == '"':
        return json.dumps(value, default=str)
    return yaml.safe_dump(value, default_flow_style=True, sort_keys=False, width=10**6).strip()
