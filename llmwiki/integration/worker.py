"""The resident worker: one `llmwiki mcp` or `serve` process for each vault also answers hooks, recalls and searches.

It does only what goes well. After any failure the asker works alone, and reports what it meets itself.
"""

import ctypes
import os
import pickle
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from llmwiki import limits, wire, worker_link
from llmwiki.conversations import hook_log
from llmwiki.conversations.state import serving
from llmwiki.errors import LlmwikiError, warn
from llmwiki.files import make_folder
from llmwiki.integration import client, dispatch
from llmwiki.opening import OpenVault, VaultHandle
from llmwiki.upkeep import indexing

if sys.platform == "win32":
    import msvcrt

    import win32file
    from win32con import LOCKFILE_EXCLUSIVE_LOCK

    from llmwiki.named_pipe import Listener
else:
    import fcntl

_EMBEDDING_STEP = 64
_NICENESS = 15
_SLACK_SECONDS = 5
_M_ARENA_MAX = -8  # From malloc.h.


@contextmanager
def standing_by(handle: VaultHandle) -> Iterator[None]:
    """Meanwhile, this process is the vault's worker whenever no other is."""
    _share_one_heap()
    worker = _Worker(handle)
    if folder := wire.meeting_folder():
        threading.Thread(target=worker.run, args=(Path(folder),), daemon=True).start()
    if threading.current_thread() is threading.main_thread() and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
        signal.signal(signal.SIGTERM, worker.terminate)  # This is how most hosts end their servers.
    try:
        yield
    finally:
        worker.stop()


class _Worker:
    def __init__(self, handle: VaultHandle) -> None:
        self._handle, self._mutex = handle, threading.RLock()
        self._term, self._watch = ExitStack(), indexing.Watch()
        self._has_news, self._has_captured = threading.Event(), threading.Event()
        self._root: Path | None = None
        self._is_stopped = False

    def run(self, folder: Path) -> None:
        threading.Thread(target=self._embed, daemon=True).start()
        threading.Thread(target=self._curate, daemon=True).start()
        try:
            while not self._is_stopped:
                self._serve_a_term(folder)
        except (LlmwikiError, OSError) as error:
            warn(f"Hooks will work alone, because this process cannot answer them: {error}")

    def stop(self) -> None:
        with self._mutex:
            self._is_stopped = True
            self._term.close()

    def terminate(self, *_: object) -> None:
        self.stop()
        os._exit(0)

    def _serve_a_term(self, folder: Path) -> None:
        """Wait to become the vault's worker, and answer until the settings name another vault."""
        settings = self._handle.current(lenient=True).settings
        make_folder(settings.vault_state)
        lock = os.open(settings.vault_state / "worker.lock", os.O_CREAT | os.O_RDWR, 0o600)
        _wait_for(lock)
        with self._mutex:
            self._term.callback(os.close, lock)
            if self._is_stopped:
                return self._term.close()
            make_folder(folder)
            _remove_stale_files(folder)
            address = folder / f"{os.getpid()}-{os.urandom(12).hex()}.socket"
            self._term.callback(_remove_stale_files, folder)
            listener = self._term.enter_context(_listening(address))
            self._root, self._watch = settings.vault, self._term.enter_context(indexing.Watch())
            self._term.enter_context(worker_link.announced(settings, str(address)))
        threading.Thread(target=self._warm_up, daemon=True).start()
        with suppress(OSError):  # The listener is closed when the term ends.
            while True:
                threading.Thread(target=self._answer, args=(listener.accept()[0],), daemon=True).start()
        with self._mutex:
            return self._term.close()

    def _vault(self) -> OpenVault:
        """Get the vault under the settings of the moment, and keep it watched."""
        vault = self._handle.current()
        with self._mutex:
            if vault.root != self._root:
                self._term.close()
            else:
                self._watch.follow(vault)
                vault.is_resident = True
        return vault

    def _warm_up(self) -> None:
        with suppress(LlmwikiError, OSError):
            indexing.warm_up(self._vault())
            self._has_news.set()

    def _answer(self, connection: wire.Connection) -> None:
        with suppress(LlmwikiError, OSError, EOFError, ValueError):
            with closing(connection):
                connection.settimeout(limits.SERVED_READ_SECONDS)
                fingerprint, kind, *request = wire.receive(connection)
                is_taken = False
                with suppress(LlmwikiError):
                    is_taken = fingerprint == worker_link.fingerprint(self._handle.current().settings)
                connection.sendall(wire.TAKEN if is_taken else wire.DECLINED)
                vault = self._vault()
                if not is_taken:
                    return
                reply, has_written = _hook(vault, *request) if kind == "hook" else (_read(vault, *request), False)
                wire.send(connection, reply)
            if has_written:
                self._has_captured.set()
                indexing.refresh(vault, patient=False)
                self._has_news.set()

    def _embed(self) -> None:
        if sys.platform == "linux":  # Elsewhere a priority holds for the whole process.
            with suppress(OSError):
                os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), _NICENESS)
        while self._has_news.wait():
            self._has_news.clear()
            with suppress(LlmwikiError, OSError):
                if (vault := self._watch.vault) and indexing.embed(vault, _EMBEDDING_STEP) == _EMBEDDING_STEP:
                    self._has_news.set()

    def _curate(self) -> None:
        """Start curation each time the conversations have gone quiet."""
        while self._has_captured.wait():
            from llmwiki.memos import automatic  # Only the process that is the worker needs it.

            self._has_captured.clear()
            if not self._has_captured.wait(limits.QUIET_SECONDS + _SLACK_SECONDS):
                with suppress(LlmwikiError, OSError):
                    automatic.start_if_due(self._handle.current())


