"""Move a vault, with its history, as one file."""

from pathlib import Path
from typing import Any

from llmwiki.services.opening import OpenVault
from llmwiki.services.setup import settings_of
from llmwiki.vault import backup


def export(vault: OpenVault, archive: Path) -> dict[str, Any]:
    with vault.writer.writers_excluded():
        return backup.export(vault.root, archive)


def restore(path: str | None, archive: Path) -> tuple[Path, dict[str, Any]]:
    """Returns the new vault's place too."""
    root = settings_of(path).vault
    return root, backup.restore(archive, root)
