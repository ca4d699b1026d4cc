"""Do the index's work ahead of a read."""

from contextlib import AbstractContextManager

from llmwiki.index.scope import EVERYTHING
from llmwiki.index.vectors import backlog
from llmwiki.services.opening import OpenVault


def sync(vault: OpenVault, rebuild: bool = False) -> dict[str, int]:
    changes = vault.index.sync(rebuild)
    return changes._asdict() | {"embedded": backlog.embed_missing(vault.index, vault.progress, tidy=rebuild)}


def refresh(vault: OpenVault, patient: bool = True) -> object:
    """Returns a value that changes whenever anything in the index does."""
    return vault.index.read(EVERYTHING, lambda snapshot: snapshot.generation, patient)


def embed(vault: OpenVault, most: int) -> int:
    return backlog.embed_next(vault.index, most, vault.progress, wait=True)


def watching(vault: OpenVault) -> AbstractContextManager[None]:
    return vault.index.watching()
