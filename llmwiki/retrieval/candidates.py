"""What the strategies share during one retrieval: the passages in play, and which of them are allowed."""

import math
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from llmwiki.index.scope import is_project
from llmwiki.index.store import Index
from llmwiki.model import Passage, note_of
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


class RankingHints(NamedTuple):
    """What the caller brings to a ranking, besides the prompt."""

    project: str | None
    known: Collection[str]
    interest: Mapping[str, float]


class Candidates:
    def __init__(self, index: Index, scope: set[int] | None, retired: set[int], hints: RankingHints) -> None:
        self.index, self.scope = index, scope
        self._retired, self._hints = retired, hints
        self._passages: dict[int, Passage | None] = {}
        self._everywhere: dict[int, float] | None = None

    def __getitem__(self, identity: int) -> Passage:
        passage = self._passages[identity]
        if passage is None:
            raise KeyError(identity)
        return passage

    def allowed(self, ids: Iterable[int]) -> list[int]:
        """Those of the ids that exist and may be returned, loaded."""
        wanted = list(ids) if self.scope is None else [key for key in ids if key in self.scope]
        if missing := {key for key in wanted if key not in self._passages}:
            self._passages |= dict.fromkeys(missing)
            known, retired = self._hints.known, self._retired
            for passage in self.index.catalogue.passages(missing):
                if passage.turn_id not in known and passage.path not in known and note_of(passage.id) not in retired:
                    self._passages[passage.id] = passage
        return [key for key in wanted if self._passages[key]]

    def matching(self, query: Query, within: Collection[int] | None = None) -> dict[int, float]:
        """BM25 scores, among the passages of the scope."""
        if within is None and self._everywhere is not None:
            return dict(self._everywhere)
        everywhere = within is None
        if self.scope is not None:
            within = self.scope if within is None else self.scope.intersection(within)
        scores = self.index.engine.passages(query.clauses, weights.CANDIDATES, within)
        scores = {key: scores[key] for key in self.allowed(scores)}
        if everywhere:
            self._everywhere = dict(scores)
        return scores

    def prior(self, identity: int) -> float:
        """How much a passage is worth, other things being equal."""
        passage = self[identity]
        project, _, interest = self._hints
        in_project = project and is_project(passage.project, project)
        prior = weights.LAYERS[passage.layer] * (weights.SAME_PROJECT if in_project else 1)
        prior *= 1 + weights.READ * interest.get(passage.path, 0)
        power = weights.MESSAGE_LENGTH if passage.layer == "chronicle" else weights.LENGTH
        return prior * math.pow(max(passage.tokens / weights.SHORT_PASSAGE, 1), power)
