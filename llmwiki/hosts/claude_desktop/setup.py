"""Claude Desktop: the MCP server alone."""

import os
from pathlib import Path

from platformdirs import user_config_path

from llmwiki.hosts.install.plan import Launch, folder_from
from llmwiki.hosts.install.servers import ServerTable
from llmwiki.model import Edit


def install(launch: Launch) -> list[Edit]:
    return _servers(_folders()[0]).add(launch)


def uninstall() -> list[Edit]:
    return [edit for folder in _folders() for edit in _servers(folder).remove()]


def installed() -> Launch | None:
    return next(filter(None, (_servers(folder).find() for folder in _folders())), None)


def is_present() -> bool:
    return os.path.isdir(_folders()[0])


def transcripts() -> list[Path]:
    """Its conversations are not on this machine. `import` reads an export of them."""
    return []


def _servers(folder: Path) -> ServerTable:
    return ServerTable(lambda: folder / "claude_desktop_config.json")


def _folders() -> list[Path]:
    """First the one that the app reads. Windows gives its packaged build a private copy of the usual folder."""
    local = folder_from("LOCALAPPDATA")
    packaged = sorted(local.glob("Packages/Claude_*/LocalCache/Roaming/Claude")) if local else []
    return [*packaged, user_config_path("Claude", appauthor=False, roaming=True)]
