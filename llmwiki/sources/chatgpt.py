"""A conversation in ChatGPT's export: a tree of messages, of which one branch was on the screen."""

from typing import Any

from llmwiki.sources.dialogue import Dialogue, Record, as_text, moment
from llmwiki.text.wrappers import IMAGE


class ChatGpt(Dialogue):
    host = "chatgpt"

    def messages(self, conversation: Record) -> list[Record]:
        self.session = as_text(conversation.get("conversation_id") or conversation.get("id") or "") or None
        self.when = moment(conversation.get("create_time"))
        nodes = conversation["mapping"]
        branch: dict[str, Record] = {}
        place: Any = conversation.get("current_node")
        place = place if place in nodes else next(reversed(nodes), None)
        while place in nodes and place not in branch:
            branch[place] = nodes[place].get("message")
            place = nodes[place].get("parent")
        return [message for message in reversed(branch.values()) if message]

    def read(self, message: Record) -> None:
        if (message.get("metadata") or {}).get("is_visually_hidden_from_conversation"):
            return
        self.when = moment(message.get("create_time")) or self.when
        role, content, recipient = message["author"]["role"], message["content"], message.get("recipient") or "all"
        text, spoken = _text(content), content.get("content_type", "text") in ("text", "multimodal_text")
        if role == "tool":
            self.result(self._last_call(), text)
        elif role == "assistant" and recipient != "all":
            self.call(f"call {len(self.open.calls) + 1 if self.open else 0}", recipient, text)
        elif role == "assistant" and spoken:
            self.say(text)
        elif role == "user" and spoken:
            has_image = any(isinstance(part, dict) and "asset_pointer" in part for part in content.get("parts") or ())
            self.ask(text or (IMAGE if has_image else ""))

    def _last_call(self) -> str:
        return f"call {len(self.open.calls) if self.open else 0}"


def _text(content: Record) -> str:
    """A part is text, or an object: an image, or the transcription of speech."""
    parts = content.get("parts") or [content.get("text") or content.get("result")]
    return "\n".join(filter(None, (part.get("text") if isinstance(part, dict) else part for part in parts)))
