"""Pack ranked passages into a block that is never over its budget."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple
from zlib import crc32

from llmwiki.context.formats import lead_in, render
from llmwiki.model import Context, Hit
from llmwiki.text import citations
from llmwiki.text.sentences import sentences, size

_LAYER_ORDER = ("note", "distilled", "chronicle", "raw")
# Under `recency`, only this share of the best score competes on date. Otherwise any weak match from today wins.
_RECENCY_FLOOR = 0.35


class Packing(NamedTuple):
    budget: int
    priority: str = "relevance"
    style: str = "markdown"
    most_bytes: int | None = None
    seen: frozenset[int] = frozenset()  # Fingerprints of passages that the model already has.


def fingerprint(text: str) -> int:
    """The same for a text wherever it is stored: in a chronicle, a raw round or a note."""
    words = text.removeprefix("User:").removeprefix("Assistant:").casefold().split()
    return crc32(" ".join(words).encode())


def assemble(hits: Sequence[Hit], packing: Packing, count: Callable[[str], int]) -> Context:
    """`count` is slow to load, so the usual case adds up the counts that the index stored."""
    offered = _prioritised(hits, packing.priority)
    context = _fitted(*_packed(offered, packing.budget), packing, count)
    # The opening of the best passage is worth more than weaker passages that happen to be short.
    if offered and not any(hit is offered[0] for hit in context.hits):
        context = _cut_to_fit(offered[0], packing, count) or context
    if not packing.seen:
        return context
    # What the model already has leaves a gap. Filling it would send ever weaker passages with each prompt.
    unseen = [hit for hit in context.hits if fingerprint(hit.text) not in packing.seen]
    return context if len(unseen) == len(context.hits) else _fitted(*_packed(unseen, packing.budget), packing, count)


def _fitted(chosen: list[Hit], tokens: int, packing: Packing, count: Callable[[str], int]) -> Context:
    """Drop the last passages until the block fits. Stored counts know only Markdown, and not bytes."""
    while chosen:
        ordered = _reading_order(chosen, packing.priority)
        text = render(ordered, packing.style)
        if packing.style != "markdown":
            tokens = count(text)
        excess = max(tokens / packing.budget, size(text) / (packing.most_bytes or size(text)))
        if excess <= 1:
            return Context(text, tokens, tuple(ordered))
        kept = chosen[: min(len(chosen) - 1, int(len(chosen) / excess) + 1)]
        chosen, tokens = _packed(kept, packing.budget)
    return Context()


def _prioritised(hits: Sequence[Hit], priority: str) -> list[Hit]:
    if priority == "recency" and hits:
        strong = [hit for hit in hits if hit.score >= _RECENCY_FLOOR * hits[0].score]
        strong.sort(key=lambda hit: (hit.date, hit.turn_id or ""), reverse=True)
        return strong + list(hits[len(strong) :])
    if priority == "diversity":  # Every note's best passage, then every note's second best.
        taken: Counter[str] = Counter()
        rounds = {}
        for hit in hits:
            taken[hit.path] += 1
            rounds[hit._passage.id] = taken[hit.path]
        return sorted(hits, key=lambda hit: rounds[hit._passage.id])
    return list(hits)


def _packed(hits: Sequence[Hit], budget: int) -> tuple[list[Hit], int]:
    chosen, known = [], set()
    by_note: dict[str, list[Hit]] = {}
    spent = citations.FRAME_TOKENS
    for hit in hits:
        if spent + hit._passage.tokens > budget or (mark := fingerprint(hit.text)) in known:
            continue
        before = by_note.get(hit.path, [])
        after = sorted([*before, hit], key=lambda other: other._passage.id)
        cost = _note_tokens(after) - _note_tokens(before)
        if spent + cost <= budget:
            chosen.append(hit)
            known.add(mark)
            by_note[hit.path] = after
            spent += cost
    return chosen, spent


def _note_tokens(hits: list[Hit]) -> int:
    tokens = hits[0]._passage.source_tokens if hits else 0
    for previous, hit in zip([None, *hits], hits, strict=False):
        tokens += hit._passage.tokens + lead_in(previous, hit)[1]
    return tokens


def _cut_to_fit(hit: Hit, packing: Packing, count: Callable[[str], int]) -> Context | None:
    """As many of the best passage's first sentences as fit, for a budget too small for all of it."""
    pieces = sentences(hit.text)
    for end in range(len(pieces) - 1, 0, -1):
        text = "".join(pieces[:end]).rstrip()
        shorter = replace(hit, text=text + "\n```" * (text.count("```") % 2))
        block = render([shorter], packing.style)
        if size(block) <= (packing.most_bytes or size(block)) and (tokens := count(block)) <= packing.budget:
            return Context(block, tokens, (shorter,))
    return None


def _reading_order(chosen: list[Hit], priority: str) -> list[Hit]:
    notes = list(dict.fromkeys(hit.path for hit in chosen))
    if priority == "structured":
        layers = {hit.path: _LAYER_ORDER.index(hit._passage.layer) for hit in chosen}
        notes.sort(key=lambda path: (layers[path], path))
    place = {path: position for position, path in enumerate(notes)}
    # Curated facts do not read on from each other, so under one heading the best stays first.
    facts = [hit for hit in chosen if hit.turn_id and hit._passage.layer == "note"]
    anchors = {(hit.path, hit.heading): hit._passage.id for hit in facts}
    moved = {hit._passage.id: anchors[hit.path, hit.heading] for hit in facts}
    return sorted(chosen, key=lambda hit: (place[hit.path], moved.get(hit._passage.id, hit._passage.id)))
