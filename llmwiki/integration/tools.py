"""The memory tools. A tool's docstring is what the model reads in every request, so it is short."""

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import Field

from llmwiki.conversations import capturing, following
from llmwiki.conversations.clients import situate_call
from llmwiki.errors import InputError, LlmwikiError, escaped
from llmwiki.forgetting import off_record
from llmwiki.loading import lazily
from llmwiki.model import Exchange, Hit, Project
from llmwiki.opening import OpenVault
from llmwiki.projects import scopes
from llmwiki.projects.registry import identify
from llmwiki.projects.scopes import Scope
from llmwiki.text import citations
from llmwiki.text.sentences import shortened, within

if TYPE_CHECKING:
    from llmwiki.forgetting import removing
    from llmwiki.memos import curating, keeping, witnessing
    from llmwiki.notes import reading, saving, updating
    from llmwiki.retrieval import recall
    from llmwiki.storylines import listing, updater
    from llmwiki.upkeep import inspecting
else:  # Each conversation has a server, and most call few tools or none.
    removing, recall, inspecting = lazily("forgetting.removing", "retrieval.recall", "upkeep.inspecting")
    curating, keeping, witnessing = lazily("memos.curating", "memos.keeping", "memos.witnessing")
    reading, saving, updating = lazily("notes.reading", "notes.saving", "notes.updating")
    listing, updater = lazily("storylines.listing", "storylines.updater")

_MOST_HITS = 20
_MOST_COVERING = 3
_MOST_TOKENS = 8000
_PASSAGE_BYTES = 1200
_READ_BYTES = 16 * 2**10
_LINE_CHARS = 1000
_STORING = ("memory_save", "memory_update", "memory_capture")  # These store what the open turn says.
_SUPERSEDES = "Ids of memos, or paths of notes. To only lift a rule, save a decision that says so"

Batches = dict[str | None, list[str]]
Day = Annotated[str | None, Field(description='2026-03-02, "yesterday" or "last week"')]
OtherProject = Annotated[str | None, Field(description="Another project's name, if the user asks about it")]


