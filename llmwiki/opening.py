"""Open a vault: its settings and its index. What only writing needs loads on first use."""

import os
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar

from llmwiki.config.settings import VAULT_FILE, Settings
from llmwiki.errors import LlmwikiError, MemoryOffError, warn
from llmwiki.files import load_json, make_folder
from llmwiki.index.scope import EVERYTHING
from llmwiki.index.store import Index
from llmwiki.model import Progress
from llmwiki.text.secrets.scrub import Scrubber
from llmwiki.vault.formats.project_modes import ProjectModes
from llmwiki.vault.layout import ERASED, ERASURES, JOURNAL, names_in

if TYPE_CHECKING:
    from llmwiki.vault.storage.writer import Writer

P = ParamSpec("P")
T = TypeVar("T")
Job = Callable[Concatenate["OpenVault", P], T]


class OpenVault:
    """One vault under one set of settings. It is what every feature's service takes first."""

    asks_worker = False  # Another process may hold the index and the model ready.
    is_resident = False  # This one does, and brings the index up to date after it has replied.

    def __init__(self, settings: Settings, progress: Progress | None) -> None:
        self.settings, self.root, self.progress = settings, settings.vault, progress
        self.index = Index(settings, progress)
        self.parts: dict[object, Any] = {}
        self.scrub = Scrubber(settings["privacy.patterns"])

    @property
    def is_on(self) -> bool:
        return bool(self.settings["enabled"])

    def require_on(self) -> None:
        if not self.is_on:
            where = " --in-vault" if self.settings.sources["enabled"] == str(self.root / VAULT_FILE) else ""
            raise MemoryOffError(f"Memory is off. `llmwiki config set enabled true{where}` turns it on.")

    def modes(self) -> ProjectModes:
        """Read the projects' modes. They can change at any time, so an event reads them once and passes them on."""
        return ProjectModes.load(self.settings)

    @cached_property
    def writer(self) -> "Writer":
        from llmwiki.vault.storage.writer import Writer

        return Writer(self.settings)

    def finish_write(self, wait: bool) -> None:
        """Finish what a killed writer began, or `wait` for a live one: half of a change is worse to read than all."""
        if (self.root / JOURNAL).is_file():
            try:
                self.writer.finish_interrupted(wait)
            except LlmwikiError as error:
                warn(f"An interrupted write could not be finished. {error}")

    @property
    def is_erasing(self) -> bool:
        """Whether an erasure is under way, was cut short, or has come with a sync."""
        return bool(names_in(self.root / ERASURES) or self.erased_elsewhere())

    @property
    def erased_here(self) -> Path:
        """The list of those marks in `ERASED` that this machine has acted on."""
        return self.settings.vault_state / "erased.json"

    def erased_elsewhere(self) -> set[str]:
        """List the marks of erasure that are new to this machine, and the erased turns of which something is back."""
        if not (marks := set(names_in(self.root / ERASED))):
            return marks
        from llmwiki.index.memos.view import Memos

        found = marks.difference(load_json(self.erased_here).get("marks", ()))
        with suppress(LlmwikiError):  # Whoever reads the vault next reports that.
            paths = () if self.index.is_being_built() else None  # The newest turns must not wait for all the others.
            found |= self.index.turns.read(EVERYTHING, lambda turns: Memos(turns).left_of(marks), paths)
        return found

    def hand_over_erasure(self) -> None:
        """Have another process finish an erasure, since a hook could miss its deadline each time."""
        if names_in(self.root / ERASURES):
            from llmwiki.index.background import build_detached

            make_folder(self.settings.vault_cache)
            build_detached(self.settings)

    def close(self) -> None:
        self.index.close()
        for part in self.parts.values():
            if hasattr(part, "close"):
                part.close()


def one_per_vault(make: Callable[[OpenVault], T]) -> Callable[[OpenVault], T]:
    """Make a feature's own object on first use, and keep it until the vault is closed."""

    @wraps(make)
    def part_of(vault: OpenVault) -> T:
        part: T = vault.parts[make] if make in vault.parts else vault.parts.setdefault(make, make(vault))
        return part

    return part_of


class VaultHandle:
    """Keeps a vault open, and opens it again when a settings file changes or the vault comes or goes."""

    def __init__(
        self,
        path: str | os.PathLike[str] | None = None,
        settings: Mapping[str, Any] | None = None,
        progress: Progress | None = None,
        lenient: bool = False,
    ) -> None:
        self._arguments = dict(settings or {})
        if path is not None:
            self._arguments["vault.path"] = os.path.abspath(os.path.expanduser(path))
        self._mutex = threading.Lock()
        self.latest = OpenVault(Settings(self._arguments, lenient=True), progress)
        self.current(lenient)

    def current(self, lenient: bool = False) -> OpenVault:
        """Return the vault. A `lenient` caller gets it even if it is away or misconfigured, so a turn can wait."""
        with self._mutex:
            if (previous := self.latest).settings.outdated():
                self.latest = OpenVault(Settings(self._arguments, lenient=True), previous.progress)
                previous.close()
        if not lenient:
            self.latest.settings.require_vault()
        self.latest.finish_write(wait=False)
        return self.latest

    def close(self) -> None:
        self.latest.close()


def unless_off(nothing: Callable[[], Any]) -> Callable[[Job[P, T]], Job[P, T]]:
    """Make a service return `nothing()` while the main switch is off."""

    def decorate(job: Job[P, T]) -> Job[P, T]:
        @wraps(job)
        def switched(vault: OpenVault, /, *arguments: P.args, **options: P.kwargs) -> T:
            result: T = job(vault, *arguments, **options) if vault.is_on else nothing()
            return result

        return switched

    return decorate
