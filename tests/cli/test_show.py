import pytest

from tests.support.runs import call, run_of, save
from tests.support.stores import put


def family():
    stages = [call("search", q=1), call("fetch", "error")], call("search", q=1)
    return [
        run_of("draft", id="r1.1", agent="writer", parent="r1", depth=1),
        run_of(*stages, id="r1", agent="lead"),
        run_of(id="deep", agent="checker", parent="r1.1", depth=2),
        run_of(id="other-1"),
        run_of(id="other-2"),
    ]


TREE = """\
lead r1
├─ 1  2 calls in parallel
│  ├─ search(q)
│  └─ fetch()  FAILED
├─ 2  search(q)  same as in step 1
├─ 3  answer
└─ delegated to writer r1.1
   ├─ 1  draft()
   ├─ 2  answer
   └─ delegated to checker deep
      └─ 1  answer
"""


@pytest.fixture(params=["files", "store"])
def where(request, tmp_path):
    if request.param == "files":
        return [save(tmp_path / "runs.jsonl", family())]
    put(tmp_path, family()[:1], compact=True)
    put(tmp_path, family()[1:])
    return ["--store", tmp_path]


def test_run_is_drawn_with_its_descendants(cli, where):
    assert cli("show", "r1", *where).out == TREE


def test_start_of_an_id_will_do_if_it_is_unambiguous(cli, where):
    assert cli("show", "de", *where).out.startswith("checker deep")
    assert "other-1, other-2" in cli("show", "other", *where).err
    assert cli("show", "nobody'", *where).status == 2


def test_selector_picks_the_run_but_keeps_its_children(cli, tmp_path):
    put(tmp_path, family())
    assert cli("show", "r1", "agent=lead", "--store", tmp_path).out == TREE


def test_reused_id_gets_only_its_own_children(cli, tmp_path):
    for version in "67":
        child = run_of(id=f"child{version}", parent="r1", labels={"v": version})
        put(tmp_path, [run_of(id="r1", labels={"v": version}), child])
    shown = cli("show", "r1", "v=7", "--store", tmp_path).out
    assert ("child6" in shown, "child7" in shown) == (False, True)
