"""The index of one vault: keep it fresh, hand out snapshots of it, and rebuild it when it is damaged."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import wraps
from typing import TYPE_CHECKING, Any, Concatenate, NamedTuple, ParamSpec, TypeVar

from llmwiki import limits
from llmwiki.config.settings import Settings
from llmwiki.database import Database, translated_errors
from llmwiki.errors import BusyError, DamagedDataError, warn
from llmwiki.index import stages
from llmwiki.index.keyword.engine import Engine
from llmwiki.index.scope import EVERYTHING, Scope
from llmwiki.index.snapshot import SCHEMA, VERSION, Snapshot
from llmwiki.index.turns.table import TurnTable
from llmwiki.index.turns.view import Turns
from llmwiki.index.vectors.store import VectorStore
from llmwiki.locks import Lock, Rank
from llmwiki.model import Progress
from llmwiki.text import tokens
from llmwiki.vault.obsidian import Obsidian
from llmwiki.vault.storage.scan import Listing, file_size

if TYPE_CHECKING:
    from llmwiki.vault.storage.watch import Watcher

P = ParamSpec("P")
T = TypeVar("T")
_TRIES, _PAUSE_SECONDS = 5, 0.1


class Changes(NamedTuple):
    changed: int = 0
    removed: int = 0


def _repairing(method: Callable[Concatenate["Index", P], T]) -> Callable[Concatenate["Index", P], T]:
    """If a method finds the index damaged, run it again on a new one, and failing that on one in memory."""

    @wraps(method)
    def run(index: "Index", /, *arguments: P.args, **options: P.kwargs) -> T:
        try:
            with translated_errors():
                return method(index, *arguments, **options)
        except DamagedDataError as error:
            damage = error
        try:
            with translated_errors():
                with index._lock.held():
                    warn(f"The index was damaged ({damage}). Rebuilding it.")
                    index._delete()
                return method(index, *arguments, **options)
        except DamagedDataError as error:
            index._move_to_memory(error)
            return method(index, *arguments, **options)

    return run


class Index:
    """Safe to share between threads, and with other processes.

    A caller that is not `patient` downloads nothing and waits little. It leaves a long build to another process, and
    gets a BusyError.
    """

    def __init__(self, settings: Settings, progress: Progress | None = None) -> None:
        self.root = settings.vault
        self._settings, self._progress = settings, progress
        on_disk = settings["index.engine"] != "memory" and self.root.is_dir()
        self.folder = settings.vault_cache / "index" if on_disk else None
        self.turns = TurnTable(settings, self.folder, progress, self._listing)
        self.vectors = VectorStore(settings)
        self._catalogue = Database(self.folder and self.folder / "catalogue.db", SCHEMA, VERSION)
        self._lock = Lock(
            self.folder and self.folder.with_suffix(".lock"), Rank.INDEX, f"updating the index of {self.root}"
        )
        self._mutex = threading.RLock()  # Guards the engine.
        self._engine: tuple[str, Engine] | None = None
        self._watcher: Watcher | None = None

    @_repairing
    def read(self, scope: Scope, reader: Callable[[Snapshot], T], patient: bool = True, partly: bool = False) -> T:
        """Run `reader` on a fresh snapshot.

        While another process is at a long job, a caller that is not `patient`, or can do with it `partly`, gets
        what is ready.
        """
        may_be_partial = partly or not patient
        try:
            self._refresh(patient, gives_way=may_be_partial)
        except BusyError:
            with ExitStack() as stack:
                if may_be_partial and (snapshot := self._ready(scope, stack)):
                    return reader(snapshot)
            if not (partly and patient):
                raise
            self._refresh(patient)
        return self._in_snapshot(scope, reader, patient)

    @_repairing
    def peek(self, scope: Scope, reader: Callable[[Snapshot], T]) -> T:
        """Run `reader` on the index as it stands, for a caller that has just refreshed it."""
        return self._in_snapshot(scope, reader, patient=True)

    @_repairing
    def refresh(self, patient: bool = True) -> Changes:
        return self._refresh(patient, gives_way=not patient)

    @_repairing
    def sync(self, rebuild: bool = False) -> Changes:
        """Refresh, and move from estimated to exact token counts if the vocabulary can now be had."""
        with self._lock.held():
            if rebuild or (self._catalogue.meta().get("exact") is False and self._can_count_exactly(download=True)):
                self._delete()
            self._remove_other_terms()
        return self._refresh(patient=True)

    @_repairing
    def is_built(self) -> bool:
        return bool(self._catalogue.meta().get("generation"))

    @_repairing
    def is_being_built(self) -> bool:
        """Tell whether a first build or another long one is still to be finished."""
        meta = self._catalogue.meta()
        return not meta.get("generation") or meta["busy"]

    def erase(self, patient: bool = True) -> None:
        """Leave no byte of text that the notes no longer hold. Readers go on meanwhile."""
        import shutil

        self._scrub(patient)
        if not self.folder:  # There may be one from before `index.engine` was set.
            shutil.rmtree(self._settings.vault_cache / "index", ignore_errors=True)
        if self.vectors.exist():  # Those that are still wanted would be slow to make again.
            self.vectors.keep_only(self.read(EVERYTHING, Snapshot.all_vector_keys) if self.is_built() else [])

    @_repairing
    def _scrub(self, patient: bool) -> None:
        passages = sum(self._catalogue.meta().get("languages", {}).values())
        if not patient and self.folder and passages > limits.HOOK_ERASE_PASSAGES:
            raise BusyError(f"The index of {self.root} is too large to clean now.")
        with self._lock.held(_lock_seconds(patient)):
            if self._catalogue.meta().get("generation"):
                self._refresh(patient)
                self._purge_terms()
            else:  # A first build may have died.
                self._catalogue.delete()
                self.turns.refresh(self._listing(), Obsidian(self._settings))
            self._remove_other_terms()
            self._catalogue.scrub()
            self.turns.database.scrub()

    def _purge_terms(self) -> None:
        from llmwiki.index.update import next_generation

        with self._catalogue.connection() as db:
            db.set_meta(busy=True)  # If we die between the two commits, the next update takes up the engine's.
            with next_generation(db, engine := self._engine_of(db.meta()["build"])):
                engine.purge()
                db.set_meta(busy=False)

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Have reads ask the operating system what has changed, instead of scanning the vault."""
        from llmwiki.vault.storage.watch import Watcher, can_watch

        with ExitStack() as stack:
            # Not every system reports changes behind a symlink.
            is_wanted = not self._watcher and self.root.is_dir() and not self._settings["vault.follow_symlinks"]
            try:
                if is_wanted and can_watch(self.root):
                    self._watcher = Watcher(self._settings)
                    stack.callback(self._watcher.close)
                    stack.callback(setattr, self, "_watcher", None)
            except (OSError, RuntimeError) as error:
                warn(f"Cannot watch {self.root} ({error}), so each request scans it.")
            yield

    def close(self) -> None:
        self._catalogue.close()
        self.turns.database.close()
        self._engine = None

    def _listing(self) -> Listing:
        watcher = self._watcher
        return watcher.listing() if watcher else Listing.of(self._settings)

    def _in_snapshot(self, scope: Scope, reader: Callable[[Snapshot], T], patient: bool) -> T:
        with ExitStack() as stack:
            if not (snapshot := self._snapshot(scope, stack)):  # An update is between its two commits, or died there.
                with self._lock.held(_lock_seconds(patient)):
                    self._refresh(patient)
                    if not (snapshot := self._snapshot(scope, stack)):
                        raise DamagedDataError("its words and its tables disagree")
            return reader(snapshot)

    def _ready(self, scope: Scope, stack: ExitStack) -> Snapshot | None:
        """Open the index as it stands, less the notes that have changed since. None if nothing is ready."""
        obsidian, listing = Obsidian(self._settings), self._listing()
        with self._catalogue.reading() as db:
            if not (meta := db.meta()).get("generation") or meta["shape"] != self._shape(obsidian):
                return None
            known = dict(db.execute("SELECT path, stamp FROM files"))
        ready = listing.without(waiting := stages.new_turn_files(known, listing, obsidian.layout))
        gone = known.keys() - listing.stamps.keys()
        changed = {path for path, now in ready.stamps.items() if known.get(path) != now}
        self.turns.refresh(ready if gone else Listing(self.root, only=changed), obsidian)
        for _ in range(_TRIES):
            if snapshot := self._snapshot(scope, stack):
                break
            time.sleep(_PAUSE_SECONDS)  # The other process is between its two commits.
        else:
            return None
        snapshot.meta["outdated"] = stages.outdated(snapshot.db, snapshot.turns, changed | gone)
        # Nothing that is cached for this view may pass for the whole generation's.
        snapshot.generation = f"{meta['build']} {listing.fingerprint()}", snapshot.generation[1]
        if missing := len(waiting) + len(changed):
            warn(f"The index is being built. Not yet searched: {missing:,} of {len(listing.stamps):,} files.")
        return snapshot

    def _snapshot(self, scope: Scope, stack: ExitStack) -> Snapshot | None:
        """Open a snapshot on an empty stack. None unless the engine holds the very commit that the tables go with."""
        meta = (db := stack.enter_context(self._catalogue.reading())).meta()
        with self._mutex:
            keywords = self._engine_of(meta["build"]).searcher(meta["commit"]) if meta.get("generation") else None
        if not keywords:
            stack.close()
            return None
        turns = Turns(stack.enter_context(self.turns.database.reading()), scope)
        return Snapshot(db, meta, keywords, turns, self.vectors, self._counter(meta))

    def _refresh(self, patient: bool, gives_way: bool = False) -> Changes:
        """Bring the index up to date. A caller that `gives_way` does not wait for another's long job."""
        obsidian, compared, listing = Obsidian(self._settings), self._catalogue.meta(), self._listing()
        if self._is_current(compared, listing, obsidian):
            return Changes()
        with self._lock.held(0 if gives_way and compared.get("busy") else _lock_seconds(patient)):
            if (meta := self._catalogue.meta()).get("shape") != self._shape(obsidian):
                meta = self._create(obsidian, patient)
            # Another process may have done the work while we waited, and seen more than our listing has.
            if meta != compared and self._is_current(meta, listing := self._listing(), obsidian):
                return Changes()
            return self._update(meta, listing, obsidian, patient)

    def _shape(self, obsidian: Obsidian) -> list[str]:
        return [self._settings["context.tokenizer"], obsidian.fingerprint()]

    def _is_current(self, meta: dict[str, Any], listing: Listing, obsidian: Obsidian) -> bool:
        is_whole = meta.get("shape") == self._shape(obsidian) and not (meta["pending"] or meta["busy"])
        if not is_whole or meta["listing"] != listing.fingerprint():
            return False
        self.turns.refresh(listing, obsidian)  # It notices the edits that a stamp does not show.
        return bool(meta["revision"] == self.turns.database.meta().get("revision"))

    def _update(self, meta: dict[str, Any], listing: Listing, obsidian: Obsidian, patient: bool) -> Changes:
        with self._catalogue.connection() as db:
            known = dict(db.execute("SELECT path, stamp FROM files"))
            sizes = {path: file_size(now) for path, now in listing.stamps.items() if now and known.get(path) != now}
            is_long = stages.is_long_build(sizes, was_cut_short=meta["begun"], layout=obsidian.layout)
            if is_long and not patient and self.folder:
                from llmwiki.index.background import build_detached

                build_detached(self._settings)
                raise BusyError(f"The index of {self.root} is being built in the background. Nothing is recalled yet.")
            if sum(sizes.values()) > limits.HOOK_RETRY_BYTES:
                db.set_meta(begun=True, busy=is_long)  # The deadline may pass while the turns are read.
            from llmwiki.index.update import Update  # The parsers load only when a note has changed.

            engine, count = self._engine_of(meta["build"]), self._counter(meta, bulk=is_long)
            update = Update(db, engine, count, self.root, obsidian, self._progress)
            plan = list(stages.put_off(known, listing, obsidian.layout)) if is_long and self.folder else [set()]
            private = set(stages.marking_private(self.root, plan[0]))
            for later in plan:
                self.turns.refresh(listing.without(later - private), obsidian)
                with self.turns.database.reading() as rows:
                    update.apply(listing.without(later), Turns(rows, EVERYTHING), len(later))
        return Changes(update.changed, update.removed)

    def _create(self, obsidian: Obsidian, patient: bool) -> dict[str, Any]:
        if self._catalogue.meta():  # A new one is empty, and other processes may be looking at it.
            self._catalogue.delete()
        self._remove_other_terms()
        exact = self._can_count_exactly(download=patient)
        if not exact and self._settings["context.tokenizer"] != "estimate" and self.root.is_dir():
            warn(
                "tiktoken's vocabulary is not available, so tokens are estimated, on the high side. "
                "Run `llmwiki index` when you are online to count them exactly."
            )
        with self._catalogue.writing() as db:
            self._engine_of(build := os.urandom(8).hex(), create=True)
            db.set_meta(build=build, shape=self._shape(obsidian), exact=exact, folders=obsidian.layout.folders)
            db.set_meta(generation=0, listing="", problems=[], pending=[], begun=False, busy=False)
            return db.meta()

    def _engine_of(self, build: str, create: bool = False) -> Engine:
        with self._mutex:
            if not self._engine or self._engine[0] != build:
                if self.folder:
                    from llmwiki.index.keyword.tantivy_engine import TantivyEngine

                    engine = TantivyEngine(self.folder / f"terms-{build}", create)
                    if os.name == "nt":  # While it is open, no process could delete the files of erased words.
                        return engine
                    self._engine = build, engine
                else:
                    from llmwiki.index.keyword.memory_engine import MemoryEngine

                    self._engine = build, MemoryEngine()
            return self._engine[1]

    def _counter(self, meta: dict[str, Any], bulk: bool = False) -> tokens.Counter:
        return tokens.exact_counter(self._settings.cache_root, bulk) if meta["exact"] else tokens.estimate

    def _can_count_exactly(self, download: bool) -> bool:
        wanted = self._settings["context.tokenizer"] != "estimate"
        return wanted and tokens.has_vocabulary(self._settings.cache_root, download and self.root.is_dir())

    def _delete(self) -> None:
        self.close()
        if self.folder and self.folder.is_file():
            self.folder.unlink()
        self._catalogue.delete()
        self.turns.database.delete()
        self._remove_other_terms()

    def _remove_other_terms(self) -> None:
        """Remove the terms of other builds. Windows keeps files that are mapped; the next `sync` removes them."""
        import shutil

        for folder in self.folder.glob("terms*") if self.folder else ():
            if folder.name != f"terms-{self._catalogue.meta().get('build')}":
                shutil.rmtree(folder, ignore_errors=True)

    def _move_to_memory(self, cause: Exception) -> None:
        warn(
            f"Cannot keep an index in {self._settings.vault_cache} ({cause}), so the vault is read anew each time. "
            "Set LLMWIKI_CACHE_DIR to a writable folder."
        )
        self._catalogue.move_to_memory()
        self.turns.database.move_to_memory()
        self.folder, self._engine = None, None
        self._lock = Lock(None, Rank.INDEX, f"indexing {self.root}")


def _lock_seconds(patient: bool) -> float:
    return limits.LOCK_SECONDS if patient else limits.HOOK_LOCK_SECONDS
