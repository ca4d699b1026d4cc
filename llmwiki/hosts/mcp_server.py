"""The memory tools, as an MCP server. A tool's docstring is what the model reads in every request, so it is short."""

import json
from collections.abc import Callable
from contextlib import closing
from functools import wraps
from typing import Annotated, Any

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

from llmwiki import __version__, services
from llmwiki.errors import InputError, LlmwikiError
from llmwiki.model import Exchange, Hit
from llmwiki.services.opening import VaultHandle
from llmwiki.text import citations
from llmwiki.text.sentences import shortened, within

_READS = ToolAnnotations(read_only_hint=True, open_world_hint=False)
_ADDS = ToolAnnotations(read_only_hint=False, destructive_hint=False, open_world_hint=False)
_REMOVES = ToolAnnotations(read_only_hint=False, destructive_hint=True, open_world_hint=False)
_MOST_HITS = 20
_MOST_TOKENS = 8000
_PASSAGE_BYTES = 1200
_READ_BYTES = 16 * 2**10
_LINE_CHARS = 1000

Day = Annotated[str | None, Field(description='2026-03-02, "yesterday" or "last week"')]


def serve_stdio(vault: str | None) -> None:
    with closing(VaultHandle(vault)) as handle:
        build_server(handle).run()


def build_server(handle: VaultHandle) -> MCPServer:
    """Tools run on worker threads. Their one state is the batch handed over to curate."""
    server = MCPServer("llmwiki", version=__version__, log_level="WARNING")
    tools = _Tools(handle)

    def offer(annotations: ToolAnnotations, *functions: Callable[..., str]) -> None:
        for function in functions:  # Structured output would send each result twice.
            server.add_tool(_guarded(function, handle), annotations=annotations, structured_output=False)

    offer(
        _READS, tools.memory_search, tools.memory_recall, tools.memory_read, tools.memory_storylines, tools.memory_stats
    )
    offer(_ADDS, tools.memory_save, tools.memory_capture, tools.memory_curate)
    offer(_REMOVES, tools.memory_forget)
    return server


def _guarded(tool: Callable[..., str], handle: VaultHandle) -> Callable[..., str]:
    @wraps(tool)
    def call(**arguments: object) -> str:
        try:
            handle.current().require_on()
            return tool(**arguments)
        except LlmwikiError as error:  # The SDK hides the message of any error but its own.
            raise ToolError(citations.contained(shortened(str(error), _LINE_CHARS))) from error

    return call


