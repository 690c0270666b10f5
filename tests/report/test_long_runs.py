from tests.support.paths import messages
from tests.support.transcripts import lines, saved


def test_show_keeps_both_ends_of_a_long_run_unless_asked_for_all(cli, tmp_path):
    record = {"id": "r", "messages": messages(*(f"tool{n}" for n in range(300)))}
    source = saved(tmp_path, lines(record))
    short, whole = cli("show", "r", source).out, cli("show", "r", source, "--all").out
    assert "more lines; --all shows them" in short
    assert [f"tool{n}" in short for n in (0, 150, 299)] == [True, False, True]
    assert "tool150" in whole
