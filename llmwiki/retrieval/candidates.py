"""What the gate and the strategies share for one prompt. Each fact about a passage is worked out once."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import PurePosixPath

from llmwiki.index.keyword.engine import Clause
from llmwiki.index.snapshot import Snapshot
from llmwiki.index.turns.view import SCRIPTED, TurnPlace
from llmwiki.index.vectors.store import Nearest
from llmwiki.model import Passage
from llmwiki.retrieval import weights
from llmwiki.retrieval.fusion import Scores, best_first
from llmwiki.retrieval.query import Query, Request, Word
from llmwiki.text.terms import is_identifier, word_terms, words

_TITLED_PASSAGES = 4


def speech(text: str) -> str:
    """Take the speaker's name off a passage's text."""
    return text.removeprefix("User:").removeprefix("Assistant:")


@dataclass
class Candidates:
    """The passages that a request may get, by id, and how they match it."""

    snapshot: Snapshot
    request: Request
    query: Query
    filtered: set[int] | None  # Those that meet the request's filters, if it has any.
    search_vectors: Nearest | None
    most_matches: int = weights.CANDIDATES

    def __post_init__(self) -> None:
        self._passages: dict[int, Passage] = {}
        self._sought: set[int] = set()
        self._places: dict[str, TurnPlace | None] = {}
        self._interest = dict(self.request.interest)
        self.similarities: Scores = {}  # Those that have been asked for.

    def __getitem__(self, key: int) -> Passage:
        return self._passages[key]

    def split_off_memos(self) -> "Candidates":
        """Make the candidates that are memos, and leave them out of these."""
        ids = self.snapshot.memo_passages
        self._sought |= ids
        filtered = ids if self.filtered is None else ids & self.filtered
        return replace(self, filtered=filtered, most_matches=weights.MEMO_CANDIDATES)

    def visible(self, ids: Collection[int]) -> list[int]:
        """Load passages, and list those that exist and are in scope."""
        if missing := set(ids) - self._sought:
            self._sought |= missing
            self._passages |= {passage.id: passage for passage in self.snapshot.passages(missing)}
        return [key for key in ids if key in self._passages]

    def allowed(self, ids: Iterable[int]) -> list[int]:
        """Do as `visible`, for the passages that meet the filters."""
        return self.visible([key for key in ids if self.filtered is None or key in self.filtered])

    def passages(self, ids: Iterable[int]) -> list[Passage]:
        return [self[key] for key in self.allowed(ids)]

    def said_in(self, turn_id: str) -> list[Passage]:
        """List the passages of a turn's messages."""
        passages = self.passages(self.snapshot.passages_of_turns([turn_id], weights.CANDIDATES))
        return [one for one in passages if one.is_said]

    def places(self, turn_ids: Collection[str]) -> dict[str, TurnPlace]:
        if missing := [one for one in turn_ids if one and one not in self._places]:
            self._places |= dict.fromkeys(missing) | self.snapshot.turns.places(missing)
        return {one: place for one in turn_ids if (place := self._places.get(one))}

    def instant(self, turn_id: str) -> float:
        return place.instant if (place := self.places([turn_id]).get(turn_id)) else 0

    @cached_property
    def matches(self) -> Scores:
        """The best BM25 scores. Where routine turns take nearly all places, this looks further."""
        most = self.most_matches
        for times in (1, *weights.PAST_ROUTINE):
            found = self.snapshot.keywords.passages(self.query.clauses, most * times, self.filtered)
            keys = self.allowed(best_first(found))
            routine = self.routine(keys) if len(found) >= most else []
            if len(found) < most * times or not routine or len(keys) - sum(map(len, routine)) >= most // 5:
                break
        if times > 1:
            surplus = {key for series in routine for key in series[most // 2 :]}
            keys = [key for key in keys if key not in surplus][: 2 * most]
        return {key: found[key] for key in keys}

    def narrow(self, most: int) -> None:
        """Keep only the best matches, which spares measuring the others."""
        self.matches, self.most_matches = dict(islice(self.matches.items(), most)), most

    @cached_property
    def best(self) -> list[int]:
        """The matches by which the gate decides."""
        return list(self.matches)[: weights.EXAMINED]

    def matching(self, within: Collection[int], most: int = weights.CANDIDATES) -> Scores:
        """Find the best BM25 scores among some passages."""
        within = within if self.filtered is None else self.filtered.intersection(within)
        found = self.snapshot.keywords.passages(self.query.clauses, most, within)
        return {key: found[key] for key in self.allowed(found)}

    def holding(self, wanted: Iterable[Word], passages: list[int]) -> dict[int, list[Word]]:
        """Map the passages that hold any of some words to the words that they hold."""
        held = defaultdict(list)
        for word in wanted:
            clauses = [Clause((term,)) for term in word.spellings]
            for key in self.snapshot.keywords.passages(clauses, len(passages), passages):
                held[key].append(word)
        return held

    def shares(self, passages: list[int]) -> Scores:
        """Say how much of the prompt's information each passage holds."""
        return {key: self.query.share(held) for key, held in self.holding(self.query.topical, passages).items()}

    @cached_property
    def names(self) -> list[Clause]:
        """The prompt's identifiers that only a few passages hold. A file is also known without its extension."""
        named = {word for word in words(self.query.text) if is_identifier(word) and not word.isupper()}
        if len(named) > weights.NAMES or self.query.is_paste:
            return []
        terms = {word_terms(one, "english")[0] for word in named for one in (word, PurePosixPath(word).stem)}
        frequency = self.snapshot.keywords.frequency
        return [Clause((term,)) for term in sorted(terms) if 0 < frequency(term) <= weights.NAMED_PASSAGES]

    def routine(self, keys: Collection[int]) -> list[list[int]]:
        """Group the passages that are from a script's runs, or from many runs of one prompt, by their series."""
        places, series = self.places({self[key].turn_id for key in keys}), defaultdict(list)
        for key in keys:
            if self[key].layer != "note" and (place := places.get(self[key].turn_id)) and place.series:
                series[place.series].append(key)
        runs = {name: len({self[key].turn_id for key in series[name]}) for name in series}
        return [series[name] for name in series if name == SCRIPTED or runs[name] >= weights.SERIES_TURNS]

    @cached_property
    def nearest(self) -> Scores:
        """The passages that are nearest to the prompt in meaning."""
        if not self.search_vectors:
            return {}
        among = None if self.filtered is None else {key for _, key, _ in self.snapshot.vector_keys(self.filtered)}
        # Vectors have no owners, so some of the nearest may be out of scope.
        keys = self.search_vectors(weights.CANDIDATES * (3 if self.snapshot.has_closed_owners else 1), among)
        passages, notes = self.snapshot.with_vectors(keys)
        return self.similarity([*passages, *self.snapshot.passage_ids(notes, _TITLED_PASSAGES)])

    def similarity(self, ids: Iterable[int]) -> Scores:
        """Say how near passages are to the prompt, from 0 for unrelated to 1. One without a vector is left out."""
        if not self.search_vectors:
            return {}
        passages = self.allowed(ids)
        if rows := self.snapshot.vector_keys(set(passages) - self.similarities.keys()):
            keys = {key for _, *both in rows for key in both if key is not None}
            near = self.search_vectors(len(keys), keys)
            # A passage seldom repeats its note's subject, so the title has a say.
            self.similarities |= {
                key: near[own] + weights.TITLE * (near.get(title, near[own]) - near[own])
                for key, own, title in rows
                if own in near
            }
        return {key: self.similarities[key] for key in passages if key in self.similarities}

    def prior(self, key: int) -> float:
        """Give what a passage's layer, project and readers add to its log odds."""
        passage = self[key]
        is_own_line = passage.layer == "chronicle" and not passage.turn_id  # It has a note's signals.
        odds = weights.LAYERS["own line" if is_own_line else passage.layer]
        odds += weights.READ * self._interest.get(passage.path, 0)
        return odds - weights.OTHER_PROJECT * bool(passage.other_project)

    def worth(self, key: int) -> float:
        """Turn `prior` into a factor, which is 1 for a note."""
        return math.exp((self.prior(key) - weights.LAYERS["note"]) / weights.SPREAD / 4)
