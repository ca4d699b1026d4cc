"""What one conversation has been told, and the prompts that still wait for their answers."""

import time
from dataclasses import asdict, dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import Any

from llmwiki.errors import warn
from llmwiki.index import scratch

FOLDER = "conversations"
_KEPT_DAYS = 30


@dataclass
class Conversation:
    prompts: list[dict[str, Any]] = field(default_factory=list)  # The last few, scrubbed: `text`, `when` and `turn`.
    subject: str = ""  # The last prompt that could stand alone.
    passages: list[int] = field(default_factory=list)  # Fingerprints of what was injected.
    sources: list[str] = field(default_factory=list)  # Its own turns' ids, and notes that it was given whole.
    briefed: bool = False
    pointed: bool = False


class Conversations:
    """A conversation without an id is remembered for no longer than one call."""

    def __init__(self, vault_cache: Path) -> None:
        self._folder = vault_cache / FOLDER

    def load(self, session: str | None) -> Conversation:
        return Conversation(**scratch.load(self._path(session))) if session else Conversation()

    def save(self, session: str | None, conversation: Conversation) -> None:
        try:
            if session:
                scratch.save(self._path(session), asdict(conversation))
        except OSError as error:
            warn(f"Cannot write to {self._folder} ({error.strerror}). Set LLMWIKI_CACHE_DIR to a writable folder.")

    def drop_old(self) -> None:
        for path in self._folder.glob("*"):
            try:
                if time.time() - path.stat().st_mtime > _KEPT_DAYS * 86_400:
                    path.unlink()
            except OSError:  # Another conversation is doing the same.
                continue

    def drop_prompts(self) -> None:
        """Erase the prompts that have been answered, which may since have been forgotten."""
        for path in self._folder.glob("*.json"):
            state = scratch.load(path)
            waiting = [prompt for prompt in state.get("prompts", ()) if not prompt.get("answered")]
            scratch.save(path, state | {"prompts": waiting, "subject": ""})

    def _path(self, session: str) -> Path:
        return self._folder / f"{sha256(str(session).encode(errors='replace')).hexdigest()[:24]}.json"
