"""Where the state is, and what a tool hook asks of it before it loads anything more."""

from hashlib import sha256
from pathlib import Path

from llmwiki.config.settings import Settings
from llmwiki.state.database import glance

VERSION = 1


def state_file(settings: Settings) -> Path:
    """The version is in the name, so that no other release empties this file."""
    return settings.vault_state / f"state-{VERSION}.db"


def session_key(session: str) -> str:
    return sha256(str(session).encode(errors="replace")).hexdigest()[:24]


def looked_up(settings: Settings, session: str) -> list[int]:
    sql = "SELECT value FROM conversations, json_each(content, '$.looked_up') WHERE session = ?"
    return glance(state_file(settings), sql, session_key(session))


def is_tracing(settings: Settings, session: str) -> bool:
    """Whether the turn that is under way holds a tool call."""
    sql = "SELECT json_array_length(content, '$.turns[0][#-1][0].tools') FROM conversations WHERE session = ?"
    return any(glance(state_file(settings), sql, session_key(session)))
