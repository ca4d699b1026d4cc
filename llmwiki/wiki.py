"""The facade. It wires the layers together and has no logic of its own.

What only writing needs is imported where it is used, so that a recall does not pay for it.
"""

import os
import threading
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from datetime import date, datetime
from functools import partial
from pathlib import Path
from typing import Any, Self

from llmwiki.context.assembler import Packing
from llmwiki.errors import InputError
from llmwiki.index import reports
from llmwiki.index.vectors import backlog
from llmwiki.model import Change, Context, Curation, Filters, Hit, Note, Progress, Turn, local_time
from llmwiki.retrieval import operators, retriever
from llmwiki.retrieval.operators import Day, Names
from llmwiki.storylines.values import Storyline
from llmwiki.vault.projects import project_id
from llmwiki.wiring import Parts

Project = str | os.PathLike[str] | None  # A folder in the project, or its name.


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
        self._wired = Parts(self._arguments, self._progress)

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
        """Update the index now, and count the notes `changed` and `removed`, and the texts `embedded`."""
        index = self._parts().index
        return index.sync(rebuild)._asdict() | {"embedded": backlog.embed_missing(index, self._progress, tidy=rebuild)}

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
        project: Project = None,
        since: Day = None,
        until: Day = None,
    ) -> Context:
        """The block that a model should get for a prompt. The prompt is always plain text.

        Memories of `project` rank higher.
        """
        settings = self._parts().settings
        filters = operators.from_arguments(
            local_time(now).date(), since, until, tag=tag, path=path, kind=kind, tool=tool
        )
        packing = Packing(
            settings.choose("context.token_budget", "budget", budget),
            settings.choose("context.priority", "priority", priority),
            settings.choose("context.format", "format", format),
        )
        request = self._request(query, strategies, now, filters)._replace(project=project_id(project))
        return self._wired.recall(request, packing)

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
        project: Project = None,
        since: Day = None,
        until: Day = None,
        all: bool = False,
    ) -> list[Hit]:
        """The best notes, one hit each. The query may hold operators. `all` includes superseded and expired notes."""
        parts = self._parts()
        settings, index = parts.settings, parts.index
        filters = operators.from_arguments(
            local_time(now).date(), since, until, tag=tag, path=path, kind=kind, tool=tool, project=project_id(project)
        )
        request = self._request(query, strategies, now, filters)._replace(include_retired=all)
        count = settings.choose("retrieve.default_top_k", "top_k", top_k)
        return index.read(lambda: retriever.best_notes(index, request, count)) if settings["enabled"] else []

    def note(self, path: str) -> Note:
        """A note, by its path, or by anything that a link could call it."""
        index = self._parts().index
        return index.read(lambda: reports.note(index, os.fspath(path)))

    def read(self, path: str, section: str | None = None) -> str:
        """A note's text for a model, or one heading, `^block` or turn of it. Reading lifts its rank for a while."""
        from llmwiki.vault.reading import note_text

        parts = self._parts()
        text = note_text(self.path, located := parts.locate(os.fspath(path)), section)
        with suppress(OSError):  # The boost is not worth a failed read.
            parts.reads.add(located, date.today())
        return text

    def graph(self, note: str | None = None, to: str | None = None, *, depth: int = 1) -> dict[str, Any]:
        """The vault's clusters, the surroundings of `note`, or the shortest path from `note` `to` another."""
        index = self._parts().index
        return index.read(lambda: reports.graph(index, note, to, depth))

    def health(self) -> dict[str, Any]:
        """Skipped files, broken properties, dead links, orphans, duplicate ids and unused settings."""
        parts = self._parts()
        settings, index = parts.settings, parts.index
        return index.read(lambda: reports.health(index)) | {"unused_settings": settings.unused}

    def stats(self) -> dict[str, Any]:
        parts = self._parts()
        settings, index = parts.settings, parts.index
        counts = index.read(lambda: reports.stats(index) | {"vectors": backlog.coverage(index)})
        return counts | {"enabled": settings["enabled"]}

    def capture(
        self,
        user: str,
        assistant: str,
        session: str | None = None,
        when: datetime | None = None,
        *,
        project: Project = None,
        host: str | None = None,
        tools: Iterable[Mapping[str, Any]] = (),
    ) -> Turn | None:
        """Append a turn to the chronicle, and return it as stored. None if it is empty, or capture is off.

        Each of `tools` has a `name`, and may have `arguments` and a `result`.
        """
        from llmwiki.model import Exchange

        return self._parts().recorder.capture(Exchange(user, assistant, session, when, project, host, tools))

    def turns(self) -> list[Turn]:
        """Captured turns, oldest first."""
        from llmwiki.vault.turns import all_turns

        return all_turns(self._parts().settings)

    def storylines(self) -> list[Storyline]:
        """The turns, sorted into threads of work and talk, oldest first. Only new turns are judged."""
        return self._parts().storylines.update(self._progress)

    def save(
        self,
        title: str,
        body: str,
        kind: str = "concept",
        tags: Iterable[str] = (),
        supersedes: Names = None,
        *,
        expires: Day = None,
        project: Project = None,
        source: str = "user",
    ) -> str:
        """Write a new note, and return its vault path. The notes that it `supersedes` are no longer recalled."""
        from llmwiki.capture.saving import Draft, save

        parts = self._parts()
        replaced = [
            parts.locate(name) for name in ([supersedes] if isinstance(supersedes, str) else supersedes or ()) if name
        ]
        return save(parts.writer, Draft(title, body, kind, tags, replaced, expires, project, source))

    def curate(self, apply: bool = False, llm: bool | Callable[[list[dict[str, str]]], str] = False) -> Curation:
        """Propose notes from the turns that are new, and with `apply` write them.

        `llm` replaces the rules with the configured model, or with a function from chat messages to text.
        """
        from llmwiki.curation.curator import curate

        return curate(self._parts().writer, apply, llm, self._progress)

    def apply_curation(
        self, preview: Curation | Mapping[str, Any], only: Iterable[int] | None = None, *, dry_run: bool = False
    ) -> Curation:
        """Apply a preview, or its `as_dict()`, or `only` some proposals. A note edited since is a ConflictError."""
        from llmwiki.curation.applying import apply

        return apply(self._parts().writer, preview, only, dry_run)

    def forget(self, path_or_turn_id: str, *, dry_run: bool = False) -> Change:
        """Remove a note or a turn. The history keeps a copy until `purge_history`."""
        from llmwiki.capture.forgetting import forget
        from llmwiki.curation import removal

        parts = self._parts()
        change = forget(
            parts.writer, str(path_or_turn_id), parts.locate, partial(removal.derived, parts.index), dry_run
        )
        return change if dry_run else self._drop_traces(change)

    def clear(self, confirm: str | None = None) -> Change:
        """Remove what llmwiki wrote, if `confirm` is "clear my memory". Without it, only say what would go."""
        from llmwiki.capture.forgetting import clear
        from llmwiki.curation import removal

        change = clear(self._parts().writer, confirm, removal.everything)
        return change if confirm is None else self._drop_traces(change)

    def history(self, limit: int | None = None) -> list[Change]:
        """The changes that were not appends, the latest first."""
        return self._parts().history.changes(limit)

    def diff(self, change: str | None = None) -> str:
        """The unified diff of a change, by default the one that `rollback` would undo."""
        from llmwiki.vault.undo import diff

        return diff(self._parts().history.find(change)[1])

    def rollback(self, change: str | None = None) -> Change:
        """Undo a change, by default the latest. Raises ConflictError rather than destroy a later edit."""
        from llmwiki.vault.undo import rollback

        parts = self._parts()
        undoing = rollback(parts.writer, change)
        parts.storylines.follow(undoing)
        return undoing

    def purge_history(self) -> None:
        """Erase the history, and the traces that forgotten text may have left in the index."""
        from llmwiki.agent.conversation import Conversations

        parts = self._parts()
        Conversations(parts.settings.vault_cache).drop_prompts()
        with parts.writer.locked():
            parts.history.purge()
        self.sync(rebuild=True)

    def start_conversation(
        self, session: str | None = None, *, resumed: bool = False, max_bytes: int | None = None
    ) -> str:
        """The briefing: the vault's summary, and what memory can do. Call it again after compacting."""
        from llmwiki.agent import before

        return before.start(self._parts(), session, resumed, max_bytes)

    def before_turn(
        self,
        prompt: str,
        session: str | None = None,
        *,
        turn: str | None = None,
        project: Project = None,
        max_tokens: int | None = None,
        max_bytes: int | None = None,
        now: datetime | None = None,
    ) -> Context:
        """What to add to the model's request: a recall, less what this conversation has. It never waits long."""
        from llmwiki.agent import before

        parts = self._parts()
        budget, priority, style = (parts.settings[f"context.{key}"] for key in ("token_budget", "priority", "format"))
        request = self._request(prompt, None, now, Filters())._replace(project=project_id(project))
        packing = Packing(min(budget, max_tokens or budget), priority, style, max_bytes)
        return before.prompt(parts, request, packing, session, turn, local_time(now))

    def after_turn(
        self,
        answer: str,
        session: str | None = None,
        *,
        prompt: str = "",
        turn: str | None = None,
        project: Project = None,
        host: str | None = None,
        tools: Iterable[Mapping[str, Any]] = (),
    ) -> Turn | None:
        """Capture the answer with the prompt that `before_turn` was given for this session, and update the index."""
        from llmwiki.agent import after
        from llmwiki.model import Exchange

        return after.answer(self._parts(), Exchange(prompt, answer, session, None, project, host, tools), turn)

    def _drop_traces(self, removal: Change) -> Change:
        """What has left the notes also leaves the storylines, the conversations' recent prompts and the index."""
        from llmwiki.agent.conversation import Conversations

        parts = self._wired
        parts.storylines.follow(removal)
        Conversations(parts.settings.vault_cache).drop_prompts()
        parts.index.refresh_if_built()
        return removal

    def _request(
        self, query: str, strategies: Iterable[str] | None, now: datetime | None, filters: Filters
    ) -> retriever.Request:
        if not isinstance(query, str):
            raise InputError(f"The query must be text, not {type(query).__name__}.")
        settings = self._wired.settings
        chosen = settings.choose("retrieve.strategies", "strategies", strategies)
        text = query.encode(errors="replace").decode()
        today = local_time(now).date()
        interest = self._wired.reads.interest(today)
        return retriever.Request(text, chosen, today, settings["retrieve.days_back"], filters, interest=interest)

    def _parts(self) -> Parts:
        """The wiring, done again if a settings file has changed or the vault has come or gone."""
        with self._mutex:
            if self._wired.settings.outdated():
                previous, self._wired = self._wired, Parts(self._arguments, self._progress)
                previous.index.close()
            self._wired.finish_interrupted_write()
            return self._wired
