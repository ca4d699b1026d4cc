"""What a statement chooses and refuses, and whether a later one repeats or reverses it.

In doubt it does neither: striking out a live decision does harm.
"""

import json
import re
from functools import lru_cache
from typing import NamedTuple

from llmwiki.text import cues, languages
from llmwiki.text.prose import Sentence, lowered
from llmwiki.text.terms import grams, is_unspaced, stem, words
from llmwiki.text.topics import is_function_word, without_function_words

Terms = frozenset[str]

_AMOUNT = cues.Cue(r"(?<![\w.])\d+(?:\.\d+)?(?= ?(?:%|[^\W\d]))|(?<=[\u3400-\u9fff])\d+")
_SUFFIX = cues.Cue(r"(?<=\w)\.[a-z]{2,4}\b")
_SAME_SHARE = 0.6


class Choice(NamedTuple):
    """As typed: "Use RQ for jobs instead of Celery" has all three."""

    new: str = ""
    topic: str = ""
    old: str = ""


class Claim(NamedTuple):
    terms: Terms
    gist: Terms  # Of the first clause, without its amounts.
    amounts: Terms
    new: Terms
    topic: Terms
    old: Terms
    refuses: bool
    displaces: bool  # It leaves no room for another answer on its topic.
    lifts: Terms  # What the rule that it takes back must mention.
    cancels: bool  # It names that rule by its subject alone.
    limited: bool  # It has an exception or a condition.

    def as_json(self) -> str:
        return json.dumps(self, default=sorted)

    @classmethod
    @lru_cache(4096)  # A worker reads a project's rules for each request.
    def from_json(cls, stored: str) -> "Claim":
        return cls._make(frozenset(field) if isinstance(field, list) else field for field in json.loads(stored))

    def repeats(self, other: "Claim") -> bool:
        differs = (self.refuses, self.amounts, self.limited) != (other.refuses, other.amounts, other.limited)
        if differs or self.reverses(other):
            return False
        is_same_choice = self.new <= other.terms and other.new <= self.terms
        return (bool(self.terms) and self.terms == other.terms) or (is_same_choice and _alike(self.gist, other.gist))

    def reverses(self, earlier: "Claim") -> bool:
        if self.lifts:
            return self.lifts <= earlier.terms and (self.cancels or self.refuses == earlier.refuses)
        if self.refuses != earlier.refuses and self.gist and self.gist == earlier.gist:
            return True
        if self.amounts and earlier.amounts and self.amounts != earlier.amounts:
            return len(self.gist) > 1 and self.gist == earlier.gist and self.refuses == earlier.refuses
        if earlier.refuses or not earlier.new:
            return False
        # Redis may stay the cache when it stops being the queue.
        same_job = not self.topic or not earlier.topic or earlier.topic <= self.terms or self.topic <= earlier.terms
        if self.old and self.old <= earlier.new and same_job:
            return True
        return self.displaces and self.topic == earlier.topic and not earlier.new & (self.terms - self.old)


def choice_in(statement: str) -> Choice:
    plain, slots = lowered(statement), dict[str, str]()
    for match in filter(None, (re.search(form, plain) for forms in languages.given("CHOICES") for form in forms)):
        for slot in filter(match.group, match.groupdict()):
            phrase = (
                Sentence(statement, plain)
                .part(*match.span(slot))
                .without(cues.DETERMINER.pattern)
                .text.replace("`", "")
            )
            if terms_of(phrase):
                slots.setdefault(slot.partition("_")[0], phrase)
    return Choice(**slots)


@lru_cache(maxsize=100_000)
def claim_of(statement: str) -> Claim:
    """Work out what a statement claims."""
    plain, choice = lowered(statement), choice_in(statement)
    lifting = cues.LIFTS(plain)
    asked = _SUFFIX.pattern.sub("", plain[lifting.end() :]) if lifting else plain
    clause = max(cues.DEADLINE.pattern.split(cues.CLAUSE_END.pattern.split(asked)[0]), key=len)
    refusal, amounts = cues.REFUSES(clause), frozenset(_AMOUNT.pattern.findall(clause))
    gist = terms_of(cues.FIRMNESS.pattern.sub(" ", cues.REFUSES.pattern.sub(" ", _AMOUNT.pattern.sub(" ", clause))))
    new, topic, old = map(terms_of, choice)
    if refusal and cues.REVERSAL(clause[refusal.end() :]):  # "Don't drop Celery" keeps it.
        old = frozenset()
    is_pointed = cues.REVERSAL(plain) or choice.new != choice.new.lower()  # A change, or a name.
    displaces = bool(new and topic and is_pointed and not refusal and not cues.ADDS(plain))
    terms = terms_of(statement) | terms_of(_SUFFIX.pattern.sub("", statement))  # CHANGELOG.md is "the changelog".
    lifts = gist - terms_of(" ".join(languages.word_list("LIGHT_WORDS"))) if lifting else frozenset()
    cancels, limited = bool(cues.CANCELS(plain)), bool(cues.LIMIT(plain))
    return Claim(terms, gist, amounts, new, topic, old, bool(refusal), displaces, lifts, cancels, limited)


@lru_cache(maxsize=10_000)
def wording(statement: str) -> tuple[str, ...]:
    """Reduce a sentence to what two wordings of one rule share. Order and small words stay, as they carry meaning."""
    plain = cues.REFUSES.pattern.sub(" not ", lowered(statement))
    # A phrase such as "from now on" can go. One word such as "keep" may be the rule's verb.
    plain = cues.FIRMNESS.pattern.sub(lambda firm: "" if " " in firm[0] else firm[0], plain)
    said = (word for word in re.findall(r"\w+", plain) if not cues.DETERMINER(word))
    return tuple(stem(word, "english") for word in said)


def terms_of(text: str) -> Terms:
    said = words(text)
    pieces = (piece for word in filter(is_unspaced, said) for piece in without_function_words(word))
    stems = (stem(word, "english") for word in said if not (is_unspaced(word) or is_function_word(word)))
    return frozenset(stems).union(*map(grams, pieces))


def _alike(first: Terms, second: Terms) -> bool:
    return len(first & second) > _SAME_SHARE * len(first | second)
