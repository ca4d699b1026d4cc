"""The one way into the vault: scrubbed, locked, confined to it, durable on return, and recoverable."""

import errno
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from itertools import accumulate
from pathlib import Path

from llmwiki import limits
from llmwiki.config.settings import Settings
from llmwiki.errors import BusyError, ConflictError, VaultError
from llmwiki.files import close_to_others, is_open_to_others, make_folder
from llmwiki.locks import Lock, Rank
from llmwiki.model import Change, Edit
from llmwiki.text.secrets.scrub import Scrubber
from llmwiki.vault.formats import mode_notes
from llmwiki.vault.layout import STATE, Layout
from llmwiki.vault.storage.copies import VaultCopy
from llmwiki.vault.storage.synced import NOT_DOWNLOADED, is_only_in_cloud
from llmwiki.vault.storage.transaction import Addition, Transaction, read

_FORMAT = b"2"  # Releases that know only 1 would miss memos in forgetting, and the notes that close projects.
_VERSION = f"{STATE}/version"
_STATE_FILES = {f"{STATE}/.gitignore": b"/history/\n/lock\n/pending/\n", _VERSION: _FORMAT + b"\n"}
_FIXES = {
    **dict.fromkeys([errno.ENOSPC, errno.EDQUOT, errno.EFBIG], "Free some space"),
    **dict.fromkeys([errno.EACCES, errno.EPERM, errno.EROFS], "Make it writable, or close the program that holds it"),
}

_RAW = "\\\\?\\"  # Starts a path that Windows takes as it is.


