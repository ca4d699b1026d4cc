"""Our entries in the `hooks` table that Claude Code and Codex share: events hold groups, and groups hold hooks."""

import shlex
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from llmwiki.hosts.install.documents import Document, mentions_us
from llmwiki.hosts.install.plan import Launch, recognised
from llmwiki.model import Edit

_EVENTS = ("SessionStart", "UserPromptSubmit", "Stop", "PreCompact", "SessionEnd")
_TIMEOUT_SECONDS = 10


def add(path: Path, launch: Launch, host: str, own_events: Mapping[str, str], powershell: bool = False) -> list[Edit]:
    """Each of `own_events` has a matcher, or an empty one. A matcher that the user has changed stays."""
    document = Document(path)
    command = command_line(launch.words("hook", "--host", host), powershell)
    wanted = {"type": "command", "command": command, "timeout": _TIMEOUT_SECONDS}
    add_to(document, wanted, {**dict.fromkeys(_EVENTS, ""), **own_events})
    return document.edits()


def add_to(document: Document, wanted: Mapping[str, Any], matchers: Mapping[str, str]) -> None:
    with document.changing("hooks") as events:
        for event, matcher in matchers.items():
            groups = events.setdefault(event, [])
            if not isinstance(groups, list):
                raise document.refusal(f"its hooks.{event} is not a list")
            if ours := _ours(groups):
                ours[0][1].update(wanted)  # In place, so that the user's hooks keep their order.
                _drop(groups, ours[1:])
            else:
                groups.append(({"matcher": matcher} if matcher else {}) | {"hooks": [wanted]})


def remove_from(document: Document) -> None:
    with document.changing("hooks") as events:
        for event, groups in list(events.items()):
            if ours := _ours(groups):
                _drop(groups, ours)
                if not groups:
                    del events[event]


def remove(path: Path) -> list[Edit]:
    remove_from(document := Document(path))
    # It held only our hooks. Removing a link would leave them in its target.
    is_spent = document.tree == {"hooks": {}} and not path.is_symlink()
    return [edit._replace(after=None) if is_spent else edit for edit in document.edits()]


def find(path: Path) -> Launch | None:
    events = Document(path).table("hooks") if mentions_us(path) else {}
    return next((_launch(hook) for groups in events.values() for _, hook in _ours(groups)), None)


def command_line(words: list[str], powershell: bool) -> str:
    if sys.platform == "win32":
        words = [word.replace("\\", "/") for word in words]  # Every shell there takes these, quoted or not.
    if not powershell:
        return shlex.join(words)
    line = " ".join(f'"{word}"' if "'" in word else shlex.quote(word) for word in words)
    return f"& {line}" if line[0] in "'\"" else line  # Without `&`, PowerShell only prints a quoted path.


def _ours(groups: Any) -> list[tuple[Any, Any]]:
    """Each hook of ours, with its group."""
    return [
        (group, hook)
        for group in (groups if isinstance(groups, list) else ())
        if isinstance(group, dict) and isinstance(group.get("hooks"), list)
        for hook in group["hooks"]
        if _launch(hook)
    ]


def _drop(groups: list[Any], unwanted: list[tuple[Any, Any]]) -> None:
    for group, hook in unwanted:
        group["hooks"] = [other for other in group["hooks"] if other is not hook]
        groups[:] = [other for other in groups if other is not group or group["hooks"]]


def _launch(hook: Any) -> Launch | None:
    if not isinstance(hook, dict) or not isinstance(hook.get("command"), str):
        return None
    try:
        return recognised(shlex.split(hook["command"].removeprefix("& ")), "hook")
    except ValueError:  # Unbalanced quotes, so not a line that we wrote.
        return None
