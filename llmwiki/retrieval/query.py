"""Read a prompt as plain text: its weighted terms, the periods that it names, and the notes."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

from llmwiki import limits
from llmwiki.index.engine import Clause
from llmwiki.index.snapshot import Snapshot
from llmwiki.model import Period
from llmwiki.retrieval import weights
from llmwiki.text import dates, languages
from llmwiki.text.terms import grams, ideographs, is_unspaced, name_key, stem, word_terms, words

_MOST_LANGUAGES = 4
_MOST_CORRECTIONS = 6
_SHORTEST_TYPO = 5
_MOST_BORROWED = 6
_LONGEST_NAME = 8
_LONGEST_PHRASE = 12


class Word(NamedTuple):
    """One idea in the prompt. `spellings` are the terms for it that the vault has: none if it is unknown."""

    spellings: tuple[str, ...]
    weight: float
    rarity: float
    topical: bool
    passages: int
    is_name: bool = False


@dataclass(frozen=True)
class Query:
    text: str
    words: tuple[Word, ...]
    phrases: tuple[Clause, ...]
    periods: tuple[Period, ...]
    only_period: bool  # It asks about a period and nothing in particular.
    anchored: bool  # It says "yesterday" or "last week": only that period can answer.
    has_topic: bool
    is_order: bool  # It tells the agent to do some work.
    capitalised: frozenset[str]
    titled: tuple[int, ...]  # Notes whose title or alias is the whole prompt.
    mentioned: dict[int, float]  # Notes whose title or alias is in the prompt, by the share of it that they make up.

    @property
    def terms(self) -> list[Clause]:
        return [Clause((term,), word.weight) for word in self.words for term in word.spellings]

    @property
    def clauses(self) -> list[Clause]:
        return [*self.terms, *self.phrases]


def read_query(prompt: str, snapshot: Snapshot, today: date, days_back: int, use_dates: bool, earlier: str) -> Query:
    if len(prompt) > limits.PROMPT_CHARS:  # The question is at one end of a long paste or the other.
        prompt = f"{prompt[: limits.PROMPT_CHARS // 2]}\n{prompt[-limits.PROMPT_CHARS // 2 :]}"
    mentions = dates.mentions(prompt, today, days_back) if use_dates else []
    undated = searched = prompt
    for mention in mentions:
        blank = " " * (mention.end - mention.start)
        undated = undated[: mention.start] + blank + undated[mention.end :]
        searched = searched[: mention.start] + blank + searched[mention.end :] if mention.relative else searched

    reader = _Reader(snapshot)
    written = words(searched)
    only_period = bool(mentions) and not languages.topic_words(undated, about_a_period=True)
    own = reader.words(written)
    spellings = {word.spellings for word in own}
    borrowed = [word for word in reader.words(words(earlier)) if word.topical and word.spellings not in spellings][
        :_MOST_BORROWED
    ]
    key = name_key(prompt) if len(prompt) < 500 else ""
    return Query(
        text=prompt,
        words=(*own, *(word._replace(weight=word.weight * weights.EARLIER_PROMPT, topical=False) for word in borrowed)),
        phrases=tuple(reader.phrases(written)),
        periods=tuple(mention.period for mention in mentions[:10]),
        only_period=only_period,
        anchored=any(mention.relative for mention in mentions),
        has_topic=bool(languages.topic_words(searched)),
        is_order=languages.is_order(prompt),
        capitalised=frozenset(word.title() for word in written) - {"User", "Assistant"},
        titled=tuple(snapshot.labelled(f"name:{key}")) if key else (),
        mentioned=reader.mentioned(prompt),
    )


class _Reader:
    """Looks a prompt's words up in one vault's vocabulary."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        sizes: dict[str, int] = snapshot.meta["languages"]
        self._size = sum(sizes.values())
        # A prompt is too short to tell its language, so it is stemmed in each of the vault's.
        self._languages = list(sizes)[:_MOST_LANGUAGES] or ["english"]
        self._corrections = 0

    def words(self, written: list[str]) -> tuple[Word, ...]:
        tongue = languages.detect(" ".join(written)) if self._languages != ["english"] else "english"
        content = [word for word in written if not languages.is_function_word(word, tongue)] or written
        found: dict[object, Word] = {}
        for text, count in Counter(content).items():
            for name, word in self._unspaced(text) if is_unspaced(text) else self._spaced(text):
                word = word._replace(weight=word.weight * (1 + weights.REPEAT * math.log2(count)))
                capitalised = text[0].isupper() and (text != written[0] or count > 1)
                word = word._replace(
                    is_name=capitalised and len(written) < 30 and word.passages >= weights.NAME_PASSAGES
                )
                key = word.spellings or name
                if key not in found or found[key].weight < word.weight:
                    found[key] = word
        strongest = sorted(found.values(), key=lambda word: (not word.spellings, -word.weight * word.rarity))
        return tuple(strongest[: limits.QUERY_WORDS])

    def phrases(self, written: list[str]) -> Iterator[Clause]:
        if len(written) > limits.QUERY_WORDS:
            return
        for language in self._languages[:2]:
            whole = tuple(term for word in written for term in word_terms(word, language))
            if 1 < len(whole) <= _LONGEST_PHRASE:
                yield Clause(whole, weights.WHOLE_PHRASE)

    def mentioned(self, prompt: str) -> dict[int, float]:
        parts = name_key(prompt).split()[: 2 * limits.QUERY_WORDS]
        rarities = [0 if languages.is_function_word(part) else self._word(part, 1).rarity for part in parts]
        spans = {
            "name:" + " ".join(parts[start:end]): (start, end)
            for start in range(len(parts))
            for end in range(start + 1, min(start + _LONGEST_NAME, len(parts)) + 1)
            if rarities[start] or rarities[end - 1]
        }
        found = [(note, *spans[label]) for label, note in self._snapshot.labelled_any(spans)]
        return {
            note: sum(rarities[start:end]) / sum(rarities)
            for note, start, end in found
            if not any(left <= start and end <= right and right - left > end - start for _, left, right in found)
        }

    def _spaced(self, text: str) -> Iterator[tuple[str, Word]]:
        topical = bool(languages.topic_words(text))
        word = self._word(text, 1.0 if topical else weights.CONVERSATION_WORD, topical)
        pieces = word_terms(text, self._languages[0])[1:]
        if not word.spellings and not pieces and topical:
            word = self._corrected(text.lower()) or word
        if word.spellings or not pieces:
            yield text.lower(), word
        for piece in pieces:
            if not languages.is_function_word(piece):
                weight = weights.IDENTIFIER_PART if word.spellings else 1.0
                yield piece, self._known([piece], weight, topical=not word.spellings)

    def _unspaced(self, run: str) -> Iterator[tuple[str, Word]]:
        pieces = languages.without_function_words(run)
        meaningful = {gram for piece in pieces for gram in grams(piece)}
        for gram in dict.fromkeys([*grams(run), *sorted(meaningful)]):
            is_grammar = all("\u3041" <= character <= "\u309f" for character in gram)  # Hiragana alone.
            if gram in meaningful and not is_grammar and (len(gram) > 1 or len(run) == 1):
                yield gram, self._known([gram], 1.0 if len(gram) < 3 else 0.5, topical=True)
            else:
                yield gram, self._known([gram], weights.FILLER, topical=False)
        for character in ideographs("".join(pieces)):
            yield character, self._known([character], weights.CHARACTER, topical=False)

    def _word(self, text: str, weight: float, topical: bool = True) -> Word:
        return self._known([word_terms(text, language)[0] for language in self._languages], weight, topical)

    def _known(self, terms: list[str], weight: float, topical: bool) -> Word:
        counts = {term: count for term in terms if (count := self._snapshot.keywords.frequency(term))}
        rarity = math.log(1 + (self._size + 1) / (sum(counts.values()) + 0.5))
        if not counts and self._size < weights.SMALL_VAULT:
            rarity *= weights.UNKNOWN_IN_SMALL_VAULT
        return Word(tuple(counts), weight, rarity, topical, sum(counts.values()))

    def _corrected(self, text: str) -> Word | None:
        """The vault's most frequent word that is one slip away. People seldom mistype a first letter."""
        if not _SHORTEST_TYPO <= len(text) <= 24 or not text.isalpha() or self._corrections >= _MOST_CORRECTIONS:
            return None
        self._corrections += 1
        letters = "абвгдежзийклмнопрстуфхцчшщыьэюя" if "а" <= text[0] <= "я" else "abcdefghijklmnopqrstuvwxyz"
        slips = set()
        for head, tail in ((text[:cut], text[cut:]) for cut in range(1, len(text) + 1)):
            slips |= {head + tail[1:], head + tail[1:2] + tail[:1] + tail[2:]}
            slips |= {head + letter + rest for letter in letters for rest in (tail, tail[1:])}
        stems = sorted({stem(slip, language) for slip in slips for language in self._languages[:2]})
        best = max((term for term in stems if len(term) > 3), key=self._snapshot.keywords.frequency)
        word = self._known([best], weights.CORRECTED_TYPO, topical=True)
        return word if word.spellings else None
