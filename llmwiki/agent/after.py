"""After the model has answered: capture the turn, and bring the index up to date for the next prompt."""

import os
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from llmwiki import limits
from llmwiki.agent.conversation import Conversations
from llmwiki.capture.exchange import cleaned
from llmwiki.errors import BusyError, LlmwikiError, warn
from llmwiki.index import scratch
from llmwiki.index.vectors import backlog
from llmwiki.model import Exchange, Turn
from llmwiki.wiring import Parts

UNSAVED = "unsaved"


def answer(parts: Parts, exchange: Exchange, turn: str | None, logged: Exchange | None = None) -> Turn | None:
    """What the exchange lacks comes from the conversation, or else from `logged`, a transcript's last turn."""
    settings = parts.settings
    if not settings["enabled"] or not settings["capture.auto"]:
        return None
    conversations = Conversations(settings.vault_cache)
    prompts = conversations.load(exchange.session).prompts
    paired = [prompt for prompt in prompts if not turn or prompt["turn"] in (turn, None)][-1:]
    if paired and not exchange.user:
        exchange = exchange._replace(
            user=paired[0]["text"], when=exchange.when or datetime.fromisoformat(paired[0]["when"])
        )
    # A transcript lags, so its last turn may be the one before.
    if logged and (not paired or parts.writer.scrub(logged.user).split() == exchange.user.split()):
        exchange = exchange._replace(
            user=exchange.user or logged.user,
            assistant=exchange.assistant or logged.assistant,
            tools=exchange.tools or logged.tools,
        )
    if not exchange.assistant:
        return None
    stored = _capture_surely(parts, exchange._replace(tools=list(exchange.tools)))
    conversation = conversations.load(exchange.session)  # The next prompt may have come in the meantime.
    for prompt in conversation.prompts:
        prompt["answered"] = prompt.get("answered") or prompt in paired
    conversation.sources += [stored.id] if stored else []
    conversations.save(exchange.session, conversation)
    try:
        parts.index.read(lambda: None, hurried=True)
        backlog.embed_next(parts.index, limits.HOOK_EMBEDDINGS)
    except BusyError as error:
        warn(str(error))
    return stored


def _capture_surely(parts: Parts, exchange: Exchange) -> Turn | None:
    """The turn waits in the cache until it is in the vault, so that a full disk or a deadline only delays it."""
    folder = parts.settings.vault_cache / UNSAVED
    earlier = sorted(folder.glob("*.json"))
    turn, tools = cleaned(exchange, parts.writer.scrub)
    waiting = Exchange(turn.user, turn.assistant, turn.session, None, turn.project, turn.host)._asdict()
    copy = folder / f"{turn.id}-{os.getpid()}.json"
    with suppress(OSError):
        scratch.save(copy, waiting | {"when": turn.when.isoformat(), "tools": [call._asdict() for call in tools]})
    for path in earlier:
        _retry(parts, path)
    stored = parts.recorder.capture(exchange)
    with suppress(OSError):
        copy.unlink()
    return stored


def _retry(parts: Parts, path: Path) -> None:
    try:
        if waiting := scratch.load(path):
            parts.recorder.capture(Exchange(**waiting)._replace(when=datetime.fromisoformat(waiting["when"])))
    except LlmwikiError as error:  # It keeps waiting, and must not hold up the turns after it.
        warn(f"An earlier turn still cannot be captured. {error}")
    else:
        path.unlink(missing_ok=True)
