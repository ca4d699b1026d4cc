"""Keyword strategy: BM25 of a passage, of its neighbours and of its whole note."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection
from functools import lru_cache

from llmwiki.index.engine import Clause
from llmwiki.model import Passage, note_of, position_of
from llmwiki.retrieval import weights
from llmwiki.retrieval.candidates import Candidates, Ranking
from llmwiki.retrieval.query import Query, Word
from llmwiki.text.languages import topic_words
from llmwiki.text.terms import grams, is_unspaced

# A line of a transcript or of minutes: "Mira: ...", possibly inside a chronicle's message.
_SPEAKER = re.compile(r"(?:User: |Assistant: )?(?:[-*] )?\**(\w+)\**:")
_COURTESY_TOKENS = 16  # Longer messages are not worth testing for a topic.
_TOPIC_CHARS = 300


def rank(query: Query, candidates: Candidates, within: Collection[int] | None = None) -> Ranking:
    own = candidates.matching(query, within)
    if within is None and query.mentioned:
        own |= candidates.matching(query, candidates.snapshot.passage_ids(query.mentioned, weights.CANDIDATES))
    if not own:
        return Ranking({})
    best = max(own.values())
    scores = with_neighbours({key: score / best for key, score in own.items()}, candidates)

    notes = candidates.snapshot.keywords.notes(query.terms, len(scores), {note_of(key) for key in scores})
    best_note = max(notes.values(), default=1)
    bonuses = {note: weights.WHOLE_NOTE * score / best_note for note, score in notes.items()}
    for note, share in query.mentioned.items():
        bonuses[note] = bonuses.get(note, 0) + weights.NAMED_NOTE * share**0.5
    for key, score in scores.items():
        scores[key] = (score + bonuses.get(note_of(key), 0)) * candidates.prior(key) * fit(query, candidates[key])
    return Ranking(scores)


def fit(query: Query, passage: Passage) -> float:
    """How well a passage suits the question, apart from its words."""
    speaker = _SPEAKER.match(passage.text)
    return weights.SPEAKER if speaker and speaker[1] in query.capitalised else 1


def meetings(words: list[Word], passages: list[int], candidates: Candidates) -> tuple[Counter[int], dict[int, float]]:
    """For each passage, how many of the words it holds, and what share of the prompt's information."""
    total = sum(word.rarity for word in words)
    met: Counter[int] = Counter()
    shares: defaultdict[int, float] = defaultdict(float)
    for word in words:
        for key in candidates.snapshot.keywords.passages(
            [Clause((term,)) for term in word.spellings], len(passages), passages
        ):
            met[key] += 1
            shares[key] += word.rarity / total
    return met, shares


def with_neighbours(own: dict[int, float], candidates: Candidates, strength: float = 1) -> dict[int, float]:
    shares = []
    for key, score in own.items():
        source, position = candidates[key], position_of(key)
        distances = weights.TURN_NEIGHBOURS if source.layer == "chronicle" else weights.NOTE_NEIGHBOURS
        for distance, share in distances.items():
            if position and position + distance > 0:  # Position 0 holds the note's properties.
                shares.append((source, key + distance, strength * share * score))
    existing = set(candidates.allowed({neighbour for _, neighbour, _ in shares}))
    scores = defaultdict(float, own)
    for source, neighbour, share in shares:
        if neighbour in existing and _is_continuous(source, candidates[neighbour]):
            scores[neighbour] += share
    return dict(scores)


@lru_cache(maxsize=2048)
def _topics(message: str) -> frozenset[str]:
    said = message[:_TOPIC_CHARS].removeprefix("User:").removeprefix("Assistant:").lower()
    return frozenset(term for word in topic_words(said) for term in (grams(word) if is_unspaced(word) else [word]))


def _is_continuous(first: Passage, second: Passage) -> bool:
    """A conversation runs on across its turns, but a note's heading, or its next fact, starts a new subject."""
    if first.layer == "chronicle" and first.turn_id and second.turn_id:
        if second.tokens <= _COURTESY_TOKENS and not _topics(second.text):
            return False
        if first.project and first.turn_id != second.turn_id:  # Work jumps from task to task.
            return first.project == second.project and not _topics(first.text).isdisjoint(_topics(second.text))
        return first.project == second.project
    return (first.heading, first.turn_id) == (second.heading, second.turn_id)
