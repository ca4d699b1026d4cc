"""Keep a turn, or a whole conversation, out of memory."""

from llmwiki.errors import InputError
from llmwiki.services import forgetting
from llmwiki.services.opening import OpenVault
from llmwiki.text.requests import Extent


def keep_out(vault: OpenVault, project: str | None, extent: Extent, words: str = "") -> bool:
    """For a tool call, which does not say whose it is. False if no hook is following a turn here."""
    everywhere = vault.state.open_conversations()
    here = [one for one in everywhere if one.project == project] or ([] if project else everywhere)
    waiting = {one.session: " ".join(one.turns.open[-1].exchange.user.lower().split()) for one in here}
    quoted = " ".join(words.lower().split())
    sessions = [session for session, text in waiting.items() if quoted in text] or list(waiting)
    if len(sessions) > 1:
        raise InputError("Several conversations are open here. Pass `words`, copied from the user's last message.")
    for session in sessions:
        with vault.state.conversation(session) as conversation:
            conversation.turns.drop()
            conversation.turn_off_record = True
        vault.state.erase()
        if session and extent == "conversation":
            close_conversation(vault, session)
    return bool(sessions)


def close_conversation(vault: OpenVault, session: str) -> None:
    """Its earlier turns go, with no copy in the history, and its later ones are refused."""
    with vault.state.conversation(session) as conversation:
        conversation.off_record = True
        conversation.turns.open = [turn.dropped() for turn in conversation.turns.open]
    forgetting.conversation(vault, session)
