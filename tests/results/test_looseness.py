import pytest

from evalset_lsp.results.looseness import is_looser


def regex(pattern):
    return {"$regex": pattern}


@pytest.mark.parametrize(
    ("tight", "loose"),
    [
        ("A100", regex("^A")),
        ("A100", {"$any": True}),
        (regex("^A100$"), regex("A.*")),
        (regex("^A100$"), regex("A100")),
        (regex("^A100$"), regex("(?i)^A100$")),
        (regex(r"^ORD-\d+$"), regex(r"^\w+-\d+$")),
        (regex("^A100$"), regex("^(A100|B2)$")),
        (regex("^A100$"), {"$oneOf": ["A100", "A101"]}),
        ({"$oneOf": [1, 2]}, {"$oneOf": [1, 2, 3]}),
        ({"$oneOf": ["a", "b"]}, {"$oneOf": ["a", {"$any": True}]}),
        ({"$oneOf": [1, 2]}, {"$range": [0, 9]}),
        ({"$range": [1, 5]}, {"$range": [1, 50]}),
        ({"a": [{"b": 1, "c": 2}]}, {"a": [{"b": 1}]}),
    ],
)
def test_loosening_is_told_from_tightening(tight, loose):
    seen = ["A100", "ORD-17"]

    assert (is_looser(tight, loose, seen), is_looser(loose, tight, seen)) == (True, False)


@pytest.mark.parametrize(
    ("old", "new"),
    [(140, 150), (regex("open"), regex("shut")), ({"$range": [1, 5]}, {"$range": [2, 6]})],
)
def test_another_value_is_not_a_looser_one(old, new):
    assert not is_looser(old, new, ["We are open."])
