"""Find durable facts in a conversation without a model.

The ancestors' `### Decision: ...` entries stand outside the turns of a chronicle, so `Wiki.turns()` does not
return them. `facts_in_chronicle` reads them, and gives each a stand-in turn that holds its file and day.
"""

import re
from collections.abc import Sequence

from llmwiki.curation.facts import Fact
from llmwiki.model import Turn
from llmwiki.text.sentences import sentences
from llmwiki.vault.chronicle import Chronicle


def facts_in(turn: Turn) -> list[Fact]:
    found = []
    for sentence in map(str.strip, sentences(turn.user)):
        if match := re.match(r"(?i)remember that (.+)", sentence):
            found.append(Fact("fact", match[1], turn))
        elif re.match(r"(?i)we decided|let's use|decision:", sentence):
            old = re.search(r"instead of (\w+)", sentence)
            found.append(Fact("decision", sentence, turn, replaces=old[1] if old else ""))
        elif re.match(r"(?i)i prefer|always |never ", sentence):
            found.append(Fact("preference", sentence, turn))
    return found


def facts_in_chronicle(chronicle: Chronicle) -> list[Fact]:
    turns = [record.turn for record in chronicle.records]
    return [Fact("decision", " ".join(e.text.split()), turns[0], e.title) for e in chronicle.entries() if turns]


def overturned(fact: Fact, standing: Sequence[str]) -> list[int]:
    return [n for n, statement in enumerate(standing) if fact.replaces and fact.replaces.lower() in statement.lower()]
