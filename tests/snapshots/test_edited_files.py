import pytest

from tests.support.transcripts import chat, lines, saved


@pytest.fixture
def check(cli, tmp_path):
    """Check a run against its own baseline, once `old` in that file has become `new`."""
    arguments = ("trip", saved(tmp_path, lines(chat())), "--dir", tmp_path)
    cli("snapshot", "record", *arguments)
    path = tmp_path / "trip.yaml"

    def run(old, new, encoding="utf-8"):
        text = path.read_text("utf-8")
        assert old in text
        path.write_bytes(text.replace(old, new, 1).encode(encoding))
        return cli("snapshot", "check", *arguments)

    return run


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("name: trip", "rules: {never_call: [book]}", '"rules" is there twice'),
        ("rules:\n", "rules:\n  never_call: [book]\n  never_call: [x]\n", "line 10"),
        ("seats: 2", "seats: !!bool x", "not valid YAML"),
        ("seats: 2", 'seats: "\\U99999999"', "not valid YAML"),
        ("seats: 2", "seats: &a [*a]", "not valid YAML"),
        ("seats: 2", "seats: !!binary aGk=", "not valid YAML"),
        ("snapshot: 1", "snapshot: one", "Write 1"),
    ],
)
def test_broken_edit_is_refused_with_its_cause(check, old, new, cause):
    result = check(old, new)
    assert (result.status, cause in result.err, "trip.yaml" in result.err) == (2, True, True)


@pytest.mark.parametrize("key", ["404", "on", "null"])
def test_key_without_quotes_is_text(check, key):
    result = check("seats: 2", f"seats: 2\n      {key}: x")
    assert (result.status, f"book.{key}" in result.out) == (1, True)


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-32", "cp1252"])
def test_empty_rules_capitals_and_encoding_change_nothing(check, encoding):
    rules = 'rules:\n  must_call: "book,"\n  never_call: ""\n  tighten: [Count]\n'
    assert check("rules:\n", rules, encoding).status == 0
