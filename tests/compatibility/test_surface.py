from tests.support import references


def test_nothing_that_was_promised_is_gone():
    assert sorted(references.pinned() - references.surface()) == []


def test_nothing_becomes_public_unnoticed():
    added = sorted(references.surface() - references.pinned())
    assert added == [], "make it private, or promise it for good with `make references`"
