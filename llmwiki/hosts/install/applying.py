"""Make the planned edits: check every file, write every draft and backup, and only then replace anything."""

import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path

from llmwiki.errors import ConflictError, SettingsError
from llmwiki.hosts.install.documents import content_of
from llmwiki.hosts.install.plan import is_our_file
from llmwiki.model import Edit


def apply(edits: Sequence[Edit]) -> list[Path]:
    """Returns the backups."""
    drafts: dict[str, Path] = {}
    try:
        for edit in edits:
            _require_writable(Path(edit.path))
            if edit.after is not None:
                target = Path(edit.path).resolve()  # A symlinked dotfile stays a symlink.
                drafts[edit.path] = target.with_name(f".{target.name}.{os.getpid()}.draft")
                _write_privately(drafts[edit.path], edit.after)
                if target.exists():
                    shutil.copymode(target, drafts[edit.path])
        for edit in edits:
            if content_of(Path(edit.path)) != edit.before:
                raise ConflictError(f"{edit.path} has just changed, so nothing was written. Run the command again.")
        theirs = [edit for edit in edits if not is_our_file(Path(edit.path))]
        backups = [_back_up(Path(edit.path), edit.before) for edit in theirs if edit.before is not None]
        for edit in edits:
            if edit.after is None:
                _remove(Path(edit.path))
            else:
                drafts[edit.path].replace(Path(edit.path).resolve())
    finally:
        for draft in filter(os.path.exists, drafts.values()):
            draft.unlink()
    return backups


def _require_writable(path: Path) -> None:
    # Replacing a file needs no permission on it, but its owner meant it to stay as it is.
    if path.exists() and not (os.access(path, os.W_OK) and path.stat().st_mode & 0o222):
        raise SettingsError(f"{path} is read-only, so nothing was written. Make it writable, and try again.")


def _remove(path: Path) -> None:
    path.unlink(missing_ok=True)
    if is_our_file(path):
        with suppress(OSError):  # A folder that holds anything else stays.
            path.parent.rmdir()
            if path.parent.parent.name == "node_modules":
                path.parent.parent.rmdir()


def _back_up(path: Path, content: bytes) -> Path:
    names = (path.with_name(f"{path.name}.llmwiki-{number}.bak") for number in count(1))
    backup = next(name for name in names if content_of(name) in (None, content))
    _write_privately(backup, content)
    return backup


def _write_privately(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(0o600)  # Hosts keep keys in these files.
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
