"""Temporal strategy: rank inside the period that the prompt names. Without one it says nothing."""

from datetime import date, timedelta

from llmwiki.model import Period, note_of
from llmwiki.retrieval import keyword, weights
from llmwiki.retrieval.candidates import Candidates, Ranking
from llmwiki.retrieval.query import Query

_MOST_ENTRY_NOTES = 60


def rank(query: Query, candidates: Candidates) -> Ranking:
    notes = _notes_of_periods(query, candidates)
    if not notes:
        return Ranking({})
    snapshot = candidates.snapshot
    matches = keyword.rank(query, candidates, set(snapshot.passage_ids(notes))).scores
    scores = {key: score * notes[note_of(key)] for key, score in matches.items()}
    if query.only_period:
        # Take from every day in turn, so that one busy day does not fill the budget.
        latest = list(notes)[:_MOST_ENTRY_NOTES]
        for age, note in enumerate(latest):
            entries = candidates.allowed(snapshot.passage_ids([note], 2 * weights.CANDIDATES // len(latest)))
            for place, key in enumerate(entries):
                entry = candidates.prior(key) / (1 + place // 2 + age / len(latest)) ** 0.25
                scores[key] = scores.get(key, 0) + entry
    return Ranking(scores, max((notes[note_of(key)] for key in scores), default=0))


def _notes_of_periods(query: Query, candidates: Candidates) -> dict[int, float]:
    """Notes by how surely they belong, the latest first."""
    snapshot = candidates.snapshot
    notes = {note: 1.0 for period in query.periods for note in snapshot.dated(period)}
    if query.only_period and notes:
        return notes
    days, weight = weights.TOLD_LATER
    for period in query.periods:
        if not query.only_period and not query.anchored and period.last < date.max - timedelta(days):
            notes = dict.fromkeys(snapshot.dated(Period(period.last, period.last + timedelta(days))), weight) | notes
        if query.anchored or query.only_period:
            notes = dict.fromkeys(snapshot.dated(period, "mtime")[:_MOST_ENTRY_NOTES], weights.MTIME) | notes
    return notes