def _hook(
    vault: OpenVault, request: str, host: str | None, payload: bytes, environment: dict[str, str]
) -> tuple[str, bool]:
    started = time.monotonic()
    if len(payload) > limits.EVENT_BYTES:
        raise ValueError("The hook says so itself.")
    event = dispatch.read_event(payload, host, environment)
    if any(not os.path.isabs(str(event.fields.get(name) or "/")) for name in ("cwd", "transcript_path")):
        raise ValueError("Only the hook knows what folder this is in.")
    home = client.AGENT_HOMES.get(event.host, "")
    if event.name == "SessionStart" and environment.get(home) != os.environ.get(home):
        raise ValueError("Only the hook finds the files that its agent has read, which a briefing leaves out.")
    with serving(request):
        reply = dispatch.answer(event, vault)
    if reply.is_logged:
        entry = {"host": event.host, "event": event.name, "outcome": reply.outcome, "served": True}
        hook_log.record(vault.settings.state_root, **entry, ms=round(1000 * (time.monotonic() - started)))
    return reply.output, reply.outcome == "captured"


def _read(vault: OpenVault, name: str, pickled: bytes) -> bytes:
    from llmwiki.retrieval import recall

    arguments, options = pickle.loads(pickled)
    return pickle.dumps(getattr(recall, name)(vault, *arguments, **options))


def _share_one_heap() -> None:
    """Have glibc give all threads one heap. Each of the many that it would make keeps its peak size for good."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):  # musl has one heap.
        mallopt(_M_ARENA_MAX, 1)


def _wait_for(lock: int) -> None:
    """Take the lock on a file. Unlike our other locks, this waits without polling."""
    if sys.platform == "win32":
        win32file.LockFileEx(msvcrt.get_osfhandle(lock), LOCKFILE_EXCLUSIVE_LOCK, 1, 0, win32file.OVERLAPPED())
    else:
        fcntl.flock(lock, fcntl.LOCK_EX)


@contextmanager
def _listening(address: Path) -> Iterator[Any]:
    if sys.platform == "win32":
        with closing(Listener(str(address))) as listener:
            yield listener
    else:
        with socket.create_server(str(address), family=socket.AF_UNIX) as listener:
            yield listener
            address.unlink(missing_ok=True)
            with suppress(OSError):
                listener.shutdown(socket.SHUT_RDWR)  # This wakes the thread that waits in `accept`.


def _remove_stale_files(folder: Path) -> None:
    """Remove the sockets of workers that were killed, and the shortcuts to sockets that are gone."""
    for path in folder.glob("*.socket") if sys.platform != "win32" else ():  # There, signal 0 is Ctrl+C.
        try:
            os.kill(int(path.name.partition("-")[0]), 0)
        except (OSError, ValueError):
            path.unlink(missing_ok=True)
    for path in folder.glob("*.shortcut"):
        with suppress(OSError, ValueError):
            if not os.path.exists(path.read_text("utf-8").partition("\n")[0]):
                path.unlink()
