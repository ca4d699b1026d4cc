"""Pack ranked passages into a block that is never over its budget."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from datetime import datetime
from functools import cache
from itertools import islice
from typing import NamedTuple
from zlib import crc32

from llmwiki.index.commits.view import History
from llmwiki.index.snapshot import Snapshot
from llmwiki.model import Context, Passage, RankedPassage
from llmwiki.retrieval import formats
from llmwiki.retrieval.candidates import speech
from llmwiki.retrieval.fusion import Ranked
from llmwiki.retrieval.marks import Marks, with_remarks
from llmwiki.text import tokens
from llmwiki.text.secrets.scrub import Scrubber
from llmwiki.text.sentences import sentences, size

_LAYER_ORDER = ("note", "distilled", "chronicle", "raw")
# Under `recency`, only this share of the best score competes on date. Otherwise any weak match from today wins.
_RECENCY_FLOOR = 0.35
_OFFERED_BUDGETS = 2
_LEADING = 3  # A model that has this many of the best passages has no use for the rest.


class Packing(NamedTuple):
    budget: int
    priority: str = "relevance"
    style: str = "markdown"
    most_bytes: int | None = None  # What the host takes.
    most_tokens: int | None = None
    seen: frozenset[int] = frozenset()  # Fingerprints of passages that the model already has.

    def within(self, budget: int) -> "Packing":
        return self._replace(budget=min(budget, self.budget, self.most_tokens or budget))


class _Block(NamedTuple):
    text: str = ""
    tokens: int = 0
    given: Sequence[RankedPassage] = ()


def fingerprint(text: str) -> int:
    """Hash a text so that it is the same wherever it is stored: in a chronicle, a raw round or a note."""
    return crc32(" ".join(speech(text).casefold().split()).encode())


def scrubbed_under(heading: str, text: str, scrub: Scrubber) -> str:
    """Scrub a text as it leaves for a model, because people keep secrets in their own notes."""
    return scrub.for_model(f"# {' '.join(heading.split())}\n{text}").partition("\n")[2].strip("\n")


def assemble(ranked: Ranked, packing: Packing, snapshot: Snapshot, scrub: Scrubber, history: History | None) -> Context:
    def is_seen(one: RankedPassage) -> bool:
        return fingerprint(one.passage.text) in packing.seen

    @cache
    def outgoing(passage: Passage) -> Passage:
        return _outgoing(marks.on(passage), scrub, count)

    count, marks = snapshot.count_tokens, Marks(history, snapshot.memos)
    offered, room = [], packing.budget * _OFFERED_BUDGETS  # A weak passage must not get in just for being short.
    for one in _prioritised(ranked, packing.priority, snapshot):
        if room >= 0:
            offered.append(one)
            room -= min(one.passage.tokens, packing.budget // _LEADING)
    safe = (one._replace(passage=outgoing(one.passage)) for one in offered)
    leading = list(islice((one for one in safe if one.passage.text.strip()), _LEADING))
    if all(map(is_seen, leading)):
        return Context()
    block, best = _fitted(_chosen(offered, packing, outgoing=outgoing), packing, count), leading[0]
    # The opening of the best passage is worth more than weaker passages that happen to be short.
    if best not in block.given and not best.needs and not best.passage.memo:
        block = _cut_to_fit(best, packing, count) or block
    # What the model already has leaves a gap. Filling it would send ever weaker passages with each prompt.
    if held := {one.passage.id for one in block.given if is_seen(one)}:
        block = _fitted(_chosen([one for one in block.given if not is_seen(one)], packing, held), packing, count, held)
    return Context(block.text, block.tokens, tuple(one.as_hit() for one in block.given))


def _outgoing(passage: Passage, scrub: Scrubber, count: tokens.Counter) -> Passage:
    """Scrub and label a passage. `count` is slow to load, so one that does not change keeps the index's counts."""
    if passage.memo and passage.other_project:
        passage = passage.remarked(f"another project: {passage.other_project}")
    safe = passage._replace(
        path=scrub.for_model(passage.path),
        heading=scrub.for_model(with_remarks(passage.heading, passage.remarks)),
        text=scrubbed_under(passage.heading, passage.text, scrub),
    )
    return formats.counted(safe, count) if safe != passage or passage.other_project else passage


