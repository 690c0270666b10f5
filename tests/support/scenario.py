"""One scripted scenario that must give the same runs in every framework.

`researcher` searches twice in parallel, repeats a search, calls `fetch` (which fails), delegates to
`writer` through the tool `ask_writer`, and answers.
"""

from gaitwatch._core.names import case_of
from gaitwatch._core.signature import make_call
from tests.support.model import MODEL

REQUEST, SESSION = "Research the topic.", "sess-123"
SCRIPT = [
    [("search", {"q": "a"}), ("search", {"q": "b"})],
    [("search", {"q": "a"})],
    [("fetch", {"url": "x"})],
    [("ask_writer", {"input": "Write it up."})],
    "A draft.",
    "The answer.",
]


def assert_scenario(runs):
    """`runs` are in the order in which they ended."""
    writer, researcher = runs
    assert [(r.agent, r.depth, r.parent, r.session, r.status) for r in runs] == [
        ("writer", 1, researcher.id, SESSION, "ok"),
        ("researcher", 0, None, SESSION, "ok"),
    ]
    assert [(r.input_tokens, r.output_tokens) for r in runs] == [(100, 20), (500, 100)]
    assert {r.case for r in runs} == {case_of(REQUEST)}
    assert {step.model for run in runs for step in run.steps} == {MODEL}
    assert [step.calls for step in writer.steps] == [[]]
    assert [
        [(call.signature, call.outcome, call.requested) for call in step.calls]
        for step in researcher.steps
    ] == [
        [
            (make_call(tool, arguments).signature, "error" if tool == "fetch" else "ok", True)
            for tool, arguments in reply
        ]
        for reply in [*SCRIPT[:4], []]
    ]
