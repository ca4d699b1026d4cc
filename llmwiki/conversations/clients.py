"""Place a call of an agent's tool. It names no conversation, and its own may have moved to a more closed project."""

import os
import time
from collections.abc import Iterable
from pathlib import Path

from llmwiki import limits
from llmwiki.config.keys import CLOSED_MODES
from llmwiki.conversations import pairing
from llmwiki.conversations.conversation import Conversation
from llmwiki.conversations.situation import Situation, situate
from llmwiki.conversations.state import state_of
from llmwiki.errors import InputError
from llmwiki.model import Project
from llmwiki.opening import OpenVault
from llmwiki.sources.tail import read_tail
from llmwiki.text.prose import folded


def situate_call(vault: OpenVault, folder: Project, is_hooked: bool, quote: str) -> Situation:
    """Place a call from a client in `folder`. If it `is_hooked`, its turn is one of those under way."""
    own = situate(vault, None, folder, started_in=os.environ.get("CLAUDE_PROJECT_DIR"))
    if own.is_off or not state_of(vault).exists():
        return own
    here = [one for one in state_of(vault).open_conversations() if own.project in (one.home, one.project)]
    callers, is_quoted = under_way(here, quote)
    possible = [_moved(own, one) or own for one in callers]
    if not (is_quoted or (is_hooked and callers)):
        possible.append(own)
    if len({(one.project, one.is_off) for one in possible}) > 1:
        raise InputError(
            "A conversation that started here has moved to a project that is private or off, and this call could be "
            "its or another's. Quote the user's last message if the tool takes that, or try again in a later turn."
        )
    return possible[0]


def under_way(conversations: Iterable[Conversation], quote: str) -> tuple[list[Conversation], bool]:
    """List the conversations that a call may be from, and tell whether its quote of the user has picked them."""
    turns = [(one, row) for one in conversations if (row := pairing.awaited(one.turns))]
    wanted = folded(quote)
    if quoting := [one for one, row in turns if wanted and row.text and wanted in folded(row.text.user)]:
        return quoting, True
    # A turn stays open for good if its agent was killed.
    return [one for one, row in turns if time.time() - row.when.timestamp() < limits.IDLE_SECONDS], False


def _moved(own: Situation, conversation: Conversation) -> Situation | None:
    """Follow a conversation, if it has gone on to a closed project. Within a turn, only its transcript may show it."""
    folders = read_tail(Path(conversation.transcript), conversation.bookmark).folders if conversation.transcript else ()
    where = situate(own.vault, conversation.session, None).having_been_in(folders)
    if where.is_off:
        return where
    if where.project == own.project or own.vault.modes().of(where.project) not in CLOSED_MODES:
        return None
    where.note_move()
    return where
