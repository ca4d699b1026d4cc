"""Put a turn or a note into the vault, and list the turns."""

from typing import Any

from llmwiki.index.scope import EVERYTHING
from llmwiki.index.turns import Turns, warn_of_unreadable
from llmwiki.model import Exchange, Names, Turn
from llmwiki.services import notes
from llmwiki.services.opening import OpenVault, unless_off


@unless_off(lambda: None)
def capture(vault: OpenVault, exchange: Exchange) -> Turn | None:
    return vault.recorder.capture(exchange)


def turns(vault: OpenVault) -> list[Turn]:
    def every(table: Turns) -> list[Turn]:
        warn_of_unreadable(table)
        return table.all()

    vault.finish_write(wait=True)
    return vault.index.turns.read(EVERYTHING, every)


def save(vault: OpenVault, title: str, body: str, supersedes: Names = None, **properties: Any) -> str:
    """`properties` are the other fields of a `Draft`."""
    from llmwiki.capture import saving

    vault.require_on()
    names = [supersedes] if isinstance(supersedes, str) else supersedes or ()
    replaced = [notes.locate(vault, name) for name in names if name]
    return saving.save(vault.writer, saving.Draft(title, body, supersedes=replaced, **properties))
