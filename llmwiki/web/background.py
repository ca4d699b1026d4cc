"""What the server does between requests: follow the vault, keep storylines current, and embed the backlog."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from llmwiki import limits
from llmwiki.agent.conversation import Conversations
from llmwiki.config.editing import set_in_file
from llmwiki.config.settings import VAULT_FILE, user_file, variable
from llmwiki.errors import BusyError, LlmwikiError, SettingsError, warn
from llmwiki.hosts import rendezvous
from llmwiki.index.vectors import backlog
from llmwiki.storylines.views import view
from llmwiki.wiki import Wiki
from llmwiki.wiring import Parts

_TICK_SECONDS = 0.5
_EMBEDDING_STEP = 4096
_FEW_NOTES = 16  # They are indexed in less time than a hook takes to do without us.
_WAITING_SHARE = 0.75


class BackgroundWork:
    def __init__(self, vault: str | None) -> None:
        self._tasks: dict[int, dict[str, Any]] = {}  # By thread.
        self._failures: dict[str, str] = {}  # By chore.
        self.wiki = Wiki(vault, progress=self._progress)
        self._stopping = threading.Event()
        self._watched: Parts | None = None
        self._watching = ExitStack()
        self._revision = 0
        self._indexed: object = None
        self._judged: object = None
        self._embedded: object = None
        self._warmed: Parts | None = None

    @contextmanager
    def running(self, host: str, port: int, token: str) -> Iterator[None]:
        def announce() -> None:
            if self._watched:
                rendezvous.announce(self._watched.settings, host, port, token)

        chores = self._index, self._judge, self._embed, announce
        threads = [threading.Thread(target=self._repeat, args=(chore,), daemon=True) for chore in chores]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            self._stopping.set()
            for thread in threads:  # Long work stops at its next report of progress.
                thread.join(5)
            self._watching.close()

    def state(self) -> dict[str, Any]:
        told = self._watched.storylines.warnings if self._watched else []
        warnings = list(dict.fromkeys([*self._failures.copy().values(), *told]))
        return {"revision": self._revision, "task": next(iter(self._tasks.copy().values()), None), "warnings": warnings}

    def map_view(self) -> dict[str, Any]:
        return view(self.wiki._parts().storylines.stored())

    def injections(self) -> list[dict[str, Any]]:
        return Conversations(self.wiki._parts().settings.vault_cache).recent_injections()

    def switch(self, on: bool) -> None:
        """Change `enabled` in the file that decides it, so that hooks and other commands follow."""
        settings = self.wiki._parts().settings
        source, own_file = settings.sources["enabled"], settings.vault / VAULT_FILE
        if source == variable("enabled"):
            raise SettingsError(f"{source} is set, and overrules the switch. Unset it, and start the server again.")
        try:
            set_in_file(own_file if source == str(own_file) else user_file(), "enabled", on)
        except OSError as error:
            raise SettingsError(f"Cannot write to {error.filename}: {error.strerror}. Make it writable.") from None

    def before_turn(
        self,
        outlook: str,
        prompt: str,
        session: str | None,
        turn: str | None,
        project: str | None,
        max_tokens: int | None,
        max_bytes: int | None,
    ) -> dict[str, str | None]:
        """No text tells the hook to do the work itself."""
        started, parts = time.monotonic(), self.wiki._parts()
        tasks = self._tasks.copy().values()
        is_building = any(task["name"] == "Indexing" and task["total"] > _FEW_NOTES for task in tasks)
        if is_building or outlook != rendezvous.outlook(parts.settings):
            return {"text": None}
        with suppress(BusyError):
            parts.index.read(lambda: None, hurried=True)
        # Once the hook has given up, our recall would count as given to a model that never saw it.
        if time.monotonic() - started > limits.SERVED_HOOK_SECONDS * _WAITING_SHARE:
            return {"text": None}
        context = self.wiki.before_turn(
            prompt, session, turn=turn, project=project, max_tokens=max_tokens, max_bytes=max_bytes
        )
        return {"text": context.text}

    def _repeat(self, chore: Callable[[], None]) -> None:
        while not self._stopping.is_set():
            try:
                chore()
                self._failures.pop(chore.__name__, None)
            except BusyError:
                pass  # The next round tries again.
            except (LlmwikiError, OSError) as error:
                if self._failures.get(chore.__name__) != str(error):
                    warn(str(error))
                self._failures[chore.__name__] = str(error)
            self._tasks.pop(threading.get_ident(), None)
            self._stopping.wait(_TICK_SECONDS)

    def _progress(self, name: str, done: int, total: int) -> None:
        if self._stopping.is_set():
            raise BusyError("The server is stopping.")
        if done < total:
            self._tasks[threading.get_ident()] = {"name": name, "done": done, "total": total}
        else:
            self._tasks.pop(threading.get_ident(), None)

    def _index(self) -> None:
        parts = self.wiki._parts()
        if parts is not self._watched:  # The settings have changed.
            self._watching.close()
            self._watching.enter_context(parts.index.watching())
            self._watching.callback(rendezvous.withdraw, parts.settings)
            self._watched = parts
        indexed = parts, parts.index.read(lambda: parts.index.generation)
        self._revision += indexed != self._indexed
        self._indexed = indexed

    def _judge(self) -> None:
        """It does not wait for the first index, which on a large vault takes far longer."""
        indexed = self._indexed or "not yet"
        if indexed != self._judged:
            self.wiki._parts().storylines.update(self._progress)
            self._judged = indexed
            self._revision += 1

    def _embed(self) -> None:
        parts, indexed = self._watched, self._indexed
        if not parts or indexed == self._embedded or not parts.settings["enabled"]:
            return
        if parts is not self._warmed:  # Fetch or repair the model once, and load all that a first recall would.
            self.wiki.recall("what was decided last week about the notes?")
            backlog.embed_missing(parts.index, self._progress)
            self._warmed = parts
        elif backlog.embed_next(parts.index, _EMBEDDING_STEP, self._progress, wait=True) == _EMBEDDING_STEP:
            return
        self._embedded = indexed
