"""Codex: hooks in hooks.json, and the MCP server in config.toml."""

import os
import shutil
import sys
from pathlib import Path

from llmwiki.config.keys import KEYS, variable
from llmwiki.hosts.codex import trust
from llmwiki.hosts.install import hooks
from llmwiki.hosts.install.documents import Document
from llmwiki.hosts.install.plan import Launch, folder_from
from llmwiki.hosts.install.servers import ServerTable
from llmwiki.model import Edit

NEXT_STEP = "Restart it, and trust the new hooks with /hooks: Codex runs none until you do."
_EVENTS = {"Interrupt": "", "PostToolUse": "Bash|apply_patch"}
_LAST_MOMENTS = {event: {"timeout": 3} for event in ("SessionEnd", "Interrupt")}  # The most that Codex gives them.
# Hooks inherit the environment and servers do not, so the two could use different vaults and rules.
_VARIABLES = [*map(variable, KEYS), *(f"XDG_{kind}_HOME" for kind in ("CONFIG", "STATE", "CACHE"))]
_SERVERS = ServerTable(lambda: _file("config.toml"), "mcp_servers", env_vars=_VARIABLES)


def install(launch: Launch) -> list[Edit]:
    edits = hooks.add(_file("hooks.json"), launch, "codex", _EVENTS, sys.platform == "win32", _LAST_MOMENTS)
    return edits + _SERVERS.add(launch)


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
    features = config.table("features")
    switch = "hooks" if "hooks" in features else "codex_hooks"  # Its older name.
    return f"features.{switch} in {config.path}" if features.get(switch) is False else None


def hooks_held_back() -> dict[str, str]:
    states = Document(_file("config.toml")).table("hooks").get("state")
    return dict(trust.held_back(_file("hooks.json"), states if isinstance(states, dict) else {}))


def _file(name: str) -> Path:
    return (folder_from("CODEX_HOME") or Path.home() / ".codex") / name
