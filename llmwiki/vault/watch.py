"""A listing that is made again only when the operating system reports a change."""

import os
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import watchfiles

from llmwiki.vault.scan import Listing

_PATIENCE_MS = 100
# Some changes are never reported, such as another machine's on a network drive. So scan for this share of the time.
_SCANNING_SHARE = 0.005
_SHORTEST_REST_SECONDS = 2


class Watcher:
    """Raises OSError if the vault cannot be watched. Not safe to share between threads."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._markers = TemporaryDirectory(prefix="llmwiki-", ignore_cleanup_errors=True)
        self._reports = watchfiles.watch(
            root,
            os.path.realpath(self._markers.name),
            watch_filter=None,
            debounce=0,
            step=0,
            rust_timeout=_PATIENCE_MS,
            yield_on_timeout=True,
            force_polling=False,
            ignore_permission_denied=True,
        )
        next(self._reports)  # Watching starts here.
        self._listing: Listing | None = None
        self._trusted_until = 0.0

    def listing(self) -> Listing:
        """The vault as it is now, with every edit that was finished before this call."""
        edited = self._edited_notes()
        trusted = time.monotonic() < self._trusted_until
        if self._listing and trusted and edited is not None and self._listing.restamp(edited):
            return self._listing
        started, self._listing = time.monotonic(), None
        self._listing = Listing(self._root)
        now = time.monotonic()
        self._trusted_until = now + max((now - started) / _SCANNING_SHARE, _SHORTEST_REST_SECONDS)
        return self._listing

    def close(self) -> None:
        self._reports.close()
        self._markers.cleanup()

    def _edited_notes(self) -> set[str] | None:
        """The files that were edited in place. None if anything else has happened, or may have."""
        if (reports := self._reports_so_far()) is None:
            return None
        inside = ((change, Path(path)) for change, path in reports if Path(path).is_relative_to(self._root))
        relative = ((change, path.relative_to(self._root).as_posix()) for change, path in inside)
        visible = {(change, path) for change, path in relative if path == "." or "/." not in f"/{path}"}
        if any(change != watchfiles.Change.modified for change, _ in visible):
            return None
        return {path for _, path in visible}

    def _reports_so_far(self) -> set[tuple[watchfiles.Change, str]] | None:
        """Reports lag, but keep their order. Once a file made now is reported, so is everything before it."""
        marker = Path(self._markers.name, os.urandom(6).hex())
        reports: set[tuple[watchfiles.Change, str]] = set()
        deadline = time.monotonic() + _PATIENCE_MS / 1000
        try:
            marker.touch()
            while not any(path.endswith(marker.name) for _, path in reports) and time.monotonic() < deadline:
                reports |= next(self._reports)
            marker.unlink()
        except (OSError, RuntimeError, StopIteration):  # The watch has broken down, so each call scans.
            return None
        return reports if any(path.endswith(marker.name) for _, path in reports) else None
