"""Weighted reciprocal rank fusion (Cormack, Clarke and Büttcher, SIGIR 2009)."""

from collections import defaultdict
from collections.abc import Mapping

from llmwiki.retrieval import weights
from llmwiki.retrieval.candidates import Ranking, best_first


def fuse(rankings: Mapping[str, Ranking]) -> tuple[dict[int, float], dict[int, dict[str, int]]]:
    """Each passage's fused score, and its rank in each strategy."""
    scores: defaultdict[int, float] = defaultdict(float)
    ranks: defaultdict[int, dict[str, int]] = defaultdict(dict)
    unembedded = rankings["semantic"].unseen if "semantic" in rankings else ()
    for strategy, ranking in rankings.items():
        weight = weights.STRATEGIES[strategy] * ranking.evidence
        if weight < weights.NEGLIGIBLE:
            continue
        floor = weights.FLOORS[strategy] * max(ranking.scores.values(), default=0)
        for rank, passage in enumerate(best_first(ranking.scores)[: weights.CANDIDATES], 1):
            if ranking.scores[passage] < floor:
                break
            # A passage without a vector must not lose to those that have one, so its words vote twice.
            stand_in = weights.STRATEGIES["semantic"] if strategy == "keyword" and passage in unembedded else 0
            scores[passage] += (weight + stand_in) / (weights.RRF_K + rank)
            ranks[passage][strategy] = rank
    return scores, ranks
