"""A sieve passes whatever its pattern finds, and little else."""

import re

from hypothesis import given
from hypothesis import strategies as st

from llmwiki.text.sieves import sieve

EXACT = ["a", "b", "ab", "以", "^", "$", r"\A", "[ab]", "[a-c ]"]
LOOSE = [r"\b", "(?!a)", "(?<=b)", "(?i:A)", ".", r"\w", r"\W", r"\s", r"\S", r"\d", r"[\W_]", r"[^\w ]", r"\Z"]
FORMS = ["{}{}", "(?:{}|{})", "(?:{})?{}", "({})+{}"]
LOOSE_FORMS = ["(?>(?:{})*){}", "{}(?={})", "(?:{}){{2,3}}?{}"]
TEXTS = st.text("ab以 \n\x1c²\ufe0f٣\ud800", max_size=6)


def patterns(pieces, forms):
    def joined(inner):
        return st.builds(str.format, st.sampled_from(forms), inner, inner)

    return st.recursive(st.sampled_from(pieces), joined, max_leaves=6)


@given(patterns(EXACT + LOOSE, FORMS + LOOSE_FORMS), st.lists(TEXTS, min_size=5))
def test_it_passes_every_text_with_a_match(source, texts):
    passes = sieve(source)
    assert [text for text in texts if re.search(source, text, re.MULTILINE) and not passes(text)] == []


@given(patterns(EXACT, FORMS), TEXTS)
def test_it_agrees_with_a_search_for_a_plain_pattern(source, text):
    assert sieve(source)(text) == bool(re.search(source, text, re.MULTILINE))
