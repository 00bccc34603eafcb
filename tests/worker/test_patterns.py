import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evalset_lsp.expectations.patterns import PatternError, search

ATOMS = st.sampled_from(
    ["a", "b", "A", ".", r"\d", r"\w", "[ab]", "[^a]", "^", "$", r"\b", r"\Z", "(?<=a)", "(?<!b)"]
)


def _grown(inner):
    wrappers = ["(?:%s)*", "(?:%s)+?", "(%s)?", "(?:%s){2}", "(?:%s){1,3}", "(?=%s)", "(?!%s)"]
    wrapped = st.builds(str.__mod__, st.sampled_from([*wrappers, "(?i:%s)", "(?sm:%s)"]), inner)
    pairs = st.builds(str.format, st.sampled_from(["{}{}", "(?:{}|{})"]), inner, inner)
    return wrapped | pairs


@settings(max_examples=1500)
@given(st.recursive(ATOMS, _grown, max_leaves=6), st.text("abA1 \né", max_size=7))
def test_it_finds_what_python_finds(pattern, text):
    assert search(pattern, text) == bool(re.search(pattern, text))


@pytest.mark.parametrize(
    "pattern", ["(a+)+$", "(a|aa)*b", "^(a*)*(a*)*c", "(?:(?:a{1,30}){1,30})b"]
)
def test_a_pattern_on_which_python_hangs_gets_its_answer(pattern):
    assert not search(pattern, "a" * 5000 + "!")


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("(", "not a regular expression"),
        ("a{99999999999}", "not a regular expression"),
        (r"(a)\1", "back-reference"),
        ("a" * 1001, "longer than"),
        ("^(?:(?:(?:.|..){2,9}){2,9}){9999}!", "too long"),
    ],
)
def test_what_could_not_end_is_refused(pattern, message):
    with pytest.raises(PatternError, match=message):
        search(pattern, "a" * 200_000)