class Writer:
    """Changes the vault's files, inside `locked`. Whoever composes new text passes it through `scrub`."""

    def __init__(self, settings: Settings) -> None:
        self.root = settings.vault
        self.settings = settings
        self.layout = Layout.of(settings)
        self.scrub = Scrubber(settings["privacy.patterns"])
        self.copy = VaultCopy(settings, self.write)
        self._lock = Lock(self.root / STATE / "lock", Rank.VAULT, f"writing to {self.root}")

    def target(self, path: str) -> Path:
        """Resolve a vault path, or refuse it. Hidden folders such as `.git` are off limits, but for our own."""
        # As text, because pathlib costs several times as much, and an import asks several times for each turn.
        inside, real = os.path.join(self.root, ""), _followed(str(self.root), path)
        if real.startswith(_RAW) and not inside.startswith(_RAW):  # Python leaves it on a file that has just gone.
            real = real.replace(f"{_RAW}UNC", "\\", 1).removeprefix(_RAW)
        if os.path.normcase(real[: len(inside)]) != os.path.normcase(inside) or len(real) == len(inside):
            raise VaultError(
                f"{path} leads out of the vault {self.root}, to {real}, so nothing was written. "
                "Replace the symlink with a real file or folder."
            )
        first, *_ = parts = real[len(inside) :].split(os.sep)
        if not (first == STATE and path.startswith(f"{STATE}/")) and any(part.startswith(".") for part in parts):
            raise VaultError(f"{path} leads to the hidden {real}, where llmwiki does not write. Use a visible folder.")
        return Path(real)

    def read(self, path: str) -> bytes | None:
        return read(self.target(path))

    @contextmanager
    def locked(self, wait: float = limits.WRITE_LOCK_SECONDS) -> Iterator[None]:
        """Exclude other writers, and finish what a killed one began. May be nested."""
        try:
            self.target(f"{STATE}/lock")
            self._require_mounted()
            with self._lock.held(wait):
                if self._lock.depth == 1:
                    self._prepare()
                yield
        except OSError as error:
            place = error.filename2 or error.filename or self.root
            fix = _FIXES.get(error.errno or 0, "Check that path")
            raise VaultError(f"Cannot write to {place}: {error.strerror}. {fix}, and try again.") from None

    def finish_interrupted(self, wait: bool) -> None:
        """Finish a killed writer's change. If the lock is taken, the write is not interrupted but under way."""
        with suppress(BusyError), self.locked(limits.WRITE_LOCK_SECONDS if wait else 0):
            pass

    def writers_excluded(self) -> AbstractContextManager[None]:
        """Keep writers out while the vault is copied. One that cannot be written, or never was, needs no lock."""
        return self.locked() if os.access(self.root / STATE, os.W_OK) else nullcontext()

    def write(self, changes: Sequence[Edit | Addition], modes: Mapping[str, int] | None = None) -> None:
        """Make all the changes or none, with no recovery point: for what only adds, or can be derived again."""
        with self.locked():
            for change in changes:
                path = self.target(change.path)
                if is_only_in_cloud(path):
                    raise VaultError(f"Nothing was written, because {change.path} is {NOT_DOWNLOADED}.")
                if isinstance(change, Edit) and (read(path) != change.before or path.is_dir()):
                    raise ConflictError(f"{change.path} has just changed, so nothing was written. Try again.")
                if path.exists() and not os.access(path, os.W_OK):  # Replacing it would get round its protection.
                    raise PermissionError(errno.EACCES, "the file is read-only", str(path))
            Transaction(self.target).run(changes, modes)

    def change(
        self,
        summary: str,
        edits: Sequence[Edit],
        undoes: str | None = None,
        recoverable: bool = True,
        modes: Mapping[str, int] | None = None,
    ) -> Change:
        """Make the edits as one entry of the history. `modes` are for deleted files that come back."""
        from llmwiki.vault.storage.history import History, describe

        with self.locked():
            change, records = describe(self.scrub(summary), edits, undoes), list[Edit]()
            if self.settings["history.enabled"] and recoverable and edits:
                change, records = History(self.target).record(change, edits)
            self.write([*records, *edits], modes)
        return change

    def _require_mounted(self) -> None:
        """Refuse a vault that we have written to and that is now empty, which is likely a drive's mount point."""
        is_lost = self._mark.exists() and not (self.root / STATE).exists()
        if is_lost and self.root.is_dir() and not os.listdir(self.root):
            raise VaultError(
                f"The vault {self.root} is empty now. Connect its drive, or start anew with `llmwiki init`."
            )

    @property
    def _mark(self) -> Path:
        return self.settings.vault_state / "written"

    def _prepare(self) -> None:
        if not self._mark.exists():  # Only now that the vault holds the lock's file, or another writer finds it empty.
            with suppress(OSError):
                make_folder(self._mark.parent)
                self._mark.touch(0o600)
        version = (self.read(_VERSION) or b"").strip()
        if version.isdigit() and int(version) > int(_FORMAT):
            raise VaultError(f"{self.root} was written by a newer llmwiki (format {int(version)}). Upgrade llmwiki.")
        transaction = Transaction(self.target)
        transaction.finish_interrupted()
        if version != _FORMAT:
            files = {_VERSION: _STATE_FILES[_VERSION]} if version else _STATE_FILES
            transaction.run([Edit(path, self.read(path), content) for path, content in files.items()])
        self.layout = Layout.of(self.settings)
        if self.layout.folder and not self.target(self.layout.mark).exists():
            transaction.run([Edit(self.layout.mark, None, b"")])
        self.copy.stop_git_splicing(self.layout)
        if edits := mode_notes.mirroring(self.settings, self.layout, self.copy.name):
            with suppress(VaultError, OSError):  # The settings still hold here, and a turn must not be lost over it.
                transaction.run(edits)
        if is_open_to_others(self.root / STATE):  # Made by release 0.1.0, or by a clone.
            close_to_others(self.root / STATE)


def _followed(root: str, path: str) -> str:
    """Follow the links in a vault path. Most have none, and on POSIX `realpath` is slow to go over the root again."""
    parts = path.split("/")
    if os.name == "posix" and {"", ".", ".."}.isdisjoint(parts):
        steps = list(accumulate(parts, os.path.join, initial=root))
        if not any(map(os.path.islink, steps)):
            return steps[-1]
    return os.path.realpath(os.path.join(root, path))
