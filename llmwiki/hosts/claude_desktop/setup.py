"""Claude Desktop: the MCP server alone."""

import os
from pathlib import Path

from platformdirs import user_config_path

from llmwiki.hosts.install.servers import ServerTable

_SERVERS = ServerTable(lambda: _folder() / "claude_desktop_config.json")
install, uninstall, installed = _SERVERS.add, _SERVERS.remove, _SERVERS.find


def is_present() -> bool:
    return os.path.isdir(_folder())


def transcripts() -> list[Path]:
    """Its conversations are not on this machine. `import` reads an export of them."""
    return []


def _folder() -> Path:
    return user_config_path("Claude", appauthor=False, roaming=True)
