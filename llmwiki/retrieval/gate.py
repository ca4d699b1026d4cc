"""Decide whether the vault has anything to say. Silence beats noise.

BM25 cannot tell: nearly every prompt shares some word with a large vault. What sets a real question apart
is that its words meet in one passage, or that it names something that the vault knows. With vectors there is a
second opinion, which can speak for a paraphrase and against words that meet by chance.
"""

from llmwiki.retrieval import weights
from llmwiki.retrieval.candidates import Candidates, best_first
from llmwiki.retrieval.keyword import meetings
from llmwiki.retrieval.query import Query
from llmwiki.retrieval.semantic import Similarities

_PASSAGES_EXAMINED = 20


def is_open(query: Query, candidates: Candidates, similarities: Similarities) -> bool:
    nearest = max(similarities.nearest.values(), default=0)
    if nearest >= weights.RELATED:
        return True
    topical = [word for word in query.words if word.topical]
    best = best_first(candidates.matching(query))[:_PASSAGES_EXAMINED]
    if not topical or not best:
        return False
    # The model may not have seen the best match yet, and knows nothing of a name that the user made up.
    if nearest < weights.UNRELATED and similarities.of(best[:1]):
        return max(meetings(topical, best, candidates)[1].values(), default=0) >= weights.DECISIVE_SHARE
    if any(word.is_name for word in topical) or max(query.mentioned.values(), default=0) >= weights.NAMED_SHARE:
        return True
    met, shares = meetings(topical, best, candidates)
    needed = 2 if len(topical) <= weights.LONG_PROMPT_WORDS else 3
    return any(count >= needed or shares[key] >= weights.LONE_WORD_SHARE for key, count in met.items())
