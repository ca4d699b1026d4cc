"""Small JSON files in the cache folder: private to the user, replaced whole, and no loss if they go. And its locks."""

import json
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from llmwiki import limits
from llmwiki.errors import BusyError

_VERSION = 1


def load(path: Path) -> dict[str, Any]:
    """Empty if the file is missing, damaged or of another version."""
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    return content if isinstance(content, dict) and content.pop("version", None) == _VERSION else {}


def save(path: Path, content: dict[str, Any]) -> None:
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    draft = path.with_name(f"{os.urandom(6).hex()}.draft")
    try:
        draft.touch(0o600)
        draft.write_text(json.dumps({"version": _VERSION, **content}), "utf-8")
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def alone(lock: Path, doing: str) -> Iterator[None]:
    """Keep other processes from doing the same work. Without a cache folder they may, which must only cost time."""
    from filelock import FileLock, Timeout

    with ExitStack() as stack:
        with suppress(OSError):
            lock.parent.mkdir(0o700, parents=True, exist_ok=True)
            try:
                stack.enter_context(FileLock(lock, limits.LOCK_SECONDS))
            except Timeout:
                raise BusyError(f"Another process is {doing}. Try again later.") from None
        yield
