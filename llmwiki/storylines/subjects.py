"""What a turn is about, and how closely that matches the storylines around it."""

import math
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

from llmwiki.model import Turn
from llmwiki.storylines.cues import EVERYDAY_WORDS
from llmwiki.text.languages import topic_words
from llmwiki.text.terms import grams, is_unspaced, stem, word_terms

READ_CHARS = 1200  # Of a prompt, and of an answer.
_PROMPT_WEIGHT = 2
_MOST_REPEATS = 3
_GRAM_SHARE = 0.25
_IMAGINED_STORYLINES = 5  # So that a word is not taken for common while there are only a few real ones.
_MOST_HOLDERS = 24  # A word that more storylines hold points to none of them, and is not followed.
_EVERYDAY = frozenset(stem(word, "english") for word in EVERYDAY_WORDS.split())


class Subject(NamedTuple):
    weights: dict[str, int]
    asked: frozenset[str]  # The terms of the prompt.


def word_count(terms: Iterable[str]) -> float:
    """Roughly. Text without spaces gives a term for each pair of characters, and most pairs are no word."""
    return sum(_GRAM_SHARE if is_unspaced(term) else 1 for term in terms)


def subject_of(turn: Turn) -> Subject:
    weights = {term: min(count, _MOST_REPEATS) for term, count in Counter(subject_terms(turn.assistant)).items()}
    asked = dict.fromkeys(subject_terms(turn.user))
    for term in asked:
        weights[term] = weights.get(term, 0) + _PROMPT_WEIGHT
    return Subject(weights, frozenset(asked))


def subject_terms(text: str) -> list[str]:
    return list(chain.from_iterable(map(_terms, text[:READ_CHARS].split())))


@lru_cache(maxsize=100_000)
def _terms(chunk: str) -> tuple[str, ...]:
    found = (grams(word) if is_unspaced(word) else word_terms(word, "english") for word in topic_words(chunk))
    return tuple(
        term for term in chain.from_iterable(found) if len(term) > 1 and not term.isdigit() and term not in _EVERYDAY
    )


class Profiles:
    """An inverted index of storylines. It counts in integers, so that removing a turn undoes adding it exactly."""

    def __init__(self) -> None:
        self._holders: dict[str, dict[str, int]] = {}
        self._squares: dict[str, int] = {}

    def add(self, storyline: str, subject: Subject, sign: int = 1) -> None:
        squares = self._squares.pop(storyline, 0)
        for term, weight in subject.weights.items():
            holders = self._holders.setdefault(term, {})
            before = holders.pop(storyline, 0)
            if after := before + sign * weight:
                holders[storyline] = after
            elif not holders:
                del self._holders[term]
            squares += after * after - before * before
        if squares:
            self._squares[storyline] = squares

    def remove(self, storyline: str, subject: Subject) -> None:
        self.add(storyline, subject, -1)

    def similarities(self, subject: Subject, favoured: str | None) -> dict[str, float]:
        """Cosines, with rarity weighing the turn's side only, so that storylines' lengths can be kept up to date."""
        products: dict[str, float] = {}
        squares, storylines = 0.0, len(self._squares) + _IMAGINED_STORYLINES
        for term, count in subject.weights.items():
            holders = self._holders.get(term, {})
            weight = count * math.log1p(storylines / (len(holders) or 1)) ** 1.5
            squares += weight * weight
            if len(holders) > _MOST_HOLDERS:
                holders = {favoured: holders[favoured]} if favoured in holders else {}
            for storyline, held in holders.items():
                products[storyline] = products.get(storyline, 0) + weight * held
        return {name: product / math.sqrt(squares * self._squares[name]) for name, product in products.items()}

    def familiarity(self, storyline: str, subject: Subject) -> float:
        """The share of the prompt's terms that a storyline has used."""
        return sum(storyline in self._holders.get(term, ()) for term in subject.asked) / (len(subject.asked) or 1)
