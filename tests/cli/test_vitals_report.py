import json

import pytest


@pytest.fixture
def chats(tmp_path):
    """Fifteen sessions that end in thanks, and then fifteen that end in anger."""
    endings = ["Thanks, that works!", "Still wrong. I told you already, this is useless."]
    records = [
        {
            "id": f"chat-{day}",
            "started_at": f"2026-01-{day + 1:02}T10:00:00Z",
            "messages": [
                {"role": "user", "content": f"Write a function that sorts {day} numbers."},
                {"role": "assistant", "content": "Here it is."},
                {"role": "user", "content": endings[day >= 15]},
                {"role": "assistant", "content": "Understood."},
            ],
        }
        for day in range(30)
    ]
    (file := tmp_path / "chats.jsonl").write_text("\n".join(map(json.dumps, records)))
    return file


def test_conversations_that_turn_sour_are_reported_as_worse(cli, chats):
    result = cli("vitals", "report", chats)
    assert result.status == 0
    assert "Service got worse" in result.out.splitlines()[0]
    assert "frustration is higher than in the baseline" in result.out


def test_a_window_and_weights_reach_the_json(cli, chats, tmp_path):
    (weights := tmp_path / "weights.yaml").write_text("frustration: 31.25")
    flags = ["--window", "12d", "--now", "2026-01-31", "--weights", weights, "--format", "json"]
    result = cli("vitals", "report", chats, *flags)
    [agent] = result.json()["agents"]
    assert (agent["sessions"], agent["baseline"]["sessions"]) == (12, 18)
    assert agent["composite"]["weights"] == "operator"
    assert "31.25" not in result.out


def test_the_files_name_chooses_html(cli, chats, tmp_path):
    result = cli("vitals", "report", chats, "-o", page := tmp_path / "vitals.html")
    assert page.read_text(encoding="utf-8").startswith("<!doctype html>")
    assert "Service got worse" in result.out


@pytest.mark.parametrize(("window", "status"), [("1d", 3), ("soon", 2), ("model=m", 2)])
def test_an_empty_or_unreadable_window_is_named(cli, chats, window, status):
    result = cli("vitals", "report", chats, "--window", window, "--now", "2027-01-01")
    assert (result.status, result.out) == (status, "")
    assert window in result.err
