"""Claude Code's transcripts: `~/.claude/projects/<project>/<session>.jsonl`."""

from llmwiki.sources.dialogue import LogReader, Record, as_text, blocks, moment, optional_text, text_of

_BOOKKEEPING = {
    *("system", "summary", "progress", "attachment", "file-history-snapshot", "queue-operation", "last-prompt"),
    *("custom-title", "ai-title", "tag", "agent-name", "agent-color", "agent-setting", "pr-link", "permission-mode"),
    *("mode", "worktree-state", "content-replacement", "attribution-snapshot"),
}


class ClaudeCode(LogReader):
    host = "claude-code"

    def __init__(self) -> None:
        super().__init__()
        self._seen: set[int] = set()
        self._speaking: str | None = None

    @staticmethod
    def recognises(record: Record) -> bool:
        if record["type"] in ("user", "assistant"):
            return isinstance(record.get("message"), dict)
        return record["type"] in _BOOKKEEPING and bool(record.keys() & {"sessionId", "leafUuid", "messageId"})

    def read(self, record: Record) -> bool:
        if record["type"] not in ("user", "assistant"):
            return record["type"] in _BOOKKEEPING
        if record.get("isSidechain") or self._is_replayed(record):
            return True
        self.session = as_text(record.get("sessionId") or "") or self.session
        self.folder = as_text(record.get("cwd") or "") or self.folder
        self.branch = optional_text(record.get("gitBranch"))
        self.when = moment(record.get("timestamp")) or self.when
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
        elif record.get("isMeta") or record.get("isCompactSummary"):
            self.interject()
        elif (text := text_of(content)).startswith("[Request interrupted by user"):
            self.end()
        else:
            self.ask(text)

    def _assistant(self, message: Record) -> None:
        if text := text_of(message["content"]):
            # The blocks of one message come as records of their own.
            if self.open and self.open.answer and self._speaking and self._speaking == message.get("id"):
                text = f"{self.open.answer}\n{text}"
            self._speaking = message.get("id")
            self.say(text, final=message.get("stop_reason") != "tool_use")
        for block in blocks(message["content"], "tool_use"):
            self.call(block.get("id"), block["name"], block.get("input"))