class Tools:
    """What an agent in one folder can do. `batches` remembers, by project, the turns handed over to curate."""

    def __init__(
        self, vault: OpenVault, folder: Project, batches: Batches, is_hooked: bool = False, quote: str = ""
    ) -> None:
        self._vault, self._batches, self._where = vault, batches, situate_call(vault, folder, is_hooked, quote)
        self._project = self._where.project
        self._folder = folder if self._where.is_in_project else self._project
        vault.asks_worker = True

    def call(self, name: str, arguments: Mapping[str, Any]) -> str:
        """The one way out: whatever a tool says, even in an error, is scrubbed."""
        try:
            self._vault.require_on()
            self._scope()  # Refuses every tool where memory is off.
            if name in (*_STORING, "memory_curate"):
                arguments = following.without_echoes(self._vault, arguments)
            quote = str(arguments.get("quote") or arguments.get("user_message") or "")
            self._callers = witnessing.callers(self._vault, self._project, quote) if name in _STORING else []
            return self._vault.scrub.for_model(getattr(self, name)(**arguments))
        except LlmwikiError as error:
            reason = citations.contained(shortened(self._vault.scrub.for_model(str(error)), _LINE_CHARS))
            raise LlmwikiError(reason) from error

    def _scope(self, asked: str = "", named: str | None = None) -> Scope:
        other = identify(self._vault, named)
        asked = f"project {other}\n{asked}" if other else asked
        return self._where.scope(asked=asked)._replace(other_projects=not self._project)

    def memory_search(
        self,
        query: str,
        top_k: int | None = None,
        tag: str | None = None,
        path: str | None = None,
        kind: str | None = None,
        tool: str | None = None,
        project: OtherProject = None,
        since: Day = None,
        until: Day = None,
    ) -> str:
        """Find notes, memos and past turns: a ranked list, with one passage of each."""
        filters: dict[str, Any] = {"tag": tag, "path": path, "kind": kind, "tool": tool, "since": since, "until": until}
        scope = self._scope(query, project)
        hits, more = recall.search_page(self._vault, query, top_k, project=project, scope=scope, **filters)
        if not hits:
            return "Nothing in memory matches. Other words or fewer filters may find something."
        block = citations.OPENING + "".join(map(_cited, hits[:_MOST_HITS])) + citations.CLOSING
        if len(hits) + more > _MOST_HITS:
            return f"{block}\nOnly the best {_MOST_HITS} are shown. Narrow the search to see others."
        return f"{block}\nOnly the best {len(hits)} are shown. A larger top_k gives more." if more else block

    def memory_recall(self, query: str, token_budget: int | None = None, project: OtherProject = None) -> str:
        """Get the block of context that a hook would add to a prompt. To look something up, use memory_search."""
        budget = self._vault.settings.choose("context.token_budget", "token_budget", token_budget)
        context = recall.recall(self._vault, query, min(budget, _MOST_TOKENS), scope=self._scope(query, project))
        return context.text or "Nothing relevant was found within the budget. memory_search shows weaker matches too."

    def memory_read(
        self,
        path: str,
        section: Annotated[str | None, Field(description="A heading or ^block")] = None,
        start: Annotated[int, Field(ge=0)] = 0,
        project: OtherProject = None,
    ) -> str:
        """Read a note by path or title, or a turn, memo or commit by id."""
        scope = self._scope(named=project)
        file, text, part, _, version = reading.read(self._vault, path, section, scope)
        place = f"{file}#{part}" if part else file
        if start and start >= len(text):
            raise InputError(f"start is past the end: the text has {len(text)} characters.")
        shown = within(text[start:], _READ_BYTES)
        source = shortened(escaped(place), _LINE_CHARS) + (f" (version {version})" if version else "")
        block = (
            f"{citations.OPENING}## {citations.contained(source)}\n{citations.contained(shown)}\n{citations.CLOSING}"
        )
        if (end := start + len(shown)) < len(text):
            return f"{block}\n{len(text) - end} characters remain. Pass start={end} for more, or name a section."
        return block

    def memory_storylines(self, topic: str | None = None) -> str:
        """Where a topic stands: its status, decisions and latest turns. Without one, the latest storylines."""
        report = listing.status(self._vault, (topic or "").strip(), self._scope(topic or ""))
        return "\n".join([report, *map(citations.contained, updater.updater_of(self._vault).warnings)])

    def memory_save(
        self,
        title: Annotated[str, Field(description="The subject, in 2 to 4 words")],
        content: Annotated[str, Field(description="A memo: one whole point, up to 60 words, in the user's language")],
        kind: Literal["rule", "decision", "pitfall", "howto", "fact"] | None = None,
        quote: Annotated[str, Field(description="The user's exact words. Needed for a rule, and to end one")] = "",
        always: Annotated[bool, Field(description="False for a rule about only some files or tasks")] = True,
        files: list[str] | None = None,
        asks: Annotated[list[str] | None, Field(description="Other words in which it could come up")] = None,
        until: Annotated[str | None, Field(description="Last day, YYYY-MM-DD")] = None,
        supersedes: Annotated[list[str] | str | None, Field(description=_SUPERSEDES)] = None,
        section: Annotated[str, Field(description="A note's: concept, decision, preference, entity...")] = "concept",
        tags: list[str] | str | None = None,
        project: Annotated[str | None, Field(description='A note\'s other project, or "none" for all')] = None,
    ) -> str:
        """Save a memo when you are corrected, something is settled or a cause is found. Without `kind`, a note."""
        if kind:
            more: dict[str, Any] = {"quote": quote, "always": always, "files": files, "asks": asks, "until": until}
            memo = keeping.draft(self._vault, content, kind=kind, subject=title, replaces=supersedes, **more)
            return citations.contained(witnessing.save(self._vault, memo, self._scope(), self._folder, self._callers))
        properties: dict[str, Any] = {"kind": section or "concept", "tags": tags or (), "source": "agent"}
        owner = scopes.owner_of_saved(self._vault, self._project, project)
        scope = self._scope()
        covered = saving.covering(self._vault, title, scope)
        path = saving.save(self._vault, title, content, supersedes, owner, scope, **properties)
        if path in covered:
            return f"{escaped(path)} already says this, so nothing was added."
        witnessing.note_written(self._vault, self._callers, path)
        if supersedes or not covered:
            return f"Saved {path}"
        return (
            f"Saved {path}\nThis subject is already covered by {escaped(', '.join(covered[:_MOST_COVERING]))}. "
            "If that is out of date, correct it with memory_update."
        )

    def memory_update(
        self,
        path: str,
        section: Annotated[str, Field(description="Empty for the top")] = "",
        content: str = "",
        action: Literal["replace", "append", "add", "remove"] = "replace",
        version: Annotated[str | None, Field(description="From memory_read")] = None,
    ) -> str:
        """Change the text under one heading of a note."""
        change = updating.update(self._vault, path, section, content, action, version, self._scope())
        for changed in change.paths:
            witnessing.note_written(self._vault, self._callers, changed, change=change.id)
        undo = f" The user can undo this with `llmwiki rollback {change.id}`." if change.id else ""
        return f"Done: {escaped(change.summary)}.{undo}"

    def memory_capture(self, user_message: str, assistant_message: str, session_id: str | None = None) -> str:
        """Record one exchange in the daily chronicle. Not needed where a hook already captures each turn."""
        if turn := capturing.capture(
            self._vault, Exchange(user_message, assistant_message, session_id, project=self._folder)
        ):
            return f"Captured turn {turn.id} in {turn.path}"
        return "Not captured: it holds nothing to remember, is off the record or forgotten, or the chronicle is off."

    def memory_off_record(
        self,
        extent: Literal["turn", "conversation"] = "turn",
        words: Annotated[str, Field(description="Copied from the user's last message")] = "",
    ) -> str:
        """Call when the user asks that this turn or conversation not be remembered."""
        return off_record.keep_out(self._vault, self._project, extent == "conversation", words)

    def memory_curate(self, proposals: list[dict[str, Any]] | dict[str, Any] | None = None) -> str:
        """Turn recent conversations into memos. Call it bare for a batch and instructions, then with proposals."""
        if proposals is None:
            task, self._batches[self._project], waiting = curating.hand_over(self._vault, self._scope())
            if not self._batches[self._project]:
                return "There are no new turns to curate."
            return f"{citations.contained(task)}\nPass that as `proposals`. {waiting:,} more turns wait."
        done = curating.take_back(self._vault, proposals, self._batches.get(self._project), self._scope())
        report = [f"Done: {escaped(done.change.summary)}." if done.change else "No note changed."]
        if done.change and done.change.id:
            report.append(f"The user can undo this with `llmwiki rollback {done.change.id}`.")
        if done.rejected:
            reasons = "; ".join(dict.fromkeys(done.rejected))
            report.append(f"Rejected {len(done.rejected)}: {reasons}. Correct them, or send [] to finish this batch.")
        return " ".join([*report, f"{done.pending:,} turns wait."])

    def memory_forget(self, target: str) -> str:
        """Delete a note by path or a turn by id, if the user asks."""
        change = removing.for_agent(self._vault, target, self._scope())
        undo = f"The user can undo this with `llmwiki rollback {change.id}`." if change.id else "History is off."
        return f"Done: {escaped(change.summary)}. {undo}"

    def memory_stats(self) -> str:
        """Count what is in memory."""
        return json.dumps(inspecting.stats(self._vault), ensure_ascii=False)


def _cited(hit: Hit) -> str:
    heading = shortened(hit.heading, _LINE_CHARS // 5) + (f" (turn {hit.turn_id})" if hit.turn_id else "")
    text = within(hit.text, _PASSAGE_BYTES)
    cut = text if text == hit.text else f"{text.rstrip()}\n[memory_read has the rest]"
    lines = citations.source_line(hit.path, hit.date, hit.other_project), citations.heading_line(heading.strip())
    return "".join(lines) + citations.passage_lines(cut)
