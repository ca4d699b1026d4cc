"""After the model has answered: capture the turn, and bring the index up to date for the next prompt."""

import time
from datetime import datetime

from llmwiki import limits
from llmwiki.capture.exchange import checked, kept_out
from llmwiki.errors import BusyError, LlmwikiError, warn
from llmwiki.events import Answer
from llmwiki.index.vectors import backlog
from llmwiki.model import Exchange, Turn
from llmwiki.services import capture, scopes
from llmwiki.services.opening import OpenVault, unless_off

_TRANSCRIPT_LAG_SECONDS = 1.5


@unless_off(lambda: None)
def answer(vault: OpenVault, event: Answer) -> Turn | None:
    """What the event lacks comes from the conversation, or else from the transcript's last turn."""
    project = vault.projects.identify(event.project)
    if not vault.settings["capture.auto"] or scopes.is_off(vault, project):
        return None
    exchange = Exchange(event.prompt, event.text or "", event.session, None, event.project, event.host, event.tools)
    with vault.state.conversation(event.session) as conversation:
        paired = [one for one in conversation.prompts if not event.turn or one.turn in (event.turn, None)][-1:]
    if paired and not exchange.user:
        exchange = exchange._replace(user=paired[0].text, when=datetime.fromisoformat(paired[0].when))
    # A transcript lags, so its last turn may be the one before.
    logged = _logged_turn(event)
    if logged and (not paired or vault.writer.scrub(logged.user).split() == exchange.user.split()):
        exchange = exchange._replace(
            user=exchange.user or logged.user,
            assistant=exchange.assistant or logged.assistant,
            tools=exchange.tools or logged.tools,
        )
    if not exchange.assistant:
        return None
    exchange, stored = checked(exchange), None
    if event.session and (conversation.off_record or kept_out(exchange) == "conversation"):
        from llmwiki.services import off_record

        off_record.close_conversation(vault, event.session)
    is_off_record = any(one.off_record for one in paired)
    if not is_off_record and (clean := capture.storable(vault, exchange, True, conversation.project)):
        stored = _capture_surely(vault, clean)
    with vault.state.conversation(event.session) as conversation:
        conversation.prompts = [one._replace(answered=one.answered or one in paired) for one in conversation.prompts]
        conversation.sources += [stored.id] if stored else []
    try:
        vault.index.refresh(patient=False)
        backlog.embed_next(vault.index, limits.HOOK_EMBEDDINGS)
    except BusyError as error:
        warn(str(error))
    return stored


def _logged_turn(event: Answer) -> Exchange | None:
    """If the event has no answer, the transcript gets a moment to catch up."""
    if not event.transcript:
        return None
    from llmwiki.sources import last_exchange

    until = time.monotonic() + (_TRANSCRIPT_LAG_SECONDS if event.text is None else 0)
    while not ((logged := last_exchange(event.transcript)) and logged.assistant) and time.monotonic() < until:
        time.sleep(0.1)
    return logged


def _capture_surely(vault: OpenVault, clean: Exchange) -> Turn | None:
    """The turn waits in the state until it is in the vault, so that a full disk or a deadline only delays it."""
    earlier = vault.state.waiting()
    number = vault.state.add_waiting(clean._replace(when=clean.when or datetime.now().astimezone()))
    for old_number, waiting in earlier.items():
        try:
            vault.recorder.store_once(waiting)
            vault.state.drop_waiting(old_number)
        except LlmwikiError as error:  # It keeps waiting, and must not hold up the turns after it.
            warn(f"An earlier turn still cannot be captured. {error}")
    stored = vault.recorder.store_once(clean)
    vault.state.drop_waiting(number)
    return stored
