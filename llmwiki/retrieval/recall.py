"""Find what bears on a question: as one block for a model, or as a list of notes."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from datetime import datetime
from threading import Lock
from typing import Any

from cachetools import TTLCache, cached

from llmwiki.conversations.state import state_of
from llmwiki.errors import InputError
from llmwiki.index.commits.view import History
from llmwiki.index.scope import EVERYTHING, Scope
from llmwiki.index.snapshot import Snapshot
from llmwiki.model import Context, Hit, Project, RankedPassage, is_project, local_time
from llmwiki.opening import OpenVault, one_per_vault, unless_off
from llmwiki.projects import history
from llmwiki.projects.places import branch_of
from llmwiki.projects.registry import identify
from llmwiki.retrieval import commits, operators, review
from llmwiki.retrieval.assembler import Packing, assemble, scrubbed_under
from llmwiki.retrieval.marks import Marks, with_remarks
from llmwiki.retrieval.query import Request
from llmwiki.retrieval.retriever import best_notes, needed, relevant
from llmwiki.vault.markdown.links import folded
from llmwiki.worker_link import served

_LEAST_TOKENS = 250  # Whoever has set a small budget wants all of it.

_Block = Callable[[Snapshot, History | None], Context]


@unless_off(Context)
@served
def recall(
    vault: OpenVault,
    /,
    query: str,
    budget: int | None = None,
    priority: str | None = None,
    format: str | None = None,
    project: Project = None,
    scope: Scope | None = None,
    **options: Any,
) -> Context:
    """`options` are those of `request_for`. An agent brings its `scope`, and a person sees every project.

    If the person names one, the others that are not private get whatever room is left.
    """
    request, packing = request_for(vault, query, **options), packing_for(vault, budget, priority, format)
    if home := None if scope else identify(vault, project):
        if (modes := vault.modes()).of(home) == "off":
            return Context()
        folder = history.folder_of(vault, project)
        scope = Scope(modes=modes, project=home, branch=branch_of(project), folder=folder, asked=request.text)

    def block(snapshot: Snapshot, past: History | None) -> Context:
        if reviewed := review.block(snapshot, request, packing, vault.scrub):
            return reviewed
        ranked = relevant(snapshot, request)
        ranked = commits.for_recall(past, request, ranked) if past else ranked
        if home and snapshot.has_closed_owners and sum(one.passage.tokens for one in ranked) < packing.budget:
            wider = relevant(snapshot.under(snapshot.scope._replace(other_projects=True)), request)
            ranked += [one for one in wider if not snapshot.owners.opens(one.passage.owner)]
        return assemble(ranked, packing, snapshot, vault.scrub, past)

    scope = (scope or Scope())._replace(valid_on=request.today)
    return history.read_with_index(vault, scope, _cached(vault, (request, packing, home), block))


def unasked(vault: OpenVault, request: Request, packing: Packing, scope: Scope, own_turns: Sequence[str]) -> Context:
    """Recall for a prompt, which gets only the part of the budget that it needs, and never waits long."""

    def block(snapshot: Snapshot, past: History | None) -> Context:
        if reviewed := review.block(snapshot, request, packing.within(review.UNASKED_TOKENS), vault.scrub):
            return reviewed
        held = " ".join(f"{turn.user} {turn.assistant}" for turn in snapshot.turns.all(own_turns)).lower()
        ranked, need = needed(snapshot, request, held)
        ranked, need = commits.for_prompt(past, request, ranked, need) if past else (ranked, need)
        share = packing.within(max(int(packing.budget * need.share), _LEAST_TOKENS))
        context = assemble(ranked, share, snapshot, vault.scrub, past)
        if need.share and not context.text:
            return Context(reason="the conversation has what matches" if ranked else "nothing matches well enough")
        return replace(context, reason=need.reason)

    reader = _cached(vault, (request, packing, tuple(own_turns)), block)
    return history.read_with_index(vault, scope._replace(valid_on=request.today), reader, patient=False)


@unless_off(list)
@served
def search(
    vault: OpenVault,
    /,
    query: str,
    top_k: int | None = None,
    project: Project = None,
    all: bool = False,
    scope: Scope | None = None,
    by_turn: bool = True,
    **options: Any,
) -> list[Hit]:
    """A person sees their notes as they are. For an agent, which brings its `scope`, they are scrubbed."""
    request = request_for(vault, query, project=(named := identify(vault, project)), **options)
    request = request._replace(filters=request.filters._replace(merges=vault.modes().merges))
    text, filters = operators.split_operators(request.text, request.filters)
    count = vault.settings.choose("retrieve.default_top_k", "top_k", top_k)
    if scope:  # An agent gets no other project's commits.
        folder = scope.folder if not named or is_project(scope.project, named) else ""
    else:
        folder = history.folder_of(vault, project) if vault.modes().of(named) != "off" else ""

    def found(snapshot: Snapshot, past: History | None) -> list[Hit]:
        # A title may look like operators, as "Plan - draft [old]" does.
        is_title = snapshot.named(folded(request.text))
        asked = request if is_title else request._replace(text=text, filters=filters)
        ranked = best_notes(snapshot, asked, count, by_turn)
        ranked = commits.for_search(past, snapshot, asked, ranked, count) if past else ranked
        marks = Marks(past, snapshot.memos)
        return [_marked_hit(one, marks) for one in ranked]

    reader = EVERYTHING if all else (scope or Scope())._replace(valid_on=request.today)
    hits = history.read_with_index(vault, reader._replace(folder=folder), found)
    return [replace(hit, text=scrubbed_under(hit.heading, hit.text, vault.scrub)) for hit in hits] if scope else hits


def search_page(vault: OpenVault, query: str, top_k: int | None, **options: Any) -> tuple[list[Hit], bool]:
    """Return the hits of `search`, and whether there are more."""
    count = vault.settings.choose("retrieve.default_top_k", "top_k", top_k)
    hits = search(vault, query, count + 1, **options)
    return hits[:count], len(hits) > count


def request_for(
    vault: OpenVault, query: str, strategies: Iterable[str] | None = None, now: datetime | None = None, **filters: Any
) -> Request:
    if not isinstance(query, str):
        raise InputError(f"The query must be text, not {type(query).__name__}.")
    settings, today = vault.settings, local_time(now).date()
    return Request(
        query.encode(errors="replace").decode(),
        settings.choose("retrieve.strategies", "strategies", strategies),
        today,
        settings["retrieve.days_back"],
        operators.from_arguments(today, **filters),
        interest=state_of(vault).interest(today),
    )


def packing_for(vault: OpenVault, budget: int | None, priority: str | None = None, style: str | None = None) -> Packing:
    return Packing(
        vault.settings.choose("context.token_budget", "budget", budget),
        vault.settings.choose("context.priority", "priority", priority),
        vault.settings.choose("context.format", "format", style),
    )


def _cached(vault: OpenVault, asked: Hashable, block: _Block) -> _Block:
    """Keep recent blocks. A key holds all that shapes its block, so an entry can be unused but never stale."""

    def key(snapshot: Snapshot, past: History | None) -> Hashable:
        state = snapshot.generation, snapshot.vectors.generation(), snapshot.turns.forgotten, past and past.stamp
        return asked, snapshot.scope, state

    blocks, lock = _cache_of(vault)
    return cached(blocks, key, lock)(block)


@one_per_vault
def _cache_of(vault: OpenVault) -> tuple[TTLCache[Hashable, Context], Lock]:
    size = vault.settings["cache.maxsize"] if vault.settings["cache.enabled"] else 0
    return TTLCache(size, vault.settings["cache.ttl"]), Lock()


def _marked_hit(one: RankedPassage, marks: Marks) -> Hit:
    return replace(one.as_hit(), heading=with_remarks(one.passage.heading, marks.on(one.passage).remarks))
