"""The hook's light counter agrees with tiktoken."""

import tiktoken
from hypothesis import given, settings
from hypothesis import strategies as st

from llmwiki.text.tokens import VOCABULARY_FILE, _light_counter

PIECES = [" ", "  ", "\n", "\r\n", "\t", "\xa0", "\x85", "\x1c", "'S", "'ll", "12345", "...", "aaaa", "部署", "🎉", "é"]


@settings(max_examples=400)
@given(
    st.lists(
        st.sampled_from(PIECES)
        | st.text(st.characters(max_codepoint=0x2FFF))
        | st.from_regex("[a-zA-Z_]+", fullmatch=True)
    )
)
def test_any_text_counts_the_same(vocabulary, pieces):
    text = "".join(pieces)
    assert _light_counter(vocabulary / VOCABULARY_FILE)(text) == len(tiktoken.get_encoding("cl100k_base").encode(text))
