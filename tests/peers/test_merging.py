import pytest

from gaitwatch.peers import Peers
from tests.support.repositories import LOG, line, repository  # noqa: F401


@pytest.mark.filterwarnings("ignore:skipped 1 line")
@pytest.mark.parametrize("way", ["merge", "rebase"])
@pytest.mark.parametrize("autocrlf", ["false", "true"])
@pytest.mark.parametrize("start", [None, line("base"), line("base") + '{"torn'])
def test_feedback_from_two_branches_all_counts(cli, repo, way, autocrlf, start):
    repo.git("config", "core.autocrlf", autocrlf)
    repo.write(".gitignore", ".gitagent/\n")
    cli("peers", "init", "--repo", repo.path)
    if start is None:
        (repo.path / LOG).unlink()
    base = repo.commit(start)
    for branch, status in {"one": "success", "two": "failed"}.items():
        repo.git("checkout", "-b", branch, base)
        for number in range(3):
            Peers(repo.path).submit(
                callee_agent="coder", interaction_id=f"{branch}{number}", completion_status=status
            )
        repo.commit()

    repo.git(way, "one")

    assert repo.git("status", "--porcelain") == ""
    coder = cli("peers", "kpi", "--repo", repo.path).json()[0]["metrics"]
    assert (coder["total_calls"], coder["success_rate"]) == (6, 0.5)
    assert cli("peers", "audit", "--repo", repo.path).status == 0


def test_a_side_that_saved_the_log_with_crlf_doubles_no_line(cli, repo):
    cli("peers", "init", "--repo", repo.path)
    base = repo.commit(line("a"))
    repo.commit((line("a") + line("b")).replace("\n", "\r\n"))
    repo.git("checkout", "-f", "-b", "side", base)
    repo.commit(line("a") + line("c"))
    repo.git("merge", "main")
    assert sorted((repo.path / LOG).read_bytes().decode().splitlines(True)) == [*map(line, "abc")]
