"""Find durable facts in a conversation without a model. Junk in a note is worse than a miss.

The ancestors' `### Decision: ...` entries stand outside the turns of a chronicle, so `Wiki.turns()` does not
return them. `facts_in_chronicle` reads them, and gives each a stand-in turn that holds its file and day.
"""

from collections.abc import Iterator
from datetime import datetime, time

from llmwiki.curation.facts import Fact, FactKind
from llmwiki.curation.rules import cues
from llmwiki.curation.rules.choices import choice_in, left_behind, subject_of
from llmwiki.curation.rules.evidence import Reaction
from llmwiki.curation.rules.fixes import fix_in
from llmwiki.curation.rules.prompts import adopted, stated
from llmwiki.curation.rules.reversal import overturned
from llmwiki.curation.rules.statements import statement
from llmwiki.model import Turn
from llmwiki.text.dates import written_day
from llmwiki.text.prose import own_sentences
from llmwiki.vault.chronicle import Chronicle, content_key, turn_id

__all__ = ["facts_in", "facts_in_chronicle", "overturned"]

_ENTRY_KINDS: dict[str, FactKind] = {"decision": "decision", "preference": "preference", "finding": "fact"}


def facts_in(turn: Turn) -> list[Fact]:
    """What the user decided, prefers or wants remembered, and any problem that the turn reports as fixed."""
    return [_fact(kind, text, turn) for kind, text in dict.fromkeys(_statements(turn))]


def facts_in_chronicle(chronicle: Chronicle) -> list[Fact]:
    """The ancestors' Decision, Preference and Finding entries. A heading with no prose under it gives nothing."""
    day = written_day(chronicle.path) or written_day(chronicle.lines[0])
    facts = []
    for entry in chronicle.entries():
        if day and (kind := _ENTRY_KINDS.get(entry.kind)) and (text := statement(*own_sentences(entry.text))):
            when = datetime.combine(day, time())
            identity = turn_id(when, content_key(None, entry.title, entry.text))
            fact = _fact(kind, text, Turn(identity, when, None, entry.title, entry.text, path=chronicle.path))
            facts.append(fact if kind == "preference" else fact._replace(subject=entry.title))
    return facts


def _statements(turn: Turn) -> Iterator[tuple[FactKind, str]]:
    prompt, answer = own_sentences(turn.user), own_sentences(turn.assistant)
    if any(cues.TAKEN_BACK.search(sentence.plain) for sentence in prompt):
        return
    fix = fix_in(answer, prompt) or fix_in(prompt, named_only=True)
    # A prompt that is answered with a diagnosis was a complaint, however much it looks like a rule.
    if said := list(stated(prompt, Reaction(answer), implied=not fix)):
        yield from said
    elif decision := adopted(prompt, answer):
        yield "decision", decision
    elif fix:
        yield "fix", fix


def _fact(kind: FactKind, text: str, turn: Turn) -> Fact:
    if kind in ("fix", "fact"):
        return Fact(kind, text, turn)
    choice = choice_in(text)
    replaces = choice.old or left_behind(text, choice, Reaction(own_sentences(turn.assistant)).text)
    return Fact(kind, text, turn, subject_of(choice) if kind == "decision" else "", replaces)
