"""The public front end. Each method calls one feature."""

import os
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from llmwiki.events import Answer, End, HostLimits, Prompt, Start
from llmwiki.loading import lazily
from llmwiki.model import (
    Change,
    Context,
    Curation,
    Day,
    Exchange,
    Hit,
    Ingestion,
    Memo,
    Names,
    Note,
    Progress,
    Project,
    Storyline,
    Turn,
)
from llmwiki.opening import OpenVault, VaultHandle

if TYPE_CHECKING:
    from llmwiki import moments
    from llmwiki.conversations import capturing, situation
    from llmwiki.forgetting import erasures, removing, undoing
    from llmwiki.memos import curating, keeping, previews
    from llmwiki.notes import ingesting, reading, saving, updating
    from llmwiki.retrieval import recall
    from llmwiki.storylines import listing
    from llmwiki.upkeep import indexing, inspecting
else:
    moments, recall, listing = lazily("moments", "retrieval.recall", "storylines.listing")
    capturing, situation = lazily("conversations.capturing", "conversations.situation")
    erasures, removing, undoing = lazily("forgetting.erasures", "forgetting.removing", "forgetting.undoing")
    curating, keeping, previews = lazily("memos.curating", "memos.keeping", "memos.previews")
    ingesting, reading, saving, updating = lazily("notes.ingesting", "notes.reading", "notes.saving", "notes.updating")
    indexing, inspecting = lazily("upkeep.indexing", "upkeep.inspecting")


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
        self._handle = VaultHandle(path, settings, progress)

    def _vault(self, lenient: bool = False) -> OpenVault:
        if (vault := self._handle.current(lenient)).is_erasing:
            erasures.finish_interrupted(vault)
        return vault

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._handle.close()

    @property
    def path(self) -> Path:
        return self._handle.latest.root

    def sync(self, *, rebuild: bool = False) -> dict[str, int]:
        """Update the index now, and count the notes `changed` and `removed`, and the texts `embedded`."""
        return indexing.sync(self._vault(), rebuild)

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
        """The block that a model should get for a prompt, which is plain text. Other projects follow `project`."""
        filters: dict[str, Any] = {"tag": tag, "path": path, "kind": kind, "tool": tool, "since": since, "until": until}
        return recall.recall(
            self._vault(), query, budget, priority, format, project, strategies=strategies, now=now, **filters
        )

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
        """The best notes and turns, for words and operators. `all` includes superseded and expired notes."""
        filters: dict[str, Any] = {"tag": tag, "path": path, "kind": kind, "tool": tool, "since": since, "until": until}
        return recall.search(self._vault(), query, top_k, project, all, strategies=strategies, now=now, **filters)

    def note(self, path: str) -> Note:
        """A note, by its path, or by anything that a link could call it."""
        return reading.note(self._vault(), os.fspath(path))

    def read(self, path: str, section: str | None = None) -> str:
        """The text of a turn, a note, or one heading or `^block`, for a model. Reading lifts its rank for a while."""
        return reading.read(self._vault(), os.fspath(path), section).text

    def graph(self, note: str | None = None, to: str | None = None, *, depth: int = 1) -> dict[str, Any]:
        """The vault's clusters, the surroundings of `note`, or the shortest path from `note` `to` another."""
        return reading.graph(self._vault(), note, to, depth)

    def health(self) -> dict[str, Any]:
        """Skipped files, broken properties, dead links, orphans, duplicate ids and unused settings."""
        return inspecting.health(self._vault())

    def stats(self) -> dict[str, Any]:
        return inspecting.stats(self._vault())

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

        Each of `tools` has a `name`, and may have `arguments`, a `result` and `failed`.
        """
        return capturing.capture(self._vault(), Exchange(user, assistant, session, when, project, host, tools))

    def turns(self) -> list[Turn]:
        """Captured turns, oldest first."""
        return capturing.turns(self._vault())

    def storylines(self) -> list[Storyline]:
        """The turns, sorted into threads of work and talk, oldest first. Only new turns are judged."""
        return listing.update(self._vault())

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
        properties: dict[str, Any] = {"kind": kind, "tags": tags, "expires": expires, "source": source}
        return saving.save(self._vault(), title, body, supersedes, project, **properties)

    def remember(
        self,
        text: str,
        *,
        kind: str,
        subject: str,
        turns: Names = (),
        files: Names = (),
        asks: Names = (),
        always: bool = False,
        replaces: Names = (),
        until: Day = None,
        project: Project = None,
        now: datetime | None = None,
    ) -> Memo:
        """Write a memo on its subject's page. `turns` and `replaces` take ids. It is scrubbed, and not checked."""
        lists = {"turns": turns, "files": files, "asks": asks, "replaces": replaces}
        fields = {"kind": kind, "subject": subject, "always": always, "until": until, "now": now}
        return keeping.remember(self._vault(), text, project=project, **fields, **lists)

    def memos(self, project: Project = None) -> list[Memo]:
        """List the memos that still hold, oldest first: those that a project gets, or else all."""
        return keeping.listed(self._vault(), project)

    def update(
        self, path: str, section: str, text: str = "", *, action: str = "replace", version: str | None = None
    ) -> Change:
        """`replace`, `append` to, `add` or `remove` one section. A `Note.version` that is old is a ConflictError."""
        return updating.update(self._vault(), os.fspath(path), section, text, action, version)

    def ingest(self, *paths: str | os.PathLike[str], project: Project = None, force: bool = False) -> Ingestion:
        """Make or update a note for each document in these files and folders. `force` replaces an edited note."""
        return ingesting.ingest(self._vault(), paths, project, force)

    def curate(self, apply: bool = False, llm: bool | Callable[[list[dict[str, str]]], str] = False) -> Curation:
        """Propose memos from the turns that are new, and with `apply` write them.

        `llm` replaces the cues with the configured model, or with a function from chat messages to text.
        """
        return curating.curate(self._vault(), apply, llm)

    def apply_curation(
        self, preview: Curation | Mapping[str, Any], only: Iterable[int] | None = None, *, dry_run: bool = False
    ) -> Curation:
        """Apply a preview, or its `as_dict()`, or `only` some proposals. A note edited since is a ConflictError."""
        return previews.apply(self._vault(), preview, only, dry_run)

    def forget(self, path_or_turn_id: str, *, dry_run: bool = False, erase: bool = False) -> Change:
        """Remove a note, a turn or a conversation. The history keeps a copy, unless you `erase` it."""
        return removing.forget(self._vault(), str(path_or_turn_id), dry_run, erase)

    def clear(self, confirm: str | None = None) -> Change:
        """Remove what llmwiki wrote, if `confirm` is "clear my memory". Without it, show all that may then go."""
        return removing.clear(self._vault(), confirm)

    def history(self, limit: int | None = None) -> list[Change]:
        """The changes that were not appends, the latest first."""
        return undoing.changes(self._vault(), limit)

    def diff(self, change: str | None = None) -> str:
        """The unified diff of a change, by default the one that `rollback` would undo."""
        return undoing.diff(self._vault(), change)

    def rollback(self, change: str | None = None) -> Change:
        """Undo a change, by default the latest. Raises ConflictError rather than destroy a later edit."""
        return undoing.rollback(self._vault(), change)

    def purge_history(self) -> None:
        """Erase the history, and the traces that forgotten text may have left in the index."""
        undoing.purge(self._vault())

    def start_conversation(
        self,
        session: str | None = None,
        *,
        resumed: bool = False,
        max_bytes: int | None = None,
        project: Project = None,
        now: datetime | None = None,
    ) -> str:
        """The briefing: where the work stopped, the user's rules and summary. Call it again after compacting."""
        where, event = situation.situate(self._vault(), session, project), Start(session, resumed, project, now)
        return moments.start(where, event, HostLimits(briefing_bytes=max_bytes)).context.text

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
        vault, event = self._vault(lenient=True), Prompt(session, prompt, turn, project, now)
        recall.request_for(vault, prompt, now=now)  # This refuses what is no text, or no time.
        where = situation.situate(vault, session, project)
        return moments.prompt(where, event, HostLimits(bytes=max_bytes, tokens=max_tokens)).context

    def end_conversation(self, session: str) -> None:
        """Store the prompts that got no answer."""
        self._finish(End(session))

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
        return self._finish(Answer(session, answer, turn, project, prompt, host, tools))

    def _finish(self, event: Answer | End) -> Turn | None:
        return moments.stop(situation.situate(self._vault(lenient=True), event.session, event.project), event)[0]
