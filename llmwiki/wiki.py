"""The facade. It wires the layers together and has no logic of its own."""

import os
import threading
from collections.abc import Iterable, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple, Self

from llmwiki.config.settings import Settings
from llmwiki.context.assembler import Packing, assemble
from llmwiki.context.cache import ContextCache
from llmwiki.errors import InputError
from llmwiki.index import reports
from llmwiki.index.store import Index
from llmwiki.model import Context, Filters, Hit, Note, Progress, local_time
from llmwiki.retrieval import operators, retriever
from llmwiki.retrieval.operators import Day, Names


class _Parts(NamedTuple):
    settings: Settings
    index: Index  # type: ignore[assignment]
    cache: ContextCache


class Wiki:
    """One vault. Every read sees the files as they are now. Safe to share between threads.

    `settings` overrides settings by dotted key. `progress` is called with (task, done, total) during long work.
    """

    def __init__(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        settings: Mapping[str, Any] | None = None,
        progress: Progress | None = None,
    ) -> None:
        self._arguments = dict(settings or {})
        if path is not None:
            self._arguments["vault.path"] = os.path.abspath(os.path.expanduser(path))
        self._progress = progress
        self._mutex = threading.RLock()
        self._wired = self._wire()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._wired.index.close()

    @property
    def path(self) -> Path:
        return self._wired.settings.vault

    def sync(self, *, rebuild: bool = False) -> dict[str, int]:
        """Update the index now, and count the notes that were `changed` and `removed`."""
        return self._parts().index.sync(rebuild)._asdict()

    def recall(
        self,
        query: str,
        budget: int | None = None,
        strategies: Iterable[str] | None = None,
        now: datetime | None = None,
        *,
        priority: str | None = None,
        format: str | None = None,
        tag: Names = None,
        path: Names = None,
        kind: Names = None,
        tool: Names = None,
        since: Day = None,
        until: Day = None,
    ) -> Context:
        """The block that a model should get for a prompt. The prompt is always plain text."""
        settings = self._parts().settings
        filters = operators.from_arguments(
            local_time(now).date(), since, until, tag=tag, path=path, kind=kind, tool=tool
        )
        packing = Packing(
            settings.choose("context.token_budget", "budget", budget),
            settings.choose("context.priority", "priority", priority),
            settings.choose("context.format", "format", format),
        )
        return self._recall(self._request(query, strategies, now, filters), packing)

    def search(
        self,
        query: str,
        top_k: int | None = None,
        now: datetime | None = None,
        *,
        strategies: Iterable[str] | None = None,
        tag: Names = None,
        path: Names = None,
        kind: Names = None,
        tool: Names = None,
        since: Day = None,
        until: Day = None,
        all: bool = False,
    ) -> list[Hit]:
        """The best notes, one hit each. The query may hold operators. `all` includes superseded and expired notes."""
        settings, index, _ = self._parts()
        filters = operators.from_arguments(
            local_time(now).date(), since, until, tag=tag, path=path, kind=kind, tool=tool
        )
        request = self._request(query, strategies, now, filters)._replace(include_retired=all)
        count = settings.choose("retrieve.default_top_k", "top_k", top_k)
        return index.read(lambda: retriever.best_notes(index, request, count)) if settings["enabled"] else []

    def note(self, path: str) -> Note:
        """A note, by its path, or by anything that a link could call it."""
        index = self._parts().index
        return index.read(lambda: reports.note(index, os.fspath(path)))

    def graph(self, note: str | None = None, to: str | None = None, *, depth: int = 1) -> dict[str, Any]:
        """The vault's clusters, the surroundings of `note`, or the shortest path from `note` `to` another."""
        index = self._parts().index
        return index.read(lambda: reports.graph(index, note, to, depth))

    def health(self) -> dict[str, Any]:
        """Skipped files, broken properties, dead links, orphans, duplicate ids and unused settings."""
        settings, index, _ = self._parts()
        return index.read(lambda: reports.health(index)) | {"unused_settings": settings.unused}

    def stats(self) -> dict[str, Any]:
        settings, index, _ = self._parts()
        return index.read(lambda: reports.stats(index)) | {"enabled": settings["enabled"]}

    def _request(
        self, query: str, strategies: Iterable[str] | None, now: datetime | None, filters: Filters
    ) -> retriever.Request:
        if not isinstance(query, str):
            raise InputError(f"The query must be text, not {type(query).__name__}.")
        settings = self._wired.settings
        chosen = settings.choose("retrieve.strategies", "strategies", strategies)
        text = query.encode(errors="replace").decode()
        return retriever.Request(text, chosen, local_time(now).date(), settings["retrieve.days_back"], filters)

    def _recall(self, request: retriever.Request, packing: Packing) -> Context:
        settings, index, cache = self._wired

        def compute() -> Context:
            return assemble(retriever.relevant(index, request), packing, index.count_tokens)

        if not settings["enabled"]:
            return Context()
        return index.read(lambda: cache.get((index.generation, request, packing), compute))

    def _parts(self) -> _Parts:
        """The wiring, done again if a settings file has changed or the vault has come or gone."""
        with self._mutex:
            if self._wired.settings.outdated():
                previous, self._wired = self._wired, self._wire()
                previous.index.close()
            return self._wired

    def _wire(self) -> _Parts:
        settings = Settings(self._arguments)
        settings.require_vault()
        return _Parts(settings, Index(settings, self._progress), ContextCache(settings))
