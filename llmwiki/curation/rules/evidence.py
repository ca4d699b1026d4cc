"""Add up weak signs that a sentence was meant to last, when no cue says so outright.

Most prompts are errands, questions and complaints. A lasting one takes a stance: it chooses, says how things are
arranged, or says how work should be done. A stance is not enough, for "use a set for this" takes one too.
"""

import re
from collections.abc import Sequence

from llmwiki.curation.facts import FactKind
from llmwiki.curation.rules import cues, signs
from llmwiki.curation.rules.choices import choice_in, names_in
from llmwiki.curation.rules.statements import statement
from llmwiki.text.prose import Sentence

_ENOUGH, _NO_STANCE = 5, -10


class Reaction:
    """How the assistant took the prompt."""

    def __init__(self, answer: Sequence[Sentence]) -> None:
        self.opening = [sentence for sentence in answer[:3] if not cues.QUESTION.search(sentence.plain)]
        self.text = " ".join(sentence.text for sentence in self.opening)
        self.acts, self.adopts, self.agrees, self.promises, self.notes = (
            any(sign.search(sentence.plain) for sentence in self.opening)
            for sign in (signs.DONE, signs.ADOPTED, signs.AGREES, signs.PROMISES, signs.NOTES)
        )
        self.takes_up = self.acts or self.agrees or self.promises


def implied_kind(sentence: Sentence, neighbours: Sequence[Sentence], reply: Reaction) -> FactKind | None:
    """A reason, or what is ruled out, often stands in a neighbouring sentence."""
    plain, context = sentence.plain, ", ".join(each.plain for each in (sentence, *neighbours))
    # A second clause that states something is a reason, with or without a "because".
    explained = signs.STATES.search(context.partition(", ")[2])
    shared = (
        bool(explained or signs.REASON.search(context) or signs.MERIT.search(context))
        + bool(signs.REJECTS.search(context))
        + (2 if signs.EVERYWHERE.search(plain) else 0)
        - bool(signs.AT_HAND.search(signs.REASON.split(plain)[0] or plain))
    )
    decision, preference = shared + _as_decision(sentence, context, reply), shared + _as_preference(plain, reply)
    if max(decision, preference) >= _ENOUGH:
        return "decision" if decision > preference else "preference"
    return "fact" if reply.notes and not (cues.NEWS.search(plain) or signs.ERRAND.search(plain)) else None


def _as_decision(sentence: Sentence, context: str, reply: Reaction) -> int:
    plain = sentence.plain
    chosen, commits = bool(signs.CHOOSES.search(plain)), bool(signs.COMMITS.search(plain))
    if not chosen and (not reply.takes_up or signs.ERRAND.search(plain)):
        return _NO_STANCE
    choice, names = choice_in(statement(sentence)), names_in(sentence.text, reply.text)
    # "The Redis config" and "Postman's format" are things at hand, not choices of a product.
    names = [name for name in names if not re.search(rf"\bthe {re.escape(name)} |{re.escape(name)}'s", sentence.text)]
    in_role = any(name in choice.new or name in choice.old for name in names)
    adopted = reply.adopts and any(name.lower() in reply.text.lower() for name in names)
    deliberated, measured = bool(signs.DELIBERATED.search(context)), bool(signs.AMOUNT.search(plain))
    universal = signs.EVERYWHERE.search(plain) and (measured or signs.STATES.search(plain))
    arranged = bool(signs.ARRANGES.search(plain) or universal or (deliberated and measured and reply.acts))
    if not (chosen or arranged or in_role or adopted):
        return _NO_STANCE
    # With no product in it, "use a dict instead" is about the lines on the screen.
    argued = (names or arranged or deliberated) and (choice.old or ", " in context or signs.REASON.search(plain))
    complains = not chosen and signs.COMPLAINS.search(plain.rpartition(" so ")[2].partition(", ")[0])
    return (
        (chosen or arranged)
        + commits
        + (bool(names) + in_role + adopted)
        + bool(choice.new and (choice.topic or choice.old))
        + (arranged and measured)
        + deliberated
        + bool(arranged and not in_role and signs.GENERIC.search(plain))
        + (reply.adopts or reply.agrees or (reply.acts and (arranged or commits or in_role)))
        + reply.promises
        - (2 if chosen and not (commits or argued or reply.promises) else 0)
        - (2 if signs.SMALL.search(plain) and not (in_role and choice.topic and commits) else 0)
        - (2 if complains else 0)
    )


def _as_preference(plain: str, reply: Reaction) -> int:
    taste, directs = signs.TASTE.search(plain), signs.DIRECTS.search(plain)
    return (
        (2 if taste else 1 if directs else 0 if reply.promises else _NO_STANCE)
        + bool(signs.GENERIC.search(plain))
        + bool(signs.CONDUCT.search(plain))
        + bool(signs.HABIT.search(plain))
        + (3 if reply.promises else 2 if reply.agrees else 1 if reply.acts else -1)
        - bool(signs.SMALL.search(plain))
    )
