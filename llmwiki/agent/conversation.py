"""What one conversation has been told, and the prompts that still wait for their answers."""

import time
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from hashlib import sha256
from heapq import nlargest
from pathlib import Path
from typing import Any

from llmwiki.errors import warn
from llmwiki.index import scratch

FOLDER = "conversations"
KEPT_INJECTIONS = 20
_KEPT_DAYS = 30


@dataclass
class Conversation:
    prompts: list[dict[str, Any]] = field(default_factory=list)  # The last few, scrubbed: `text`, `when` and `turn`.
    subject: str = ""  # The last prompt that could stand alone.
    passages: list[int] = field(default_factory=list)  # Fingerprints of what was injected.
    sources: list[str] = field(default_factory=list)  # Its own turns' ids, and notes that it was given whole.
    injections: list[dict[str, Any]] = field(default_factory=list)  # The last few, for people to look at.
    briefed: bool = False
    pointed: bool = False

    def emptied(self) -> "Conversation":
        """The same conversation once the model has lost what it was given."""
        return Conversation(self.prompts, self.subject, injections=self.injections)


class Conversations:
    """A conversation without an id is remembered for no longer than one call."""

    def __init__(self, vault_cache: Path) -> None:
        self._folder = vault_cache / FOLDER

    def load(self, session: str | None) -> Conversation:
        return Conversation(**scratch.load(self._path(session))) if session else Conversation()

    def save(self, session: str | None, conversation: Conversation) -> None:
        if session:
            self._store(self._path(session), asdict(conversation))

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
            self._store(path, state | {"prompts": waiting, "subject": "", "injections": []})

    def recent_injections(self) -> list[dict[str, Any]]:
        """The latest first. Each has `time`, `session`, `tokens`, the start of its `prompt`, and `sources`."""
        changed = {}
        for path in self._folder.glob("*.json"):
            with suppress(OSError):
                changed[path] = path.stat().st_mtime
        latest = nlargest(KEPT_INJECTIONS, changed, key=changed.__getitem__)
        found = [injection for path in latest for injection in scratch.load(path).get("injections", ())]
        return nlargest(KEPT_INJECTIONS, found, key=lambda injection: injection["time"])

    def _store(self, path: Path, state: dict[str, Any]) -> None:
        try:
            scratch.save(path, state)
        except OSError as error:
            warn(f"Cannot write to {self._folder} ({error.strerror}). Set LLMWIKI_CACHE_DIR to a writable folder.")

    def _path(self, session: str) -> Path:
        return self._folder / f"{sha256(str(session).encode(errors='replace')).hexdigest()[:24]}.json"
