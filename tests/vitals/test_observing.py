from datetime import timedelta

import pytest

import gaitwatch
from gaitwatch import vitals
from gaitwatch.vitals import _prices
from tests.support import agent_logs as logs
from tests.support.conversations import START, conversation, saved

LATER = START + timedelta(days=9)
BUG = "The importer crashes with KeyError: 'ledger_row_id' in parse_ledger_rows. Please fix it."


@pytest.fixture
def observed(tmp_path):
    def observe(*records, now=LATER, **options):
        runs = gaitwatch.read(saved(tmp_path / "log.jsonl", *records), content=True)
        return vitals.observe(runs, now=now, **options)

    return observe


@pytest.mark.parametrize(
    ("typed", "gratitude", "frustration", "revisions", "abandonment"),
    [
        (["This is broken and it still fails, wtf"], False, False, 0, None),
        ([BUG, "perfect, thanks!"], True, False, 0, False),
        ([BUG, "it still fails", "thanks, that fixed it"], True, True, 1, False),
        ([BUG, "it still fails"], False, True, 1, True),
        ([BUG, "forget it, I'll do it myself"], False, True, 0, True),
        ([BUG, "no, I meant the staging config"], False, False, 1, None),
        ([BUG, "no, I meant staging", "no, I meant the other file"], False, True, 2, None),
        ([BUG, BUG], False, False, 1, None),
        ([BUG, "continue", "continue"], False, False, 0, None),
        ([BUG, "Это всё ещё не работает, исправь"], None, None, None, None),
        ([BUG, "Это всё ещё не работает, исправь", "thanks!"], True, None, None, False),
    ],
)
def test_reactions(observed, typed, gratitude, frustration, revisions, abandonment):
    [one] = observed(conversation(*typed))
    assert (one.gratitude, one.frustration) == (gratitude, frustration)
    assert (one.revisions, one.abandonment) == (revisions, abandonment)


def test_a_fresh_complaint_is_not_yet_abandonment(observed):
    [one] = observed(conversation(BUG, "it still fails"), now=START + timedelta(minutes=5))
    assert one.abandonment is None


def test_thanks_for_being_put_through_is_no_good_ending(observed):
    record = conversation(BUG, "Get me a supervisor, thank you")
    call = {"id": "c", "function": {"name": "transfer_to_human_agents", "arguments": "{}"}}
    record["messages"][-1]["tool_calls"] = [call]
    assert observed(record)[0].abandonment is None


def test_times_tokens_and_calls(observed):
    [one] = observed(conversation("Plan my week", "And the next", gap=1200, wait=4))
    assert (one.wall_time_s, one.duration_s, one.first_response_ms) == (1208, 308, 4000)
    assert (one.tokens, one.llm_calls, one.tool_calls, one.human_turns) == (2200, 2, 0, 2)


def test_what_a_transcript_does_not_show_is_unknown(observed):
    said = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Hi"}]
    [one] = observed({"messages": said, "timestamp": START.isoformat()})
    assert one.ended_at == START
    unknown = one.wall_time_s, one.duration_s, one.first_response_ms, one.tokens, one.cost_usd
    assert unknown == (None,) * 5
    assert one.follow_up is None


def test_cost_is_the_logs_or_the_list_price_or_unknown(observed, monkeypatch):
    records = [
        conversation("Hello", model="gpt-4o", cost_usd=0.5),
        conversation("Hello", model="openai/gpt-4o"),
        conversation("Hello", model="home-made"),
    ]
    assert [one.cost_usd for one in observed(*records)] == [0.5, pytest.approx(0.0035), None]
    monkeypatch.setattr(_prices, "_library", lambda: None)
    assert [one.cost_usd for one in observed(*records)] == [0.5, None, None]


def test_a_session_is_split_after_thirty_idle_minutes(observed):
    def prompt(minutes, text):
        return conversation(text, start=START + timedelta(minutes=minutes), session_id="s")

    found = observed(prompt(20, "Now add tests"), prompt(0, BUG), prompt(60, "thanks, it works"))
    assert [(one.human_turns, one.gratitude) for one in found] == [(2, False), (1, True)]


def test_requests_that_repeat_the_history_are_one_conversation(observed):
    typed = [BUG, "Now add tests for the importer please", "thanks"]
    [one] = observed(*(conversation(*typed[:n], session_id="s") for n in (1, 2, 3)))
    assert (one.human_turns, one.revisions, one.gratitude) == (3, 0, True)


def test_an_interrupt_and_its_correction_are_one_revision(observed):
    refusal = "The user doesn't want to proceed with this tool use."
    lines = logs.on_disk(
        logs.user(BUG),
        logs.reply(1, logs.use("t1", "Edit")),
        logs.result("t1", refusal, is_error=True),
        logs.user("[Request interrupted by user for tool use]"),
        logs.user("no, I meant the other file"),
        logs.reply(2, logs.use("t2")),
        logs.user("[Request interrupted by user]"),
    )
    [one] = observed(*lines)
    assert (one.revisions, one.abandonment, one.frustration) == (2, True, False)


def test_a_sub_agents_work_counts_but_its_prompt_is_no_turn(observed):
    main = logs.on_disk(
        logs.user(BUG),
        logs.reply(1, logs.use("t1", "Task", prompt="thanks, this is useless")),
        logs.result("t1"),
        logs.reply(2, logs.text()),
    )
    side = logs.on_disk(
        logs.user("thanks, this is useless"),
        logs.reply(3, logs.text(), output=500, model="m2"),
        first=10,
        isSidechain=True,
    )
    [one] = observed(*main, *side)
    assert (one.human_turns, one.frustration, one.llm_calls, one.model) == (1, False, 3, "m2")


@pytest.mark.parametrize(
    ("user", "hours", "text", "is_return"),
    [
        ("ann", 47, "Getting KeyError: 'ledger_row_id' in parse_ledger_rows again", True),
        ("ann", 49, BUG, False),
        ("bob", 5, BUG, False),
        ("ann", 5, "Write a poem about the sea", False),
    ],
)
def test_a_return_is_credited_to_the_earlier_session(observed, user, hours, text, is_return):
    later = conversation(text, start=START + timedelta(hours=hours), user_id=user)
    found = observed(conversation(BUG, user_id="ann"), later)
    assert [one.follow_up for one in found] == [is_return, False]


def test_a_return_counts_only_once_the_48_hours_have_passed(observed):
    records = conversation(BUG), conversation(BUG, start=START + timedelta(hours=5))
    assert observed(*records, user="me", now=START + timedelta(hours=20))[0].follow_up is None
    assert observed(*records, user="me")[0].follow_up is True
    assert observed(*records)[0].follow_up is None


def test_a_classifier_overrules_the_rules_and_is_named(observed):
    def judge(turns):
        return {"gratitude": "Danke" in turns[-2].text, "category": "Write Code", "tags": "SQL"}

    [one] = observed(conversation("Hallo", "Danke, jetzt läuft es"), classifier=judge)
    assert (one.gratitude, one.category, one.tags) == (True, "write_code", ("sql",))
    assert one.detector.endswith("+judge")


def test_runs_without_a_person_give_no_observation(observed):
    assert observed({"gaitwatch": 1, "steps": [], "session": "s"}) == []


def test_real_sessions_add_up_to_their_logs(real_data):
    path = next((real_data / "logs/claude-code/claude-code-viewer").glob("5c0375b4*"))
    found = vitals.observe(gaitwatch.read(path, content=True))
    assert sum(one.llm_calls for one in found) == 20
    assert all(one.duration_s <= one.wall_time_s and one.provider == "anthropic" for one in found)
