"""Claude Code: hooks in settings.json, and the MCP server in .claude.json, which is its user scope."""

import os
import shutil
import sys
from pathlib import Path

from llmwiki.hosts.install import hooks
from llmwiki.hosts.install.documents import Document
from llmwiki.hosts.install.plan import Launch, folder_from
from llmwiki.hosts.install.servers import ServerTable
from llmwiki.model import Edit

# A file is read before it is edited. A command that is piped into another succeeds, whatever errors it prints.
_EVENTS = {"StopFailure": "", "PostToolUse": "Read|Bash|PowerShell", "PostToolUseFailure": "Bash|PowerShell"}
_SERVERS = ServerTable(lambda: (folder_from("CLAUDE_CONFIG_DIR") or Path.home()) / ".claude.json", type="stdio")


def install(launch: Launch) -> list[Edit]:
    # Windows has Git Bash or else PowerShell, and a quoted program is written differently for each.
    powershell = sys.platform == "win32" and hooks.command_line(launch.words(), powershell=True).startswith("&")
    shell = {"*": {"shell": "powershell"}} if powershell else None
    return hooks.add(_settings(), launch, "claude-code", _EVENTS, powershell, shell) + _SERVERS.add(launch)


def uninstall() -> list[Edit]:
    return hooks.remove(_settings()) + _SERVERS.remove()


def is_present() -> bool:
    return os.path.isdir(_settings().parent) or bool(shutil.which("claude"))


def transcripts() -> list[Path]:
    return list(filter(os.path.isdir, [_settings().with_name("projects")]))


def installed() -> Launch | None:
    return hooks.find(_settings()) or _SERVERS.find()


def hooks_switched_off() -> str | None:
    return f"disableAllHooks in {_settings()}" if Document(_settings()).tree.get("disableAllHooks") else None


def _settings() -> Path:
    return (folder_from("CLAUDE_CONFIG_DIR") or Path.home() / ".claude") / "settings.json"
