from gaitwatch._cli.options import listed


def test_a_comma_at_the_end_of_a_list_adds_no_empty_name():
    assert listed(["search, ", "fetch,, read"]) == ("search", "fetch", "read")
