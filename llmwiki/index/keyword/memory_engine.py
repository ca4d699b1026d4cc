"""The keyword engine that needs no files, on rank-bm25."""

import heapq
import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from contextlib import nullcontext
from copy import copy
from itertools import chain

from rank_bm25 import BM25Okapi

from llmwiki.index.keyword.engine import Clause, Document
from llmwiki.model import note_of


class _Corpus(BM25Okapi):  # type: ignore[misc]
    """BM25 with tantivy's constants, and postings so that only matching documents are scored."""

    def __init__(self, documents: list[Document], is_whole: bool) -> None:
        own = {one.id: one.terms for one in documents if one.is_whole == is_whole}
        self.ids, self._texts, others = list(own), list(own.values()), len(documents) - len(own)
        # tantivy counts passages and whole notes together in its statistics, so the others count here, as empty.
        super().__init__([text.split() for text in self._texts] + [[]] * (others or 1), k1=1.2, b=0.75)
        self.postings: defaultdict[str, list[int]] = defaultdict(list)
        for position, counts in enumerate(self.doc_freqs):
            for term in counts:
                self.postings[term].append(position)

    def _calc_idf(self, nd: dict[str, int]) -> None:
        # The library's own idf is zero or negative for a term in half of a small vault.
        self.idf = {term: math.log(1 + (self.corpus_size - n + 0.5) / (n + 0.5)) for term, n in nd.items()}

    def search(self, clauses: Sequence[Clause], limit: int, within: Collection[int] | None) -> dict[int, float]:
        scores: defaultdict[int, float] = defaultdict(float)
        for terms, weight, is_flat in clauses:
            found = self.postings.get(terms[0], [])
            found = found if within is None else [place for place in found if self.ids[place] in within]
            if len(terms) > 1:
                matches = self._phrase_scores(terms, found)
            else:
                matches = dict(zip(found, self.get_batch_scores(terms, found) if found else [], strict=True))
            for place, score in matches.items():
                scores[self.ids[place]] += weight * (1 if is_flat else score)
        return dict(heapq.nlargest(limit, scores.items(), key=lambda item: item[1]))

    def _phrase_scores(self, terms: Sequence[str], places: list[int]) -> dict[int, float]:
        """Score a phrase as tantivy does: as one term whose idf is the sum of its words'."""
        phrase = re.compile(f" (?={re.escape(' '.join(terms))} )")
        idf = sum(self.idf.get(term, 0) for term in terms)
        scores = {}
        for place in places:
            if count := len(phrase.findall(f" {self._texts[place]} ")):
                length = 1 - self.b + self.b * self.doc_len[place] / self.avgdl
                scores[place] = idf * count * (self.k1 + 1) / (count + self.k1 * length)
        return scores


class MemoryEngine:
    def __init__(self) -> None:
        self._notes: defaultdict[int, list[Document]] = defaultdict(list)
        self._searcher: MemorySearcher | None = None

    def changing(self) -> nullcontext[None]:
        """Nothing needs undoing after a failure, since the next update removes each changed note before adding it."""
        return nullcontext()

    def add(self, note_id: int, documents: Iterable[Document]) -> None:
        self._notes[note_id] += documents

    def remove(self, note_id: int) -> None:
        self._notes.pop(note_id, None)

    def purge(self) -> None:
        """What is removed is gone at once."""

    def commit(self) -> int:
        self._searcher = None
        return 0  # In memory, nobody reads while an update runs.

    def searcher(self, commit: int) -> "MemorySearcher":
        self._searcher = self._searcher or MemorySearcher(list(chain.from_iterable(self._notes.values())))
        return self._searcher


class MemorySearcher:
    def __init__(self, documents: list[Document]) -> None:
        self._passages, self._wholes = _Corpus(documents, is_whole=False), _Corpus(documents, is_whole=True)
        self._all = [one for one in documents if not one.is_whole]
        self._open: set[int] | None = None

    def narrowed(self, owners: Collection[str] | None, closed_notes: Collection[int]) -> "MemorySearcher":
        narrowed, owned = copy(self), (one for one in self._all if owners is None or one.owner in owners)
        narrowed._open = {one.id for one in owned if note_of(one.id) not in closed_notes}
        return narrowed

    def passages(self, clauses: Sequence[Clause], limit: int, within: Collection[int] | None) -> dict[int, float]:
        return self._passages.search(clauses, limit, self._open if within is None else within)

    def changes(self, clauses: Sequence[Clause], limit: int) -> dict[int, float]:
        ids = {one.id for one in self._all if one.is_change}
        return self.passages(clauses, limit, ids if self._open is None else ids & self._open)

    def wholes(self, clauses: Sequence[Clause], limit: int, notes: Collection[int]) -> dict[int, float]:
        return self._wholes.search(clauses, limit, {key for key in self._wholes.ids if note_of(key) in notes})

    def frequency(self, term: str) -> int:
        return len(self._passages.postings.get(term, ()))
