"""What the strategies share during one retrieval: the passages in play, and which of them are allowed."""

import math
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from llmwiki.index.snapshot import Snapshot
from llmwiki.model import Passage
from llmwiki.retrieval import weights
from llmwiki.retrieval.query import Query


class Ranking(NamedTuple):
    """One strategy's scores by passage. `evidence`, from 0 to 1, is how far the strategy trusts them."""

    scores: Mapping[int, float]
    evidence: float = 1.0
    via: Mapping[int, str] = {}
    unseen: Collection[int] = ()  # Passages in play that the strategy could not judge.


def best_first(scores: Mapping[int, float]) -> list[int]:
    """Ties fall in the order of ids: reading order within a note, and the same on every machine."""
    return sorted(sorted(scores), key=scores.__getitem__, reverse=True)


class Candidates:
    def __init__(self, snapshot: Snapshot, filtered: set[int] | None, interest: Mapping[str, float]) -> None:
        self.snapshot, self.filtered = snapshot, filtered
        self._interest = interest
        self._passages: dict[int, Passage | None] = {}
        self._everywhere: dict[int, float] | None = None

    def __getitem__(self, identity: int) -> Passage:
        passage = self._passages[identity]
        if passage is None:
            raise KeyError(identity)
        return passage

    def allowed(self, ids: Iterable[int]) -> list[int]:
        """Those of the ids that exist and may be returned, loaded."""
        wanted = list(ids) if self.filtered is None else [key for key in ids if key in self.filtered]
        if missing := {key for key in wanted if key not in self._passages}:
            self._passages |= dict.fromkeys(missing)
            self._passages |= {passage.id: passage for passage in self.snapshot.passages(missing)}
        return [key for key in wanted if self._passages[key]]

    def matching(self, query: Query, within: Collection[int] | None = None) -> dict[int, float]:
        """BM25 scores, among the passages that meet the filters."""
        if within is None and self._everywhere is not None:
            return dict(self._everywhere)
        everywhere = within is None
        if self.filtered is not None:
            within = self.filtered if within is None else self.filtered.intersection(within)
        scores = self.snapshot.keywords.passages(query.clauses, weights.CANDIDATES, within)
        scores = {key: scores[key] for key in self.allowed(scores)}
        if everywhere:
            self._everywhere = dict(scores)
        return scores

    def prior(self, identity: int) -> float:
        """How much a passage is worth, other things being equal."""
        passage = self[identity]
        in_project = self.snapshot.scope.project and passage.owner and not passage.other_project
        prior = weights.LAYERS[passage.layer] * (weights.SAME_PROJECT if in_project else 1)
        prior *= 1 + weights.READ * self._interest.get(passage.path, 0)
        power = weights.MESSAGE_LENGTH if passage.layer == "chronicle" else weights.LENGTH
        return prior * math.pow(max(passage.tokens / weights.SHORT_PASSAGE, 1), power)
