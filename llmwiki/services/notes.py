"""Read one note, and see how notes are linked and what is wrong with them."""

from datetime import date
from typing import Any

from llmwiki.index import reports
from llmwiki.index.scope import EVERYTHING, Scope
from llmwiki.index.snapshot import Snapshot
from llmwiki.index.vectors import backlog
from llmwiki.model import Note
from llmwiki.services.opening import OpenVault
from llmwiki.vault.obsidian import uri

__all__ = ["graph", "health", "locate", "note", "read", "stats", "uri"]


def note(vault: OpenVault, reference: str) -> Note:
    return vault.index.read(EVERYTHING, lambda snapshot: reports.note(snapshot, vault.root, reference))


def locate(vault: OpenVault, reference: str) -> str:
    return vault.index.read(EVERYTHING, lambda snapshot: reports.locate(snapshot, reference))


def read(vault: OpenVault, reference: str, section: str | None = None) -> tuple[str, str]:
    """A note's path, and its text as a model may see it."""
    from llmwiki.vault.reading import note_text

    def text(snapshot: Snapshot) -> tuple[str, str]:
        path = reports.locate(snapshot, reference)
        return path, note_text(vault.root, path, section, snapshot.turns.get)

    found = vault.index.read(Scope(), text)
    vault.state.add_read(found[0], date.today())
    return found


def graph(vault: OpenVault, start: str | None, end: str | None, depth: int) -> dict[str, Any]:
    return vault.index.read(EVERYTHING, lambda snapshot: reports.graph(snapshot, vault.root, start, end, depth))


def health(vault: OpenVault) -> dict[str, Any]:
    found = vault.index.read(EVERYTHING, lambda snapshot: reports.health(snapshot, vault.root))
    return found | {"unused_settings": vault.settings.unused}


def stats(vault: OpenVault) -> dict[str, Any]:
    index = vault.index
    counts = {"vault": str(vault.root), **index.read(EVERYTHING, reports.stats)}
    place = {"engine": "tantivy" if index.folder else "memory", "index": index.folder and str(index.folder)}
    return counts | place | {"vectors": backlog.coverage(index), "enabled": vault.is_on}
