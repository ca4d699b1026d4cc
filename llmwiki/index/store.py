"""The index of one vault: open it, keep it fresh, and rebuild it when it is damaged."""

import os
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from llmwiki import limits
from llmwiki.config.settings import Settings
from llmwiki.errors import BusyError, DamagedIndexError, warn
from llmwiki.index.catalogue import SCHEMA, VERSION, Catalogue
from llmwiki.index.engine import Engine
from llmwiki.index.vectors.store import VectorStore
from llmwiki.model import Progress
from llmwiki.text import tokens
from llmwiki.vault.obsidian import Obsidian
from llmwiki.vault.scan import Listing, UnreadableNoteError, checksum, file_size, read_note

if TYPE_CHECKING:
    from llmwiki.vault.watch import Watcher

T = TypeVar("T")

# Up to this many just-written notes are cheaper to read again on each call than to settle under the lock.
_FEW_UNSETTLED = 16


class Changes(NamedTuple):
    changed: int = 0
    removed: int = 0


class Index:
    """Safe to share between threads, and with other processes."""

    catalogue: Catalogue
    engine: Engine

    def __init__(self, settings: Settings, progress: Progress | None = None) -> None:
        self.root = settings.vault
        self.folder = settings.vault_cache / "index"
        self.in_memory = settings["index.engine"] == "memory" or not self.root.is_dir()
        self._settings, self._progress = settings, progress
        self._mutex = threading.RLock()
        self._opened: tuple[int, int] | None = None  # The catalogue's device and inode.
        self._engine_build: str | None = None
        self._loaded: object = None
        self._hurried = False
        self._watcher: Watcher | None = None
        self.vectors = VectorStore(settings)

    @property
    def generation(self) -> tuple[str, int]:
        """Changes whenever anything in the index does."""
        return self.catalogue.meta["build"], self.catalogue.meta["generation"]

    @property
    def counts_exactly(self) -> bool:
        return bool(self.catalogue.meta["exact"])

    def count_tokens(self, text: str) -> int:
        return self._counter()(text)

    def read(self, reader: Callable[[], T], hurried: bool = False) -> T:
        """Run `reader` on a fresh index. If that proves damaged, rebuild it and run the reader again.

        A `hurried` read downloads nothing and waits little. It leaves a long build to another process, and raises
        BusyError.
        """
        return self._repairing(lambda: (self._refresh(), self._in_snapshot(reader))[1], hurried)

    def peek(self, reader: Callable[[], T]) -> T:
        """Run `reader` on the index as it stands, for a caller that has just refreshed it."""
        return self._repairing(lambda: (self._open() or self._refresh(), self._in_snapshot(reader))[1])

    def sync(self, rebuild: bool = False) -> Changes:
        """Refresh, and move from estimated to exact token counts if the vocabulary can now be had."""

        def work() -> Changes:
            estimated = self._open() and not self.counts_exactly
            if rebuild or (estimated and self._can_count_exactly()):
                self._discard()
            changes = self._refresh()
            if not self.in_memory and len(list(self.folder.glob("terms*"))) > 1:
                with self._locked():
                    self._open()
                    self._sweep(kept=self._engine_build)
            return changes

        return self._repairing(work)

    def refresh_if_built(self) -> None:
        self._repairing(lambda: self._open() and self._refresh())

    def plain_notes(self) -> dict[str, str]:
        """Notes that had no line of curation's when they had these stamps. Nothing is built or updated for this."""

        def known() -> dict[str, str]:
            if not self._open():
                return {}
            rows = self.catalogue.db.execute("SELECT path, stamp FROM files WHERE plain")
            return {path: stamp for path, stamp in rows if path not in self.catalogue.meta["unsettled"]}

        return self._repairing(known)

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Meanwhile, a read asks the operating system what has changed instead of scanning the vault."""
        from llmwiki.vault.watch import Watcher

        try:
            # Not every system reports changes behind a symlink.
            if self.root.is_dir() and not self._settings["vault.follow_symlinks"]:
                self._watcher = Watcher(self.root)
        except (OSError, RuntimeError) as error:
            warn(f"Cannot watch {self.root} ({error}), so each request scans it.")
        try:
            yield
        finally:
            watcher, self._watcher = self._watcher, None
            with self._mutex:
                if watcher:
                    watcher.close()

    def close(self) -> None:
        with self._mutex:
            if self._opened:
                self.catalogue.db.close()
                vars(self).pop("engine", None)
            self._opened = self._loaded = self._engine_build = None

    def _repairing(self, work: Callable[[], T], hurried: bool = False) -> T:
        with self._mutex:
            self._hurried = hurried
            try:
                with _translated():
                    return work()
            except DamagedIndexError as error:
                warn(f"The index was damaged ({error}). Rebuilding it.")
            try:
                with _translated():
                    self._discard()
                    return work()
            except DamagedIndexError as error:
                self._fall_back_to_memory(error)
                return work()

    def _in_snapshot(self, reader: Callable[[], T]) -> T:
        self.catalogue.db.execute("BEGIN")
        try:
            self.catalogue.read_meta()
            if self._loaded != self.generation:
                self.engine.reload()
                self._loaded = self.generation
            return reader()
        finally:
            self.catalogue.db.rollback()

    def _refresh(self) -> Changes:
        obsidian = Obsidian(self.root)
        shape = self._shape(obsidian)
        compared = self.generation if self._open() and self.catalogue.meta["shape"] == shape else None
        listing = self._listing() if compared else None
        if listing and self._is_current(listing):
            return Changes()
        with self._locked():
            # Another process may have done the work, or some of it, while we waited.
            if not self._open() or self.catalogue.meta["shape"] != shape:
                self._create(obsidian)
            if not listing or self.generation != compared:  # Then it may have seen more than our listing has.
                listing = self._listing()
                if self._is_current(listing):
                    return Changes()
            return self._update(obsidian, listing)

    def _is_current(self, listing: Listing) -> bool:
        meta = self.catalogue.meta
        fresh = [path for path, known in meta["unsettled"].items() if known is not None]
        return (
            not meta["pending"]
            and meta["listing"] == listing.fingerprint()
            and len(fresh) <= _FEW_UNSETTLED
            and not self._silently_edited()
        )

    def _shape(self, obsidian: Obsidian) -> list[object]:
        return [self._settings["context.tokenizer"], obsidian.fingerprint()]

    def _listing(self) -> Listing:
        watcher = self._watcher
        return watcher.listing() if watcher else Listing(self.root, self._settings["vault.follow_symlinks"])

    def _silently_edited(self) -> set[str]:
        return {path for path, known in self.catalogue.meta["unsettled"].items() if self._checksum(path) != known}

    def _checksum(self, path: str) -> int | None:
        try:
            return checksum(read_note(self.root / path))
        except UnreadableNoteError:
            return None

    def _update(self, obsidian: Obsidian, listing: Listing) -> Changes:
        from llmwiki.index.update import Update  # The parsers load only when a note has changed.

        known = dict(self.catalogue.db.execute("SELECT path, stamp FROM files"))
        suspect = self._silently_edited() | set(self.catalogue.meta["pending"])
        changed = sorted(path for path, stamp in listing.stamps.items() if known.get(path) != stamp or path in suspect)
        removed = sorted(known.keys() - listing.stamps.keys())
        if self._hurried and not self.in_memory and _is_long_build(listing, changed, self.catalogue.meta["pending"]):
            from llmwiki.index.background import build_detached

            build_detached(self._settings)
            raise BusyError(f"The index of {self.root} is being built in the background, so nothing is recalled yet.")
        Update(self.root, obsidian, self.catalogue, self.engine, self._counter()).apply(
            listing, changed, removed, self._progress
        )
        self.catalogue.read_meta()
        return Changes(sum(bool(listing.stamps[path]) for path in changed), len(removed))

    def _open(self) -> bool:
        """Open the index as it now is on disk. False if there is none of this version."""
        if self.in_memory:
            return self._opened is not None
        try:
            stat = (self.folder / "catalogue.db").stat()
        except OSError:
            self.close()
            return False
        if self._opened != (stat.st_dev, stat.st_ino):
            self.close()
            self.catalogue, self._opened = Catalogue(str(self.folder / "catalogue.db")), (stat.st_dev, stat.st_ino)
        if self.catalogue.column("PRAGMA user_version") != [VERSION]:
            return False
        self.catalogue.read_meta()
        if self._engine_build != self.catalogue.meta["build"]:
            self._start_engine(self.catalogue.meta["build"], create=False)
        return True

    def _create(self, obsidian: Obsidian) -> None:
        self._delete()
        exact = self._can_count_exactly()
        if not exact and self._settings["context.tokenizer"] != "estimate" and self.root.is_dir():
            warn(
                "tiktoken's vocabulary is not available, so tokens are estimated, on the high side. "
                "Run `llmwiki index` when you are online to count them exactly."
            )
        if self.in_memory:
            self.catalogue, self._opened = Catalogue(":memory:"), (0, 0)
        else:
            self.folder.mkdir(0o700, exist_ok=True)
            self.catalogue = Catalogue(str(self.folder / "catalogue.db"))
            self.catalogue.db.execute("PRAGMA journal_mode = WAL")
            stat = (self.folder / "catalogue.db").stat()
            self._opened = stat.st_dev, stat.st_ino
        self._start_engine(build := os.urandom(8).hex(), create=True)
        self.catalogue.db.executescript(f"BEGIN; {SCHEMA}")
        identity = {"build": build, "shape": self._shape(obsidian), "exact": exact}
        self.catalogue.write_meta(**identity, generation=0, listing="", unsettled={}, pending=[])
        self.catalogue.db.execute(f"PRAGMA user_version = {VERSION}")
        self.catalogue.db.execute("COMMIT")
        self.catalogue.read_meta()

    def _start_engine(self, build: str, create: bool) -> None:
        if self.in_memory:
            from llmwiki.index.memory_engine import MemoryEngine

            self.engine = MemoryEngine()
        else:
            from llmwiki.index.tantivy_engine import TantivyEngine

            self.engine = TantivyEngine(self.folder / f"terms-{build}", create)
        self._engine_build = build

    def _counter(self) -> tokens.Counter:
        return tokens.exact_counter(self._settings.cache_root) if self.counts_exactly else tokens.estimate

    def _can_count_exactly(self) -> bool:
        wanted = self._settings["context.tokenizer"] != "estimate"
        return wanted and tokens.has_vocabulary(
            self._settings.cache_root, download=self.root.is_dir() and not self._hurried
        )

    def _discard(self) -> None:
        with self._locked():
            self._delete()

    def _delete(self) -> None:
        self.close()
        if self.in_memory:
            return None
        if not self.folder.is_dir():
            return self.folder.unlink(missing_ok=True)
        try:  # The catalogue goes first, so that readers wait for the lock.
            for ending in ("", "-wal", "-shm"):
                (self.folder / f"catalogue.db{ending}").unlink(missing_ok=True)
        except PermissionError:  # Windows keeps a file that a server has open, so it is emptied instead.
            with closing(sqlite3.connect(":memory:")) as nothing:
                emptied = Catalogue(str(self.folder / "catalogue.db"))
                with closing(emptied.db):
                    nothing.execute("PRAGMA user_version = 0")
                    nothing.backup(emptied.db)
                    emptied.db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        return self._sweep()

    def _sweep(self, kept: str | None = None) -> None:
        """Remove the terms of other builds. Windows keeps files that are mapped; the next `sync` removes them."""
        import shutil

        for folder in self.folder.glob("terms*"):
            if folder.name != f"terms-{kept}":
                shutil.rmtree(folder, ignore_errors=True)

    def _fall_back_to_memory(self, cause: Exception) -> None:
        warn(
            f"Cannot keep an index in {self.folder.parent} ({cause}), so the vault is read anew each time. "
            "Set LLMWIKI_CACHE_DIR to a writable folder."
        )
        self.close()
        self.in_memory = True

    @contextmanager
    def _locked(self) -> Iterator[None]:
        if self.in_memory:
            yield
            return
        from filelock import FileLock, Timeout

        lock = FileLock(
            self.folder.parent / "index.lock",
            timeout=limits.HOOK_LOCK_SECONDS if self._hurried else limits.LOCK_SECONDS,
        )
        try:
            self.folder.parent.mkdir(0o700, parents=True, exist_ok=True)
            lock.acquire()
        except Timeout:
            raise BusyError(f"Another process is updating the index of {self.root}. Try again later.") from None
        except OSError as error:
            self._fall_back_to_memory(error)
        try:
            yield
        finally:
            lock.release()


def _is_long_build(listing: Listing, changed: list[str], cut_short: list[str]) -> bool:
    sizes = {path: file_size(listing.stamps[path]) for path in changed if listing.stamps[path]}
    # Of a chronicle that has grown, only the end is indexed. It counts once a deadline has cut an update short.
    chronicles = [size for path, size in sizes.items() if path.lower().startswith("chronicle/")]
    spared = 0 if cut_short else max(chronicles, default=0)
    return len(sizes) > limits.HOOK_INDEX_NOTES or sum(sizes.values()) - spared > limits.HOOK_INDEX_BYTES


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except sqlite3.DatabaseError as error:
        if getattr(error, "sqlite_errorname", "").startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
            raise BusyError("Another process holds the index locked. Try again later.") from error
        raise DamagedIndexError(str(error)) from error
    except OSError as error:
        raise DamagedIndexError(str(error)) from error