class _Tools:
    def __init__(self, handle: VaultHandle) -> None:
        self._vault = handle.current
        self._handed_over: list[str] | None = None

    def memory_search(
        self,
        query: str,
        top_k: int | None = None,
        tag: str | None = None,
        path: str | None = None,
        kind: str | None = None,
        tool: str | None = None,
        project: str | None = None,
        since: Day = None,
        until: Day = None,
    ) -> str:
        """Search the user's notes and earlier conversations. Gives the best passage of each note, with its path."""
        filters = {"tag": tag, "path": path, "kind": kind, "tool": tool, "since": since, "until": until}
        hits = services.recall.search(self._vault(), query, top_k, project, False, **filters)
        if not hits:
            return "Nothing in memory matches. Other words or fewer filters may find something."
        block = citations.OPENING + "".join(map(_cited, hits[:_MOST_HITS])) + citations.CLOSING
        return f"{block}\nOnly the best {_MOST_HITS} notes are shown." if len(hits) > _MOST_HITS else block

    def memory_recall(self, query: str, token_budget: int | None = None) -> str:
        """Gather the passages from memory that bear on a question, from any number of notes, within a budget."""
        budget = self._vault().settings.choose("context.token_budget", "token_budget", token_budget)
        context = services.recall.recall(self._vault(), query, min(budget, _MOST_TOKENS))
        return context.text or "Nothing relevant was found within the budget. memory_search shows weaker matches too."

    def memory_read(
        self,
        path: str,
        section: Annotated[str | None, Field(description="A heading, a ^block or a turn id")] = None,
        start: Annotated[int, Field(ge=0, description="Where an earlier result stopped")] = 0,
    ) -> str:
        """Read a note, by path or title, or one section of it."""
        path, text = services.notes.read(self._vault(), path, section)
        if start and start >= len(text):
            raise InputError(f"start is past the end: the text has {len(text)} characters.")
        shown = within(text[start:], _READ_BYTES)
        source = shortened(f"{path}#{section}" if section else path, _LINE_CHARS)
        block = (
            f"{citations.OPENING}## {citations.contained(source)}\n{citations.contained(shown)}\n{citations.CLOSING}"
        )
        if (end := start + len(shown)) < len(text):
            return f"{block}\n{len(text) - end} characters remain. Pass start={end} for more, or name a section."
        return block

    def memory_storylines(self, topic: str | None = None) -> str:
        """Where a topic stands: its status, decisions and latest turns. Without one, the latest threads of work."""
        vault = self._vault()
        report = services.storylines.status(vault, (topic or "").strip())
        return "\n".join([report, *map(citations.contained, vault.storylines.warnings)])

    def memory_save(
        self,
        title: str,
        content: Annotated[str, Field(description="Markdown; may hold [[links]]")],
        section: Annotated[
            str, Field(description="concept, decision, preference, entity, comparison, project or query")
        ] = "concept",
        tags: list[str] | str | None = None,
        supersedes: Annotated[list[str] | str | None, Field(description="Paths of notes that this replaces")] = None,
    ) -> str:
        """Save a lasting fact, decision or preference as a new note."""
        properties = {"kind": section or "concept", "tags": tags or (), "source": "agent"}
        return f"Saved {services.capture.save(self._vault(), title, content, supersedes, **properties)}"

    def memory_capture(self, user_message: str, assistant_message: str, session_id: str | None = None) -> str:
        """Record one exchange in the daily chronicle. Not needed where a hook already captures each turn."""
        if turn := services.capture.capture(self._vault(), Exchange(user_message, assistant_message, session_id)):
            return f"Captured turn {turn.id} in {turn.path}"
        return "Not captured: the exchange holds nothing to remember, was forgotten, or the chronicle is off."

    def memory_curate(self, proposals: list[dict[str, Any]] | dict[str, Any] | None = None) -> str:
        """Turn recent conversations into notes. Call it bare for a batch and instructions, then with proposals."""
        if proposals is None:
            task, self._handed_over, waiting = services.curation.hand_over(self._vault())
            if not self._handed_over:
                return "There are no new turns to curate."
            return f"{citations.contained(task)}\nPass that as `proposals`. {waiting:,} more turns wait."
        done = services.curation.take_back(self._vault(), proposals, self._handed_over)
        report = [f"Done: {done.change.summary}." if done.change else "No note changed."]
        if done.change and done.change.id:
            report.append(f"The user can undo this with `llmwiki rollback {done.change.id}`.")
        if done.rejected:
            reasons = "; ".join(dict.fromkeys(done.rejected))
            report.append(f"Rejected {len(done.rejected)}: {reasons}. Correct them, or send [] to finish this batch.")
        return " ".join([*report, f"{done.pending:,} turns wait."])

    def memory_forget(self, target: Annotated[str, Field(description="A note's path or a turn id")]) -> str:
        """Delete a whole note or one turn, when the user asks for that."""
        change = services.forgetting.forget(self._vault(), target)
        undo = f"The user can undo this with `llmwiki rollback {change.id}`." if change.id else "History is off."
        return f"Done: {change.summary}. {undo}"

    def memory_stats(self) -> str:
        """Count what is in memory."""
        return json.dumps(services.notes.stats(self._vault()), ensure_ascii=False)


def _cited(hit: Hit) -> str:
    heading = shortened(hit.heading, _LINE_CHARS // 5) + (f" (turn {hit.turn_id})" if hit.turn_id else "")
    text = within(hit.text, _PASSAGE_BYTES)
    cut = text if text == hit.text else f"{text.rstrip()}\n[memory_read has the rest]"
    lines = citations.source_line(hit.path, hit.date), citations.heading_line(heading.strip())
    return "".join(lines) + citations.passage_lines(cut)
