"""Decide whether the vault has anything to say. Silence beats noise.

BM25 cannot tell: nearly every prompt shares some word with a large vault. What sets a real question apart
is that its words meet in one passage, or that it names something that the vault knows.
"""

from collections import Counter

from llmwiki.index.engine import Clause
from llmwiki.retrieval import weights
from llmwiki.retrieval.candidates import Candidates, best_first
from llmwiki.retrieval.query import Query

_PASSAGES_EXAMINED = 20


def words_agree(query: Query, candidates: Candidates) -> bool:
    topical = [word for word in query.words if word.topical]
    best = best_first(candidates.matching(query))[:_PASSAGES_EXAMINED]
    if not topical or not best:
        return False
    if any(word.is_name for word in topical) or max(query.mentioned.values(), default=0) >= weights.NAMED_SHARE:
        return True
    total = sum(word.rarity for word in topical)
    needed = 2 if len(topical) <= weights.LONG_PROMPT_WORDS else 3
    met: Counter[int] = Counter()
    for word in topical:
        holders = candidates.index.engine.passages([Clause((term,)) for term in word.spellings], len(best), best)
        met.update(holders.keys())
        if holders and (word.rarity >= weights.LONE_WORD_SHARE * total or max(met.values()) >= needed):
            return True
    return False
