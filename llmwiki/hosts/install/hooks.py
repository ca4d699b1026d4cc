"""Our entries in the `hooks` table that Claude Code and Codex share: events hold groups, and groups hold hooks."""

import shlex
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from llmwiki.hosts.install.documents import Document, mentions_us
from llmwiki.hosts.install.plan import Launch, recognised
from llmwiki.hosts.install.restoring import restoring
from llmwiki.model import Edit

_EVENTS = ("SessionStart", "UserPromptSubmit", "Stop", "PreCompact", "SessionEnd")
_TIMEOUT_SECONDS = 10


def add(
    path: Path,
    launch: Launch,
    host: str,
    own_events: Mapping[str, str],
    powershell: bool = False,
    own_fields: Mapping[str, Mapping[str, Any]] | None = None,
) -> list[Edit]:
    """Each of `own_events` has a matcher, or an empty one. `own_fields` go by event, where `*` is every one."""
    document, more = Document(path), own_fields or {}
    command = command_line(launch.words("hook", "--host", host), powershell)
    common = {"type": "command", "command": command, "timeout": _TIMEOUT_SECONDS, **more.get("*", {})}
    for event, matcher in {**dict.fromkeys(_EVENTS, ""), **own_events}.items():
        wanted = {**common, **more.get(event, {})}
        _put(document, event, wanted, matcher, {"hooks": [wanted]})
    return document.edits()


def add_to(document: Document, wanted: Mapping[str, Any], matchers: Mapping[str, str]) -> None:
    for event, matcher in matchers.items():
        _put(document, event, wanted, matcher, {"hooks": [wanted]})


def add_ungrouped(path: Path, command: str, events: Mapping[str, str]) -> list[Edit]:
    """Cursor's form, in which an event holds the hooks themselves."""
    document, wanted = Document(path), {"command": command, "timeout": _TIMEOUT_SECONDS}
    document.tree.setdefault("version", 1)
    for event, matcher in events.items():
        _put(document, event, wanted, matcher, wanted)
    return document.edits()


def _put(document: Document, event: str, wanted: Mapping[str, Any], matcher: str, new: dict[str, Any]) -> None:
    with document.changing("hooks") as events:
        groups = events.setdefault(event, [])
        if not isinstance(groups, list):
            raise document.refusal(f"its hooks.{event} is not a list")
        if ours := _ours(groups):
            ours[0][1].update(wanted)  # In place, so that the user's hooks keep their order, and their matcher stays.
            _drop(groups, ours[1:])
        else:
            groups.append(({"matcher": matcher} if matcher else {}) | new)


def remove_from(document: Document) -> None:
    with document.changing("hooks") as events:
        for event, groups in list(events.items()):
            if ours := _ours(groups):
                _drop(groups, ours)
                if not groups:
                    del events[event]


def remove(path: Path) -> list[Edit]:
    if not mentions_us(path):
        return []
    remove_from(document := Document(path))
    return restoring(document, "hooks")


def entries(path: Path) -> list[tuple[str, Any, Any, Any]]:
    """Each hook of ours, after its event, that event's groups, and its own group."""
    events = Document(path).table("hooks") if mentions_us(path) else {}
    return [(event, groups, group, hook) for event, groups in events.items() for group, hook in _ours(groups)]


def find(path: Path) -> Launch | None:
    return next((_launch(hook) for *_, hook in entries(path)), None)


def command_line(words: list[str], powershell: bool) -> str:
    if sys.platform == "win32":
        words = [word.replace("\\", "/") for word in words]  # Every shell there takes these, quoted or not.
    if not powershell:
        return shlex.join(words)
    line = " ".join(f'"{word}"' if "'" in word else shlex.quote(word) for word in words)
    return f"& {line}" if line[0] in "'\"" else line  # Without `&`, PowerShell only prints a quoted path.


def _ours(groups: Any) -> list[tuple[Any, Any]]:
    """Each hook of ours, with its group. One without a group stands for its own."""
    return [
        (group, hook)
        for group in (groups if isinstance(groups, list) else ())
        if isinstance(group, dict) and isinstance(group.get("hooks", []), list)
        for hook in group.get("hooks", [group])
        if _launch(hook)
    ]


def _drop(groups: list[Any], unwanted: list[tuple[Any, Any]]) -> None:
    for group, hook in unwanted:
        group["hooks"] = [other for other in group.get("hooks", ()) if other is not hook]
        groups[:] = [other for other in groups if other is not group or group["hooks"]]


def _launch(hook: Any) -> Launch | None:
    if not isinstance(hook, dict) or not isinstance(hook.get("command"), str):
        return None
    try:
        return recognised(shlex.split(hook["command"].removeprefix("& ")), "hook")
    except ValueError:  # Unbalanced quotes, so not a line that we wrote.
        return None
