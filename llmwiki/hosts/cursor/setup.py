"""Cursor: hooks in hooks.json and the MCP server in mcp.json, for every project."""

import os
import shutil
import sys
from pathlib import Path

from llmwiki.hosts.cursor.events import HOOKS_FILE
from llmwiki.hosts.install import hooks
from llmwiki.hosts.install.plan import Launch
from llmwiki.hosts.install.servers import ServerTable
from llmwiki.model import Edit

_EVENTS = {
    **dict.fromkeys(
        ["sessionStart", "beforeSubmitPrompt", "afterAgentResponse", "stop", "preCompact", "sessionEnd"], ""
    ),
    "postToolUse": "Read|Shell",
    "postToolUseFailure": "Shell",
}
_SERVERS = ServerTable(lambda: Path.home() / ".cursor" / "mcp.json")


def install(launch: Launch) -> list[Edit]:
    command = hooks.command_line(launch.words("hook", "--host", "cursor"), powershell=sys.platform == "win32")
    return hooks.add_ungrouped(Path.home() / HOOKS_FILE, command, _EVENTS) + _SERVERS.add(launch)


def uninstall() -> list[Edit]:
    return hooks.remove(Path.home() / HOOKS_FILE) + _SERVERS.remove()


def installed() -> Launch | None:
    return hooks.find(Path.home() / HOOKS_FILE) or _SERVERS.find()


def is_present() -> bool:
    return os.path.isdir(Path.home() / ".cursor") or any(map(shutil.which, ["cursor", "cursor-agent"]))


def transcripts() -> list[Path]:
    return sorted(Path.home().glob(".cursor/projects/*/agent-transcripts"))
