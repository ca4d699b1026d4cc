"""Claude Code's transcripts: `~/.claude/projects/<project>/<session>.jsonl`."""

import re

from llmwiki.model import Exchange
from llmwiki.sources.dialogue import LogReader, Record, as_text, blocks, moment, optional_text, prompt_of, text_of
from llmwiki.text.wrappers import typed_text

_BOOKKEEPING = {
    *("system", "summary", "progress", "attachment", "file-history-snapshot", "queue-operation", "last-prompt"),
    *("custom-title", "ai-title", "tag", "agent-name", "agent-color", "agent-setting", "pr-link", "permission-mode"),
    *("mode", "worktree-state", "content-replacement", "attribution-snapshot"),
    *("bridge-session", "frame-link", "relocated", "atis-latch", "continued-in"),
}


class ClaudeCode(LogReader):
    host = "claude-code"

    def __init__(self) -> None:
        super().__init__()
        self._seen: set[int] = set()
        self._speaking: str | None = None
        self._records: set[str] = set()
        self._line: list[tuple[str | None, Exchange]] = []  # The prompts that still stand, each with its parent record.
        self._follows_unread = self._is_linked = self._model_was_asked = False

    @staticmethod
    def recognises(record: Record) -> bool:
        if record["type"] in ("user", "assistant"):
            return isinstance(record.get("message"), dict)
        return record["type"] in _BOOKKEEPING and bool(record.keys() & {"sessionId", "leafUuid", "messageId"})

    def read(self, record: Record) -> bool:
        self._records.add(str(record.get("uuid")))
        self._is_linked |= bool(record.get("parentUuid"))
        if record.get("isSidechain") or self._is_replayed(record):
            return True
        if record["type"] == "attachment" and (queued := record.get("attachment", {})).get("type") == "queued_command":
            if queued.get("commandMode", "prompt") == "prompt" and _is_human(queued):
                self.ask(prompt_of(queued["prompt"]), steers=True)
        elif "<local-command-std" in str(record.get("content")):
            self._drop_local_command()
        if record["type"] not in ("user", "assistant"):
            return record["type"] in _BOOKKEEPING
        self.session = as_text(record.get("sessionId") or "") or self.session
        self.folder = as_text(record.get("cwd") or "") or self.folder
        self.branch = optional_text(record.get("gitBranch"))
        self.when = moment(record.get("timestamp")) or self.when
        self._model_was_asked |= record["type"] == "assistant"
        if record["type"] == "user":
            self._user(record, record["message"]["content"])
        elif not record.get("isApiErrorMessage") and record["message"].get("model") != "<synthetic>":
            self._assistant(record["message"])
        return True

    def _is_replayed(self, record: Record) -> bool:
        """Resuming can write earlier records again."""
        if not record.get("uuid"):
            return False
        known = len(self._seen)
        self._seen.add(hash((record["uuid"], record["type"], record.get("timestamp"))))
        return len(self._seen) == known

    def _user(self, record: Record, content: object) -> None:
        self._speaking = None
        if results := blocks(content, "tool_result"):
            for block in results:
                self.result(block.get("tool_use_id"), block.get("content"), block.get("is_error") is True)
        elif record.get("isMeta") or record.get("isCompactSummary") or not _is_human(record):
            self.interject()
        elif (text := prompt_of(content)).startswith("[Request interrupted by user"):
            self.end()
        elif text.startswith("<local-command-std"):
            self._drop_local_command()
        else:
            self._prompted(text, record)

    def may_rewind_further(self) -> bool:
        return self._follows_unread

    def _prompted(self, text: str, record: Record) -> None:
        """A prompt with the parent of an earlier one takes that one's place, and that of all after it."""
        if is_typed := bool(typed_text(text).strip()):
            self._drop_local_command()
            self._model_was_asked = False
        if not is_typed or "parentUuid" not in record:
            return self.ask(text)
        parent, parents = record["parentUuid"], [parent for parent, _ in self._line]
        if parent in parents and (parent or self._is_linked):
            place = parents.index(parent)
            self.rewound, self._line = [prompt for _, prompt in self._line[place:]], self._line[:place]
        self._follows_unread = bool(parent) and parent not in self._records
        self.ask(text)
        if self.prompt:
            self._line.append((parent, self.prompt._replace(rewinds=())))
        return None

    def _drop_local_command(self) -> None:
        """One such as /model is for the host, and never reaches the model."""
        if self.prompt and re.match(r"/[\w:-]+(?:\s|$)", self.prompt.user) and not self._model_was_asked:
            self.discard()

    def _assistant(self, message: Record) -> None:
        if text := text_of(message["content"]):
            # The blocks of one message come as records of their own.
            if self.open and self.open.answer and self._speaking and self._speaking == message.get("id"):
                text = f"{self.open.answer}\n{text}"
            self._speaking = message.get("id")
            self.say(text, final=message.get("stop_reason") != "tool_use")
        for block in blocks(message["content"], "tool_use"):
            self.call(block.get("id"), block["name"], block.get("input"))


def _is_human(record: Record) -> bool:
    origin = record.get("origin")
    return not isinstance(origin, dict) or origin.get("kind", "human") == "human"
