"""Scripts and views of runs for the tests of the three framework integrations."""

from gaitwatch import Listener
from gaitwatch._core.names import case_of
from gaitwatch._core.signature import make_call
from tests.support.model import chat_completion


class Broken(Listener):
    def on_run_start(self, *_):
        raise RuntimeError("broken listener")

    on_step = on_call = on_run_end = on_run_start


def with_cached_tokens(request, reply, number):
    body = chat_completion(request, reply, number)
    body["usage"]["prompt_tokens_details"] = {"cached_tokens": 60}
    return body


def echo_script(request):
    """Search for the request's text, then answer."""
    last = request["messages"][-1]
    return [("search", {"q": last["content"]})] if last["role"] == "user" else "Done."


def by_request(runs, texts):
    """For each text's run of `echo_script`, what it searched for."""
    queries = {make_call("search", {"q": text}).signature: text for text in texts}
    assert [(run.depth, len(run.steps)) for run in runs] == [(0, 2)] * len(texts)
    searched = {run.case: "".join(queries[call.signature] for call in run.calls) for run in runs}
    return [searched[case_of(text)] for text in texts]


def outcomes(runs):
    return [[(call.tool, call.outcome) for call in run.calls] for run in runs]


def repairs(seen):
    return [(event.attempt, event.succeeded) for event in seen.gates]


def verdicts(seen):
    return [(event.name, event.stage, event.passed) for event in seen.gates]
