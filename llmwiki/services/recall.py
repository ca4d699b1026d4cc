"""Find what bears on a question: as one block for a model, or as a list of notes."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

from llmwiki.context.assembler import Packing, assemble
from llmwiki.errors import InputError
from llmwiki.index.scope import Scope
from llmwiki.index.snapshot import Snapshot
from llmwiki.model import Context, Hit, Project, local_time
from llmwiki.retrieval import operators
from llmwiki.retrieval.retriever import Request, best_notes, relevant
from llmwiki.services.opening import OpenVault, unless_off
from llmwiki.vault.projects import project_id


@unless_off(Context)
def recall(
    vault: OpenVault,
    /,
    query: str,
    budget: int | None = None,
    priority: str | None = None,
    format: str | None = None,
    project: Project = None,
    **options: Any,
) -> Context:
    """`options` are those of `request_for`."""
    request = request_for(vault, query, **options)._replace(project=project_id(project))
    return packed(vault, request, packing_for(vault, budget, priority, format), Scope(valid_on=request.today))


@unless_off(list)
def search(
    vault: OpenVault,
    /,
    query: str,
    top_k: int | None = None,
    project: Project = None,
    all: bool = False,
    **options: Any,
) -> list[Hit]:
    request = request_for(vault, query, project=project_id(project), **options)
    count = vault.settings.choose("retrieve.default_top_k", "top_k", top_k)
    scope = Scope(everything=True) if all else Scope(valid_on=request.today)
    return vault.index.read(scope, lambda snapshot: best_notes(snapshot, request, count))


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
        interest=vault.state.interest(today),
    )


def packing_for(vault: OpenVault, budget: int | None, priority: str | None = None, style: str | None = None) -> Packing:
    return Packing(
        vault.settings.choose("context.token_budget", "budget", budget),
        vault.settings.choose("context.priority", "priority", priority),
        vault.settings.choose("context.format", "format", style),
    )


def packed(vault: OpenVault, request: Request, packing: Packing, scope: Scope, patient: bool = True) -> Context:
    def cached(snapshot: Snapshot) -> Context:
        key = snapshot.generation, snapshot.vectors.generation(), request, packing, scope
        return vault.cache.get(key, lambda: assemble(relevant(snapshot, request), packing, snapshot.count_tokens))

    return vault.index.read(scope, cached, patient)
