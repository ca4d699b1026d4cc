"""Show an edit without its surroundings, which hold other programs' keys."""

import json
import re
from difflib import unified_diff
from pathlib import Path

import tomlkit

from llmwiki.model import Edit
from llmwiki.text.scrub import Scrubber

_SETTINGS = (".json", ".toml", ".yml", ".yaml")


def diff(edit: Edit) -> str:
    suffix = Path(edit.path).suffix
    header = f"--- {'(no file)' if edit.before is None else edit.path}\n"
    header += f"+++ {'(no file)' if edit.after is None else edit.path}\n"
    if suffix not in _SETTINGS:
        return header + "@@ the whole file, which is llmwiki's own\n"
    changes = list(unified_diff(_lines(edit.before, suffix), _lines(edit.after, suffix), n=0, lineterm=""))[2:]
    lines = ["@@" if line.startswith("@@") else line for line in changes]
    return header + Scrubber(())("\n".join(lines)) + "\n"


def _lines(content: bytes | None, suffix: str) -> list[str]:
    """One value to a line, and no commas, so that a neighbour never counts as changed."""
    text = (content or b"").decode("utf-8-sig", errors="replace")
    if suffix == ".toml":
        text = tomlkit.dumps(tomlkit.parse(text).unwrap())
    elif suffix == ".json" and text.strip():
        text = json.dumps(json.loads(text), ensure_ascii=False, indent=2)
    else:
        text = re.sub(r"(?<=\[)|(?=\])|(?<=\}), *", "\n", text)  # A YAML list may be written on one line.
    return [line.rstrip(", ") for line in text.splitlines() if line.strip()]
