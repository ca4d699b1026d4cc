"""Cursor: the MCP server alone, for every project."""

import os
import shutil
from pathlib import Path

from llmwiki.hosts.install.servers import ServerTable

_SERVERS = ServerTable(lambda: Path.home() / ".cursor" / "mcp.json")
install, uninstall, installed = _SERVERS.add, _SERVERS.remove, _SERVERS.find


def is_present() -> bool:
    return os.path.isdir(Path.home() / ".cursor") or any(map(shutil.which, ["cursor", "cursor-agent"]))


def transcripts() -> list[Path]:
    """`import` does not read Cursor's."""
    return []