def _fitted(chosen: Ranked, packing: Packing, count: tokens.Counter, held: Collection[int] = ()) -> _Block:
    """Drop the last passages until the block fits. Stored counts know only Markdown, and not bytes."""
    while chosen:
        given = _in_reading_order(chosen, packing)
        passages = [one.passage for one in given]
        text = formats.render(passages, packing.style)
        spent = formats.markdown_tokens(passages) if packing.style == "markdown" else count(text)
        excess = max(spent / packing.budget, size(text) / (packing.most_bytes or size(text)))
        if excess <= 1:
            return _Block(text, spent, given)
        chosen = _chosen(chosen[: min(len(chosen) - 1, int(len(chosen) / excess) + 1)], packing, held)
    return _Block()


def _chosen(
    offered: Ranked, packing: Packing, held: Collection[int] = (), outgoing: Callable[[Passage], Passage] | None = None
) -> Ranked:
    """Choose what fits. A revised passage gets in only with its revision, unless the model has `held` that.

    Passages that are not yet scrubbed go through `outgoing`. That takes time, so those that cannot fit are spared it.
    """
    chosen: Ranked = []
    by_id, present, known, spent = {one.passage.id: one for one in offered}, set(held), set[int](), 0
    for key, found in by_id.items():
        needs = [other for other in found.needs if other not in present and other != key]
        if key in present or spent + found.passage.tokens > packing.budget or not by_id.keys() >= set(needs):
            continue
        group = [by_id[one] for one in [*needs, key]]
        group = [one._replace(passage=outgoing(one.passage)) for one in group] if outgoing else group
        if not all(one.passage.text.strip() for one in group):
            continue
        group = [one for one in group if fingerprint(one.passage.text) not in known]
        total = formats.markdown_tokens([one.passage for one in _in_reading_order(chosen + group, packing)])
        if total <= packing.budget:
            chosen, spent = chosen + group, total
            known.update(fingerprint(one.passage.text) for one in group)
            present.update([key, *needs])
    return chosen


def _in_reading_order(chosen: Ranked, packing: Packing) -> Ranked:
    """Put memos first, and then each note's passages as they are read, but what revises another ahead of them."""
    layers = {one.passage.path: _LAYER_ORDER.index(one.passage.layer) for one in chosen}
    notes = sorted(layers, key=lambda path: (layers[path], path)) if packing.priority == "structured" else layers
    order = {path: position for position, path in enumerate(notes)}
    others = [one for one in chosen if not one.passage.memo]
    others.sort(key=lambda one: (one.passage.other_project, order[one.passage.path], not one.revises, one.passage.id))
    return [*(one for one in chosen if one.passage.memo), *others]


def _prioritised(ranked: Ranked, priority: str, snapshot: Snapshot) -> Ranked:
    if priority == "recency":
        strong = [one for one in ranked if one.score >= _RECENCY_FLOOR * ranked[0].score]
        known = snapshot.turns.instants(one.passage.turn_id for one in strong)
        strong.sort(key=lambda one: known.get(one.passage.turn_id) or _start_of(one.passage.day), reverse=True)
        return [*strong, *ranked[len(strong) :]]
    if priority == "diversity":  # Every note's best passage, then every note's second best.
        taken, rounds = Counter[str](), {}
        for one in ranked:
            taken[one.passage.path] += 1
            rounds[one.passage.id] = taken[one.passage.path]
        return sorted(ranked, key=lambda one: rounds[one.passage.id])
    return ranked


def _start_of(day: str) -> float:
    return datetime.fromisoformat(min(max(day, "1970-01-03"), "3000-01-01")).timestamp()  # Windows knows no others.


def _cut_to_fit(best: RankedPassage, packing: Packing, count: tokens.Counter) -> _Block | None:
    """Give as many of the best passage's first sentences as fit, for a budget too small for all of it."""
    pieces = sentences(best.passage.text)
    for end in range(len(pieces) - 1, 0, -1):
        opening = "".join(pieces[:end]).rstrip()
        shorter = best.passage._replace(text=opening + "\n```" * (opening.count("```") % 2))
        chosen = _chosen([best._replace(passage=formats.counted(shorter, count))], packing)
        if (block := _fitted(chosen, packing, count)).given:
            return block
    return None
