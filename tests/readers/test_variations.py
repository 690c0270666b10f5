"""A record as another program saves it is the same run, and any run can be read back."""

import json
from unicodedata import normalize

import msgspec
import pytest

from gaitwatch._core.run import Run
from tests.support import agent_logs as logs
from tests.support import transcripts as chats
from tests.support.transcripts import answer, lines, read_cleanly, read_one, saved, user

KEYWORDS = ("role", "type", "status", "outcome", "kind", "termination_reason")
RECORDS = {
    **{write.__name__: {"messages": write()} for write in chats.PROVIDERS},
    "tau_bench": chats.tau_bench(),
    "tau2": chats.tau2(),
    "run_json": chats.run_json(),
}


def rewritten(value, change):
    if isinstance(value, list):
        return [rewritten(item, change) for item in value]
    if isinstance(value, dict):
        return dict(change(key, rewritten(item, change)) for key, item in value.items())
    return value


def in_capitals(key, value):
    return key, f" {value.upper()} " if key in KEYWORDS else value


def as_json_text(key, value):
    is_column = key in ("content", "parts", "data", "tool_calls") and isinstance(value, list | dict)
    return key, json.dumps(value) if is_column else value


@pytest.mark.parametrize("change", [in_capitals, as_json_text])
@pytest.mark.parametrize("name", RECORDS)
def test_keywords_in_capitals_and_blocks_as_json_text_change_nothing(tmp_path, name, change):
    clean = read_one(tmp_path, RECORDS[name])
    assert read_one(tmp_path, rewritten(RECORDS[name], change)) == clean


@pytest.mark.parametrize("text", ["[]", "[1, 2]", '[{"type": "tool_use"}]', "[draft] Hello"])
def test_text_that_only_looks_like_blocks_stays_text(tmp_path, text):
    run = read_one(tmp_path, {"messages": [user(text), answer(text)]}, content=True)
    assert [turn.text for turn in run.turns] == [text, text]


def test_run_json_can_be_in_camel_or_pascal_case(tmp_path):
    def respell(key, value):
        is_field = key not in ("gaitwatch", "q", "prompt_version", "reward")
        return key.title().replace("_", "") if is_field else key, value

    record = chats.run_json()
    assert read_one(tmp_path, rewritten(record, respell)) == read_one(tmp_path, record)


def test_usage_can_be_in_camel_case(tmp_path):
    run = read_one(tmp_path, chats.chat(usage={"promptTokens": 90, "completionTokens": "7"}))
    assert chats.tokens(run) == (90, None, 7)


def test_how_an_accent_is_encoded_makes_no_other_name_or_label(tmp_path):
    def written(form):
        name = normalize(form, "café")
        messages = [user(), chats.ask(("c1", name))]
        return {"agent": name, "case": name, "labels": {name: name}, "messages": messages}

    assert read_one(tmp_path, written("NFD")) == read_one(tmp_path, written("NFC"))


@pytest.mark.parametrize("name", logs.samples())
def test_log_with_every_key_on_every_line_and_flags_as_text_is_the_same(tmp_path, name):
    records = logs.samples()[name]
    empty = dict.fromkeys(key for record in records for key in record)
    clean = read_cleanly(saved(tmp_path, lines(*records)))
    text = lines(*(empty | each for each in records)).replace(": false", ': "False"')
    assert read_cleanly(saved(tmp_path, text)) == clean


def huge_reply(number):
    total = {"input_tokens": number}
    info = {"total_token_usage": total, "last_token_usage": {"input_tokens": 2**53}}
    return logs.asks(f"c{number}"), logs.event("token_count", info=info), logs.returns(f"c{number}")


HUGE = {"input_tokens": 2**53, "cache_read_input_tokens": 2**53, "output_tokens": 2**53}


@pytest.mark.parametrize(
    "records",
    [
        [{"messages": [user(), answer(usage=HUGE), user(), answer(usage=HUGE)]}],
        [chats.chat(usage=HUGE)],
        logs.rollout(logs.meta(1), *logs.turn(2), *huge_reply(1), *huge_reply(2)),
        [{"gaitwatch": 1, "steps": [{"output_tokens": 2**53}] * 2}],
        [
            logs.gemini_header(),
            logs.gemini_message(1, tokens=dict.fromkeys(("input", "tool"), 2**53)),
        ],
    ],
)
def test_tokens_that_add_up_beyond_any_count_are_unknown(cli, tmp_path, records):
    store = ("--store", tmp_path / "store")
    assert cli("ingest", saved(tmp_path, lines(*records)), *store).status == 0
    run = msgspec.json.decode(cli("runs", "--format", "json", *store).out, type=Run)
    assert run.input_tokens is None


@pytest.mark.parametrize(
    "fields",
    [
        {"input_tokens": 2**53, "output_tokens": 2**53},
        {"started_at": "9999-12-31T23:59:59Z"},
        {"started_at": "0001-01-01T00:00:00Z"},
        {"started_at": "2026-01-05T10:00:00Z", "duration_ms": 2**53},
        {"started_at": "9998-12-31T23:59:59Z", "duration_ms": 365 * 86_400_000},
    ],
)
def test_extreme_value_does_not_stop_the_store_or_the_vitals(cli, tmp_path, fields):
    path = saved(tmp_path, lines(*(chats.chat(id=f"r{n}", **fields) for n in range(6))))
    assert cli("ingest", path, "--store", tmp_path / "store").status == 0
    assert cli("vitals", "export", path, "--window", "all").status == 0


def test_malformed_arguments_of_a_model_do_not_stop_the_vitals(cli, tmp_path):
    call = {"id": "c1", "function": {"name": "edit", "arguments": '{"path": "a.py", "te'}}
    record = {"messages": [user(), answer(None, tool_calls=[call]), answer()]}
    result = cli("vitals", "export", saved(tmp_path, lines(*[record] * 6)), "--window", "all")
    assert (result.status, "service_telemetry" in result.json()) == (0, True)


def test_langfuse_request_is_found_where_the_input_only_shows_python_objects(tmp_path):
    sent = {"llm.input_messages.0.message.role": "user"}
    sent["llm.input_messages.0.message.content"] = "Any news?"
    reply = logs.generation(
        2,
        input={"messages": ["role='user' content=..."]},
        metadata={"attributes": sent},
        output="None",
    )
    run = read_one(tmp_path, logs.langfuse(logs.observation(1, "AGENT"), reply), content=True)
    assert [turn[:2] for turn in run.turns] == [("human", "Any news?")]
