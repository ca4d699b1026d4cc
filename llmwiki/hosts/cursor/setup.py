"""Cursor: the MCP server alone, for every project."""

from pathlib import Path

from llmwiki.hosts.install.servers import ServerTable

_SERVERS = ServerTable(lambda: Path.home() / ".cursor" / "mcp.json")
install, uninstall, installed = _SERVERS.add, _SERVERS.remove, _SERVERS.find
