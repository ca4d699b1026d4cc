"""Cursor: the MCP server alone, for every project."""

from pathlib import Path

from llmwiki.hosts.install import servers
from llmwiki.hosts.install.plan import Launch
from llmwiki.model import Edit


def install(launch: Launch) -> list[Edit]:
    return servers.add(_file(), launch)


def uninstall() -> list[Edit]:
    return servers.remove(_file())


def installed() -> Launch | None:
    return servers.find(_file())


def _file() -> Path:
    return Path.home() / ".cursor" / "mcp.json"
