import json
import random
from collections import Counter

import pytest

import gaitwatch
from gaitwatch._core.names import case_of
from gaitwatch._core.run import iterations

OUTPUT_TOOLS = {"final_answer", "final_result", "Report"}
# The file ends where the run paused; these are the model calls that it does hold.
CUT_SHORT = {"openai-agents--approve-resume": 1, "openai-agents--gates": 2}
GATES = {
    "langgraph--gates": {("review", "rejected"): 1, ("output_repair", "pass"): 1},
    "pydantic-ai--gates": {("review", "rejected"): 1, ("output_repair", "pass"): 1},
    "openai-agents--gates": {("topic_check", "pass"): 2, ("leak_check", "fail"): 1},
}


@pytest.fixture
def captures(real_data):
    return json.loads((real_data / "otlp/expected.json").read_text())["files"]


def files(real_data, name, suffix):
    both = (real_data / f"otlp/{name}{part}.{suffix}" for part in ("", ".logs"))
    return [file for file in both if file.exists()]


def tools(runs, *outcomes):
    calls = (call for run in runs for call in run.calls)
    return Counter(call.tool for call in calls if not outcomes or call.outcome in outcomes)


def total(by_agent):
    counts = sum(map(Counter, by_agent.values()), Counter())
    return {tool: count for tool, count in counts.items() if tool not in OUTPUT_TOOLS}


def test_each_capture_gives_its_true_values_or_unknown(real_data, captures):
    for name, true in captures.items():
        runs = list(gaitwatch.read(files(real_data, name, "pb")))
        steps = CUT_SHORT.get(name, sum(true["llm_calls"].values()))
        assert sum(map(iterations, runs)) == steps, name
        assert tools(runs) == total(true["tools_requested"]), name
        session = true["session_id"] if true["observed"]["session_id_present"] else None
        assert {run.session for run in runs} == {session}, name
        gates = Counter((gate.gate, gate.outcome) for run in runs for gate in run.gates or ())
        assert gates == GATES.get(name, {}), name
        if true["observed"]["dropped_attributes"]:
            assert [run.input_tokens for run in runs] == [None, 100]
            assert {run.case for run in runs} == {case_of("Research the topic.")}
        else:
            assert sum(run.input_tokens for run in runs) == 100 * steps, name
            assert sum(run.output_tokens for run in runs) == 20 * steps, name
        if name.startswith(("openai-genai", "openai-v2", "openllmetry")):
            assert {(run.agent, run.depth) for run in runs} == {(None, None)}, name
            assert tools(runs, "unknown") == tools(runs), name
            continue
        assert max(run.depth for run in runs) == true["delegation_depth"], name
        assert tools(runs, "error") == total(true["tool_failures"]), name
        ran = {tool: n for tool, n in tools(runs, "ok", "error").items() if "writer" not in tool}
        assert ran == ({} if name in CUT_SHORT else total(true["tools_executed"])), name
        if name not in CUT_SHORT:
            assert Counter(run.agent for run in runs for _ in run.steps) == true["llm_calls"], name


def test_encoding_order_repeats_and_files_make_no_difference(real_data, captures, tmp_path):
    chance = random.Random(1)
    for name in captures:
        runs = list(gaitwatch.read(files(real_data, name, "pb")))
        spans, *logs = files(real_data, name, "json")
        assert list(gaitwatch.read([spans, *logs])) == runs, name
        single = [
            json.dumps({"resourceSpans": [{**batch, "scopeSpans": [{**part, "spans": [span]}]}]})
            for batch in json.loads(spans.read_text())["resourceSpans"]
            for part in batch["scopeSpans"]
            for span in part["spans"]
        ]
        single += single[::2]
        chance.shuffle(single)
        parts = [tmp_path / f"{number}.jsonl" for number in range(3)]
        for number, part in enumerate(parts):
            part.write_text("\n".join(single[number::3]))
        assert list(gaitwatch.read([*logs, *parts])) == runs, name


def test_the_javascript_exporters_own_body_reads_the_same(real_data):
    wire, plain = (real_data / f"otlp/vercel-ai.{end}" for end in ("wire.json", "pb"))
    assert list(gaitwatch.read(wire)) == list(gaitwatch.read(plain))


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        ("agentevals/helm", [("helm_agent", 0, 2, 1)]),
        ("agentevals/k8s", [("k8s_agent", 0, 1, 0)]),
        ("agentevals/tempo_export_with_batches", [("helm_agent", 0, 2, 1)]),
        ("any-agent/LANGCHAIN_trace", [("any_agent", 0, 4, 2)]),
        ("any-agent/OPENAI_trace", [("any_agent", 0, 3, 2)]),
        ("any-agent/SMOLAGENTS_trace", [("any_agent", 0, 3, 2)]),
        ("evals/adk_live_spans", [("math_agent", 0, 2, 1)]),
        (
            "evals/claude_live_spans",
            [("ClaudeAgentSDK.query", 0, None, 3), *[("Agent", 1, None, 1)] * 3],
        ),
        (
            "evals/openai_agents_genai_live_spans",
            [
                ("coordinator", 0, 3, 2),
                ("research_specialist", 1, 2, 1),
                ("math_specialist", 1, 3, 2),
            ],
        ),
        (
            "evals/openai_agents_openinference_live_spans",
            [("coordinator", 0, 2, 1), ("math_specialist", 1, 3, 3)],
        ),
        ("evals/pydantic_ai_live_spans", [("agent", 0, 2, 1)]),
        ("evals/smolagents_live_spans", [("CodeAgent", 0, 2, 1)]),
    ],
)
def test_other_projects_exports_give_their_agents(real_data, file, expected):
    runs = gaitwatch.read(real_data / f"logs/otel/{file}.json", strict=True)
    assert [(run.agent, run.depth, iterations(run), len(run.calls)) for run in runs] == expected
