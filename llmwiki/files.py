"""Read and write files the same way everywhere: UTF-8 text, and replacement in one step."""

import json
import os
from pathlib import Path
from typing import Any

ENCODING = "utf-8-sig"  # Windows editors put a byte order mark first.
_JSON_VERSION = 1


def decode(content: bytes, errors: str = "strict") -> str:
    return content.decode(ENCODING, errors)


def write_atomically(path: Path, content: bytes, keep_mode: bool = False) -> None:
    """Replace a file whole, or a symlink's target. Only its owner can read it, unless it keeps the mode that it had."""
    path = Path(os.path.realpath(path))
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}.draft")
    try:
        draft.touch(0o600)
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if keep_mode and path.exists():
            draft.chmod(path.stat().st_mode)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def load_json(path: Path) -> dict[str, Any]:
    """Read a small file of our own. Empty if it is missing, damaged or of another version."""
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    return content if isinstance(content, dict) and content.pop("version", None) == _JSON_VERSION else {}


def save_json(path: Path, content: dict[str, Any]) -> None:
    write_atomically(path, json.dumps({"version": _JSON_VERSION, **content}).encode())
