"""Before the model runs: the briefing for a new conversation, and the recall for a prompt."""

from dataclasses import replace
from datetime import datetime

from llmwiki import limits
from llmwiki.agent import briefing
from llmwiki.agent.conversation import KEPT_INJECTIONS, Conversation, Conversations
from llmwiki.context.assembler import Packing, fingerprint
from llmwiki.errors import BusyError, warn
from llmwiki.model import Context
from llmwiki.retrieval.retriever import Request
from llmwiki.text.languages import topic_words
from llmwiki.text.scrub import Scrubber
from llmwiki.text.sentences import shortened
from llmwiki.text.tokens import estimate
from llmwiki.wiring import Parts

_FOLLOW_UP_WORDS = 3
_WAITING_PROMPTS = 4
_SHOWN_PROMPT_CHARS = 120


def start(parts: Parts, session: str | None, resumed: bool, most_bytes: int | None) -> str:
    settings = parts.settings
    if not settings["enabled"]:
        return ""
    conversations = Conversations(settings.vault_cache)
    conversations.drop_old()
    earlier = conversations.load(session)
    conversation = earlier if resumed else earlier.emptied()
    text = ""
    if settings["inject.auto"] and settings["inject.mode"] == "context" and not conversation.briefed:
        text, whole = briefing.briefing(briefing.summary(settings), most_bytes)
        conversation.briefed = True
        conversation.sources += [briefing.SUMMARY] * whole
    conversations.save(session, conversation)
    return text


def forget_injections(parts: Parts, session: str | None) -> None:
    """The host is about to compact the conversation, after which the model no longer has what it was given."""
    conversations = Conversations(parts.settings.vault_cache)
    conversations.save(session, conversations.load(session).emptied())


def prompt(
    parts: Parts, request: Request, packing: Packing, session: str | None, turn: str | None, now: datetime
) -> Context:
    settings = parts.settings
    if not settings["enabled"]:
        return Context()
    conversations = Conversations(settings.vault_cache)
    conversation = conversations.load(session)
    text = Scrubber(settings["privacy.patterns"])(request.text)
    follows_up = len(topic_words(text[: limits.PROMPT_CHARS])) <= _FOLLOW_UP_WORDS
    request = request._replace(
        earlier=conversation.subject if follows_up else "", known=frozenset(conversation.sources)
    )
    if not follows_up or not conversation.subject:
        conversation.subject = text[: limits.PROMPT_CHARS // 10]
    if settings["capture.auto"]:
        waiting = [earlier for earlier in conversation.prompts if earlier["turn"] and not earlier.get("answered")]
        conversation.prompts = [*waiting, {"text": text, "when": now.isoformat(), "turn": turn}][-_WAITING_PROMPTS:]
    conversations.save(session, conversation)  # Now, so that the turn is captured even if the recall fails.
    if not settings["inject.auto"]:
        return Context()
    try:
        context = _injection(parts, request, packing._replace(seen=frozenset(conversation.passages)), conversation)
    except BusyError as error:
        warn(str(error))
        return Context()
    if context.text:
        # The turn before may have been captured in the meantime.
        conversation = replace(conversations.load(session), pointed=conversation.pointed)
        conversation.passages += [fingerprint(hit.text) for hit in context.hits]
        asked = shortened(text.strip().partition("\n")[0], _SHOWN_PROMPT_CHARS) if settings["capture.auto"] else ""
        sources = list(dict.fromkeys(hit.path for hit in context.hits))
        record = {"time": now.isoformat(), "session": session, "tokens": context.tokens, "prompt": asked}
        conversation.injections = [*conversation.injections, record | {"sources": sources}][-KEPT_INJECTIONS:]
        conversations.save(session, conversation)
    return context


def _injection(parts: Parts, request: Request, packing: Packing, conversation: Conversation) -> Context:
    if parts.settings["inject.mode"] == "context":
        return parts.recall(request, packing, hurried=True)
    line = "" if conversation.pointed else parts.index.read(lambda: briefing.pointer(parts.index), hurried=True)
    conversation.pointed |= bool(line)
    return Context(line, estimate(line))
