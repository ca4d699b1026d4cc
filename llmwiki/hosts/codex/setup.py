"""Codex: hooks in hooks.json, and the MCP server in config.toml."""

import os
import shutil
import sys
from pathlib import Path

from llmwiki.hosts.install import hooks
from llmwiki.hosts.install.documents import Document
from llmwiki.hosts.install.plan import Launch, folder_from
from llmwiki.hosts.install.servers import ServerTable
from llmwiki.model import Edit

NEXT_STEP = "Restart it, and trust the new hooks with /hooks: Codex runs none until you do."
_EVENTS = {"Interrupt": "", "PostToolUse": "Bash|apply_patch"}
_SERVERS = ServerTable(lambda: _file("config.toml"), "mcp_servers")


def install(launch: Launch) -> list[Edit]:
    return hooks.add(_file("hooks.json"), launch, "codex", _EVENTS, powershell=sys.platform == "win32") + _SERVERS.add(
        launch
    )


def uninstall() -> list[Edit]:
    return hooks.remove(_file("hooks.json")) + _SERVERS.remove()


def is_present() -> bool:
    return os.path.isdir(_file("config.toml").parent) or bool(shutil.which("codex"))


def transcripts() -> list[Path]:
    return list(filter(os.path.isdir, [_file("sessions"), _file("archived_sessions")]))


def installed() -> Launch | None:
    return hooks.find(_file("hooks.json")) or _SERVERS.find()


def hooks_switched_off() -> str | None:
    config = Document(_file("config.toml"))
    off = config.table("features").get("codex_hooks") is False
    return f"features.codex_hooks in {config.path}" if off else None


def _file(name: str) -> Path:
    return (folder_from("CODEX_HOME") or Path.home() / ".codex") / name
