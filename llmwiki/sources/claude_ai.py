"""A conversation in Claude.ai's export: a list of messages."""

from llmwiki.sources.dialogue import Dialogue, Record, as_text, blocks, moment, text_of
from llmwiki.text.wrappers import IMAGE


class ClaudeAi(Dialogue):
    host = "claude-ai"

    def messages(self, conversation: Record) -> list[Record]:
        self.session = as_text(conversation.get("uuid") or "") or None
        self.when = moment(conversation.get("created_at"))
        return list(conversation["chat_messages"])

    def read(self, message: Record) -> None:
        if message["sender"] not in ("human", "assistant"):
            raise ValueError("unknown sender")
        self.when = moment(message.get("created_at")) or self.when
        content = message.get("content") or message.get("text")
        # Beside blocks, `text` also has the model's reasoning, and a placeholder for each tool.
        text = text_of(content) or text_of(message.get("text"))
        if message["sender"] == "human":
            attached = (file.get("extracted_content") for file in message.get("attachments") or ())
            self.ask("\n\n".join(filter(None, [text, *attached])) or (IMAGE if message.get("files") else ""))
            return
        results = blocks(content, "tool_result")
        for number, block in enumerate(blocks(content, "tool_use")):  # They have no ids in older exports.
            self.call(identity := f"{message.get('uuid')} {number}", block["name"], block.get("input"))
            result = results[number] if number < len(results) else {}
            self.result(identity, result.get("content"), result.get("is_error") is True)
        self.say(text)
