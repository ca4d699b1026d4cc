"""Pack ranked passages into a block that is never over its budget."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple
from zlib import crc32

from llmwiki.context.formats import lead_in, render, source_of
from llmwiki.context.outgoing import outgoing
from llmwiki.model import Context, Passage, RankedPassage
from llmwiki.text import citations
from llmwiki.text.scrub import Scrubber
from llmwiki.text.sentences import sentences, size

_LAYER_ORDER = ("note", "distilled", "chronicle", "raw")
# Under `recency`, only this share of the best score competes on date. Otherwise any weak match from today wins.
_RECENCY_FLOOR = 0.35
_OFFERED_BUDGETS = 2
_LEADING = 3  # A model that has this many of the best passages has no use for the rest.


Instants = Callable[[Iterable[str]], Mapping[str, float]]  # Of turns, by id.


class Packing(NamedTuple):
    budget: int
    priority: str = "relevance"
    style: str = "markdown"
    most_bytes: int | None = None
    seen: frozenset[int] = frozenset()  # Fingerprints of passages that the model already has.


class _Block(NamedTuple):
    text: str
    tokens: int
    passages: list[Passage]


def fingerprint(text: str) -> int:
    """The same for a text wherever it is stored: in a chronicle, a raw round or a note."""
    words = text.removeprefix("User:").removeprefix("Assistant:").casefold().split()
    return crc32(" ".join(words).encode())


def assemble(
    ranked: Sequence[RankedPassage], packing: Packing, count: Callable[[str], int], scrub: Scrubber, instants: Instants
) -> Context:
    """`count` is slow to load, so the usual case adds up the counts that the index stored."""
    offered, room = [], packing.budget * _OFFERED_BUDGETS
    for passage in _prioritised(ranked, packing.priority, instants):  # Scrubbing takes time, and few passages get in.
        if room >= 0 and (passage := outgoing(passage, scrub, count)).text.strip():
            offered.append(passage)
            room -= min(passage.tokens, packing.budget // _LEADING)
    block = _fitted(offered, packing, count)
    # The opening of the best passage is worth more than weaker passages that happen to be short.
    if offered and offered[0] not in block.passages:
        block = _cut_to_fit(offered[0], packing, count) or block
    # What the model already has leaves a gap. Filling it would send ever weaker passages with each prompt.
    if packing.seen:
        if all(fingerprint(passage.text) in packing.seen for passage in offered[:_LEADING]):
            return Context()
        unseen = [passage for passage in block.passages if fingerprint(passage.text) not in packing.seen]
        block = block if len(unseen) == len(block.passages) else _fitted(unseen, packing, count)
    by_id = {found.passage.id: found for found in ranked}
    hits = (by_id[passage.id]._replace(passage=passage).as_hit() for passage in block.passages)
    return Context(block.text, block.tokens, tuple(hits))


def _fitted(offered: Sequence[Passage], packing: Packing, count: Callable[[str], int]) -> _Block:
    """Drop the last passages until the block fits. Stored counts know only Markdown, and not bytes."""
    chosen, tokens = _packed(offered, packing.budget)
    while chosen:
        ordered = _reading_order(chosen, packing.priority)
        text = render(ordered, packing.style)
        if packing.style != "markdown":
            tokens = count(text)
        excess = max(tokens / packing.budget, size(text) / (packing.most_bytes or size(text)))
        if excess <= 1:
            return _Block(text, tokens, ordered)
        kept = chosen[: min(len(chosen) - 1, int(len(chosen) / excess) + 1)]
        chosen, tokens = _packed(kept, packing.budget)
    return _Block("", 0, [])


def _prioritised(ranked: Sequence[RankedPassage], priority: str, instants: Instants) -> list[Passage]:
    passages = [found.passage for found in ranked]
    if priority == "recency":
        strong = [found.passage for found in ranked if found.score >= _RECENCY_FLOOR * ranked[0].score]
        known = instants(passage.turn_id for passage in strong if passage.turn_id)
        strong.sort(key=lambda passage: known.get(passage.turn_id) or _start_of(passage.day), reverse=True)
        return strong + passages[len(strong) :]
    if priority == "diversity":  # Every note's best passage, then every note's second best.
        taken: Counter[str] = Counter()
        rounds = {}
        for passage in passages:
            taken[passage.path] += 1
            rounds[passage.id] = taken[passage.path]
        passages.sort(key=lambda passage: rounds[passage.id])
    return passages


def _start_of(day: str) -> float:
    return datetime.fromisoformat(min(max(day, "1970-01-03"), "3000-01-01")).timestamp()  # Windows knows no others.


def _packed(offered: Sequence[Passage], budget: int) -> tuple[list[Passage], int]:
    chosen, known = [], set()
    by_note: dict[tuple[str, str], list[Passage]] = {}
    spent = citations.FRAME_TOKENS
    for passage in offered:
        if spent + passage.tokens > budget or (mark := fingerprint(passage.text)) in known:
            continue
        before = by_note.get(source_of(passage), [])
        after = sorted([*before, passage])
        cost = _note_tokens(after) - _note_tokens(before)
        if spent + cost <= budget:
            chosen.append(passage)
            known.add(mark)
            by_note[source_of(passage)] = after
            spent += cost
    return chosen, spent


def _note_tokens(passages: list[Passage]) -> int:
    tokens = passages[0].source_tokens if passages else 0
    for previous, passage in zip([None, *passages], passages, strict=False):
        tokens += passage.tokens + lead_in(previous, passage)[1]
    return tokens


def _cut_to_fit(passage: Passage, packing: Packing, count: Callable[[str], int]) -> _Block | None:
    """As many of the best passage's first sentences as fit, for a budget too small for all of it."""
    pieces = sentences(passage.text)
    for end in range(len(pieces) - 1, 0, -1):
        opening = "".join(pieces[:end]).rstrip()
        shorter = passage._replace(text=opening + "\n```" * (opening.count("```") % 2))
        text = render([shorter], packing.style)
        if size(text) <= (packing.most_bytes or size(text)) and (tokens := count(text)) <= packing.budget:
            return _Block(text, tokens, [shorter])
    return None


def _reading_order(chosen: list[Passage], priority: str) -> list[Passage]:
    notes = list(dict.fromkeys(passage.path for passage in chosen))
    if priority == "structured":
        layers = {passage.path: _LAYER_ORDER.index(passage.layer) for passage in chosen}
        notes.sort(key=lambda path: (layers[path], path))
    place = {path: position for position, path in enumerate(notes)}
    # Curated facts do not read on from each other, so under one heading the best stays first.
    facts = [passage for passage in chosen if passage.turn_id and passage.layer == "note"]
    anchors = {(fact.path, fact.heading): fact.id for fact in facts}
    moved = {fact.id: anchors[fact.path, fact.heading] for fact in facts}
    return sorted(
        chosen, key=lambda passage: (passage.other_project, place[passage.path], moved.get(passage.id, passage.id))
    )
