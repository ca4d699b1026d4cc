"""Claude Code: hooks in settings.json, and the MCP server in .claude.json, which is its user scope."""

from pathlib import Path

from llmwiki.hosts.install import hooks, servers
from llmwiki.hosts.install.documents import Document
from llmwiki.hosts.install.plan import Launch, folder_from
from llmwiki.model import Edit


def install(launch: Launch) -> list[Edit]:
    return hooks.add(_settings(), launch, "claude-code") + servers.add(_state(), launch, type="stdio")


def uninstall() -> list[Edit]:
    return hooks.remove(_settings()) + servers.remove(_state())


def installed() -> Launch | None:
    return hooks.find(_settings()) or servers.find(_state())


def hooks_switched_off() -> str | None:
    """The setting that stops every hook, if the user has it."""
    return f"disableAllHooks in {_settings()}" if Document(_settings()).tree.get("disableAllHooks") else None


def _settings() -> Path:
    return (folder_from("CLAUDE_CONFIG_DIR") or Path.home() / ".claude") / "settings.json"


def _state() -> Path:
    return (folder_from("CLAUDE_CONFIG_DIR") or Path.home()) / ".claude.json"
