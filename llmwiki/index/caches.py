"""A vault's cache and state folders are named by a hash of its path. A label in the first says which path that is."""

from collections.abc import Iterator
from pathlib import Path

from llmwiki.config.settings import Settings
from llmwiki.files import load_json, save_json

_LABEL = "vault.json"


def label(settings: Settings) -> None:
    save_json(settings.vault_cache / _LABEL, {"path": str(settings.vault)})


def of_other_vaults(settings: Settings) -> Iterator[tuple[Path, Path, str | None]]:
    """The cache folder and the state folder of each, and the vault's path if it is known."""
    own, homes = settings.vault_cache.name, (settings.vault_cache.parent, settings.vault_state.parent)
    for name in sorted({folder.name for home in homes for folder in home.glob("[0-9a-f]" * len(own))} - {own}):
        yield homes[0] / name, homes[1] / name, load_json(homes[0] / name / _LABEL).get("path")
