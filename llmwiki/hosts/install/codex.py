"""Codex: hooks in hooks.json, and the MCP server in config.toml."""

import sys
from pathlib import Path

from llmwiki.hosts.install import hooks, servers
from llmwiki.hosts.install.documents import Document
from llmwiki.hosts.install.plan import Launch, folder_from
from llmwiki.model import Edit

_SERVERS = "mcp_servers"


def install(launch: Launch) -> list[Edit]:
    edits = hooks.add(_file("hooks.json"), launch, "codex", powershell=sys.platform == "win32")
    return edits + servers.add(_file("config.toml"), launch, _SERVERS)


def uninstall() -> list[Edit]:
    return hooks.remove(_file("hooks.json")) + servers.remove(_file("config.toml"), _SERVERS)


def installed() -> Launch | None:
    return hooks.find(_file("hooks.json")) or servers.find(_file("config.toml"), _SERVERS)


def hooks_switched_off() -> str | None:
    """The setting that stops every hook, if the user has it."""
    config = Document(_file("config.toml"))
    off = config.table("features").get("codex_hooks") is False
    return f"features.codex_hooks in {config.path}" if off else None


def _file(name: str) -> Path:
    return (folder_from("CODEX_HOME") or Path.home() / ".codex") / name
