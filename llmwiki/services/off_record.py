"""Keep a turn, or a whole conversation, out of memory."""

from llmwiki.errors import InputError
from llmwiki.services import forgetting
from llmwiki.services.opening import OpenVault
from llmwiki.text.cues import Extent

_OPEN_SECONDS = 6 * 3600


def keep_out(vault: OpenVault, project: str | None, extent: Extent, words: str = "") -> bool:
    """For a tool call, which does not say whose it is. False if no hook is following a turn here."""
    waiting = {
        one.session: " ".join(" ".join(prompt.text for prompt in one.prompts if not prompt.answered).lower().split())
        for one in vault.state.recent_conversations(_OPEN_SECONDS)
        if one.project == project and any(not prompt.answered for prompt in one.prompts)
    }
    quoted = " ".join(words.lower().split())
    sessions = [session for session, text in waiting.items() if quoted in text] or list(waiting)
    if len(sessions) > 1:
        raise InputError("Several conversations are open here. Pass `words`, copied from the user's last message.")
    for session in sessions:
        with vault.state.conversation(session) as conversation:
            conversation.prompts = [one._replace(text="", off_record=True) for one in conversation.prompts]
            conversation.subject = ""
        vault.state.drop_prompts()
        if session and extent == "conversation":
            close_conversation(vault, session)
    return bool(sessions)


def close_conversation(vault: OpenVault, session: str) -> None:
    """Its earlier turns go, with no copy in the history, and its later ones are refused."""
    with vault.state.conversation(session) as conversation:
        conversation.off_record = True
    forgetting.conversation(vault, session, recoverable=False)
