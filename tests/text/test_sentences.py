from llmwiki.text.sentences import counted


def test_a_count_agrees_with_its_noun():
    counts = [counted(0, "turn"), counted(1, "fix"), counted(2, "fix"), counted(1200, "more turn")]
    assert counts == ["0 turns", "1 fix", "2 fixes", "1,200 more turns"]
