"""What was curated from a turn goes before the turn, and a decision before the one that it reversed."""

from llmwiki.retrieval import weights
from llmwiki.retrieval.candidates import Candidates
from llmwiki.vault.curated import origin_of


def adjust(scores: dict[int, float], candidates: Candidates, asks_about_then: bool) -> set[int]:
    """Only passages that were found move: a turn may have matched for something that its fact does not say.

    Returns the passages of reversed decisions whose replacement was found too.
    """
    said: dict[str, list[int]] = {}
    heirs = []
    for key in scores:
        passage = candidates[key]
        if passage.turn_id and passage.layer in ("chronicle", "raw"):
            said.setdefault(origin_of(passage.turn_id), []).append(key)
        elif passage.turn_id:
            heirs.append((origin_of(passage.turn_id), key))
    overruled = candidates.snapshot.overruling(said)
    for origin, heir in heirs + overruled:
        if heir in scores and origin in said:
            scores[heir] = max(scores[heir], weights.CURATED * max(scores[key] for key in said[origin]))
    if asks_about_then:
        return set()
    for origin in dict(overruled):
        for key in said[origin]:
            scores[key] *= weights.OVERRULED
    return {key for origin, heir in overruled if heir in scores for key in said[origin]}
