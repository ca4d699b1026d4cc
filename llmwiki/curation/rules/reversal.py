"""Tell which standing statements a new fact reverses. In doubt, none: striking out a live decision does harm."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import product
from typing import NamedTuple

from llmwiki.curation.facts import Fact
from llmwiki.curation.rules.choices import choice_in, is_named
from llmwiki.text.languages import is_function_word, without_function_words
from llmwiki.text.prose import any_of, lowered
from llmwiki.text.terms import grams, is_unspaced, stem, words

Terms = frozenset[str]

_NUMBERS = ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"]
_NUMBER = re.compile(rf"(?<![a-z\d.])(?:\d+(?:\.\d+)?|(?:{'|'.join(_NUMBERS)})\b)")
_AMOUNT = re.compile(rf"({_NUMBER.pattern})[ -]?(%|[a-z]+|[\u3400-\u9fff])")
_UNITS = {"min": "minut", "sec": "second", "s": "second", "h": "hour", "hr": "hour", "hrs": "hour", "char": "charact"}
_GONE = any_of(r"\b(?:(?:is|are) (?:gone|out|removed)|uninstalled|migrated .*from)\b|不要了|[移删][除掉]")
_CLAUSE_END = re.compile(r"[,;:，；：。]|\. |\b(?:because|since|so that)\b|因为")
_WORDING = re.compile(
    r"\b(?:decided?|agreed?|go(?:ing)?|forward|us(?:e|ing)|prefer|lasts?|keep|kept|set|change[ds]?|make|stop|actually)\b"
    r"|决定|以后|改成|改为|改到|一律|统一"
)
_REFUSES = any_of(r"\b(?:never|don'?t|do not|stop|no longer)\b|不要|别|不再")
_ADDS = any_of(r"\b(?:also|too|as well|alongside|in addition|on top of|both|stays?)\b(?! \w+[,.])|也用|同时")
_CHANGES = any_of(r"""
    \b(?:instead|switch\w*|chang\w+|mov\w+|migrat\w+|back to|after all|now|no longer|raise\w*|lower\w*|bump\w*)\b|改|换
    \b(?:from (?:here|now) on|going forward|scrap\w*|drop\w*|ditch\w*)\b
""")


class _Reading(NamedTuple):
    terms: Terms
    new: Terms
    topic: Terms
    old: Terms
    named: bool
    claim: Terms  # The terms of the first clause.
    refuses: bool
    amounts: list[tuple[str, float, Terms]]  # The unit, the number, and the other terms of its clause.


def overturned(fact: Fact, standing: Sequence[str]) -> list[int]:
    """The positions of the standing statements that the fact reverses."""
    if fact.kind == "fix":
        return []
    later = _read(fact.statement)
    replaced = _terms(fact.replaces) or later.old
    readings = enumerate(map(_read, standing))
    related = {n: each for n, each in readings if later.terms & each.terms or _names(replaced, each.new)}
    plain = lowered(fact.statement)
    changes, adds = bool(_CHANGES.search(plain)), bool(_ADDS.search(plain))
    named = {*map(_value, _NUMBER.findall(plain)), *(number for _, number, _ in later.amounts)}
    found = _with_another_amount(later, related, changes, set() if adds else named)
    found.update(_replaced(later, related, replaced, bool(_GONE.search(plain))))
    if fact.kind != "fact":
        rival = bool(later.topic) and not later.refuses and not adds
        for position, earlier in related.items():
            opposite = later.refuses != earlier.refuses and later.claim and later.claim == earlier.claim
            if opposite or (rival and _answers_differently(later, earlier, changes)):
                found.add(position)
    return sorted(found)


def _replaced(later: _Reading, related: dict[int, _Reading], replaced: Terms, gone: bool) -> list[int]:
    """Redis may stay the cache when it stops being the queue, so the topics must agree, unless Redis is gone."""
    chose_it = {n: earlier for n, earlier in related.items() if _names(replaced, earlier.new) and not earlier.refuses}
    if (gone or not later.topic) and len({earlier.topic for earlier in chose_it.values()} - {frozenset()}) < 2:
        return list(chose_it)
    return [n for n, old in chose_it.items() if later.topic and (old.topic <= later.terms or later.topic <= old.terms)]


def _names(short: Terms, full: Terms) -> bool:
    """People shorten a product's name once it is familiar, as in "mongo" and "elastic"."""
    return bool(short) and all(len(term) > 4 and any(each.startswith(term) for each in full) for term in short - full)


def _answers_differently(later: _Reading, earlier: _Reading, changes: bool) -> bool:
    if later.topic != earlier.topic or not later.new or not earlier.new or later.new & earlier.new:
        return False
    may_keep, named = earlier.new <= later.terms - later.old, later.named and earlier.named
    return (changes and named) if may_keep else (changes or named)


def _with_another_amount(later: _Reading, related: dict[int, _Reading], changes: bool, named: set[float]) -> set[int]:
    """The same thing, measured in the same unit. A looser match counts only if there is just one."""
    same, similar = set(), set()
    for position, earlier in related.items():
        for (unit, number, about), (old_unit, old_number, old_about) in product(later.amounts, earlier.amounts[:2]):
            if unit != old_unit or number == old_number or not about & old_about:
                continue
            if about == old_about:
                same.add(position)
            elif (changes and about <= old_about) or (old_number in named and (changes or len(about - old_about) < 2)):
                similar.add(position)
    return same or (similar if len(similar) == 1 else set())


@lru_cache(maxsize=100_000)
def _read(statement: str) -> _Reading:
    choice = choice_in(statement)
    clauses = _CLAUSE_END.split(lowered(statement))
    amounts = []
    for clause in clauses:
        for number, word in _AMOUNT.findall(clause):
            if word == "s" or not is_function_word(word):
                unit, times = ("day", 7) if word.startswith("week") else (stem(word, "english"), 1)
                about = _terms(_WORDING.sub(" ", _NUMBER.sub(" ", _AMOUNT.sub(" ", clause))))
                amounts.append((_UNITS.get(unit, unit), _value(number) * times, about))
    new, topic, old = map(_terms, choice)
    claim, refuses = _terms(_WORDING.sub(" ", _REFUSES.sub(" ", clauses[0]))), bool(_REFUSES.search(clauses[0]))
    return _Reading(_terms(statement), new, topic, old, is_named(choice.new), claim, refuses, amounts)


def _value(number: str) -> float:
    return _NUMBERS.index(number) + 1 if number in _NUMBERS else float(number)


def _terms(text: str) -> Terms:
    said = words(text)
    pieces = (piece for word in filter(is_unspaced, said) for piece in without_function_words(word))
    stems = (stem(word, "english") for word in said if not (is_unspaced(word) or is_function_word(word)))
    return frozenset(stems).union(*map(grams, pieces))
