"""Decide whether the vault has anything to say. Silence beats noise."""

from llmwiki.retrieval import weights
from llmwiki.retrieval.candidates import Candidates
from llmwiki.retrieval.query import Query


def signals(query: Query, candidates: Candidates) -> dict[str, float]:
    from llmwiki.index.engine import Clause
    from llmwiki.model import note_of
    topical = [w for w in query.words if w.topical]
    own = candidates.matching(query)
    top = sorted(own, key=own.get, reverse=True)[:10]
    total = sum(w.rarity*w.weight for w in topical) or 1
    cover = dict.fromkeys(top, 0.0); cnt = dict.fromkeys(top, 0); ncover = dict.fromkeys(map(note_of, top), 0.0)
    for w in topical:
        cl = [Clause((t,)) for t in w.spellings]
        for k in candidates.index.engine.passages(cl, 10, top):
            cover[k] += w.rarity*w.weight; cnt[k] += 1
        for k in candidates.index.engine.notes(cl, 10, ncover):
            ncover[k] += w.rarity*w.weight
    import math
    top_r = math.log(1+(sum(candidates.index.catalogue.meta["languages"].values())+1)/.5)
    return dict(n=len(topical), known=sum(bool(w.spellings) for w in topical)/(len(topical) or 1), knownr=sum(w.rarity*w.weight for w in topical if w.spellings)/total,
      cover=max(cover.values(), default=0)/total, ncover=max(ncover.values(), default=0)/total, mass=max(cover.values(), default=0)/top_r, cnt=max(cnt.values(), default=0))

def is_relevant(query: Query, candidates: Candidates) -> bool:
    return query.has_topic
