"""Passages that would only fill the budget: near-copies, and code that nobody asked for."""

import re
from collections import defaultdict
from collections.abc import Iterator

from llmwiki.model import Trait
from llmwiki.retrieval import weights
from llmwiki.retrieval.candidates import Candidates, Ranking, best_first
from llmwiki.retrieval.query import Query
from llmwiki.retrieval.signals import is_said

_CHECKED = 50
_LONG_WORDS, _ALIKE = 25, 0.8
_NUMBER = re.compile(r"\w*\d\w*")
_ASKS_FOR_CODE = r"(?i)\b(?:code|snippet|script|command|function|query|regex|config|schema|sql|yaml)s?\b|代码|脚本|命令"


def without_routine(query: Query, ranking: Ranking, candidates: Candidates) -> Ranking:
    """What is said again and again, such as a health check's report, counts once, and falls behind whatever is news."""
    scores, numbers = dict(ranking.scores), set(_NUMBER.findall(query.text))
    alike: defaultdict[str, list[int]] = defaultdict(list)
    for key in best_first(scores):
        if is_said(passage := candidates[key]):
            alike[_NUMBER.sub("0", passage.text)].append(key)
    for first, *copies in alike.values():
        if len(copies) + 1 >= weights.ROUTINE_COPIES:
            named = {key for key in [first, *copies] if numbers.intersection(_NUMBER.findall(candidates[key].text))}
            scores[first] *= 1 if named else weights.ROUTINE
            for key in set(copies) - named:
                del scores[key]
    return ranking._replace(scores=scores)


def drop_rewordings(scores: dict[int, float], candidates: Candidates) -> None:
    seen: list[set[str]] = []
    for key in best_first(scores)[:_CHECKED]:
        if is_said(candidates[key]) and len(words := set(candidates[key].text.lower().split())) >= _LONG_WORDS:
            if any(len(words & other) > _ALIKE * len(words | other) for other in seen):
                del scores[key]
            seen.append(words)


def unwanted_code(query: Query, scores: dict[int, float], candidates: Candidates) -> Iterator[int]:
    """Long code stays if it is the best match, if the prompt asks for code, or if it is all that a reply says."""
    matches = candidates.matching(query)
    least = max(matches.values(), default=0) * (0.5 if re.search(_ASKS_FOR_CODE, query.text) else 1)
    passages = [candidates[key] for key in scores]
    with_prose = {one.turn_id for one in passages if not one.traits & int(Trait.CODE | Trait.USER)}
    for one in passages:
        if one.traits & int(Trait.CODE) and matches.get(one.id, 0) < least:
            is_asked = least < max(matches.values()) and scores[one.id] > max(scores.values()) / 2
            if not is_asked and (one.turn_id in with_prose or one.traits & Trait.USER):
                yield one.id
