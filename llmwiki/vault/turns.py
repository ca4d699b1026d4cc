"""The turns of a whole vault."""

import re
from collections.abc import Iterator
from pathlib import Path

from llmwiki.config.settings import Settings
from llmwiki.errors import LlmwikiError, warn
from llmwiki.model import Turn
from llmwiki.text.dates import written_day
from llmwiki.vault.chronicle import Chronicle, TurnRecord
from llmwiki.vault.layout import JOURNAL
from llmwiki.vault.links import title_of
from llmwiki.vault.scan import Listing, UnreadableNoteError, read_note


def chronicle_stamps(settings: Settings) -> dict[str, str]:
    """The chronicles' paths, each with a stamp that changes when its file does."""
    stamps = Listing(settings.vault, settings["vault.follow_symlinks"], only="chronicle").stamps
    return {path: stamps[path] for path in sorted(stamps) if path.lower().endswith(".md")}


def read_chronicle(root: Path, path: str) -> Chronicle | None:
    """None if the file is unreadable, which is said, or belongs to no day."""
    try:
        text = read_note(root / path)
    except UnreadableNoteError as error:
        warn(f"Skipped {path}: {error.reason}.")
        return None
    day = written_day(title_of(path)) or written_day(path) or written_day(text[:40])
    return Chronicle(text, path, day) if day else None


def chronicles(settings: Settings) -> Iterator[Chronicle]:
    return filter(None, (read_chronicle(settings.vault, path) for path in chronicle_stamps(settings)))


def holding(settings: Settings, turn_id: str) -> list[tuple[Chronicle, list[TurnRecord]]]:
    """Where a turn is. The files of other days are read only if those of its own day do not have it."""
    paths = list(chronicle_stamps(settings))
    own = {path for path in paths if turn_id[:8] in re.sub(r"\D", "", path)}
    found: list[tuple[Chronicle, list[TurnRecord]]] = []
    for path in sorted(paths, key=lambda path: path not in own):
        if found and path not in own:
            break
        chronicle = read_chronicle(settings.vault, path)
        if chronicle and (records := [record for record in chronicle.records if record.turn.id == turn_id]):
            found.append((chronicle, records))
    return found


def all_turns(settings: Settings) -> list[Turn]:
    if (settings.vault / JOURNAL).is_file():
        _await_write(settings)
    turns = (record.turn for chronicle in chronicles(settings) for record in chronicle.records)
    return sorted(turns, key=lambda turn: turn.when)


def _await_write(settings: Settings) -> None:
    """Half of an append reads as a wrong turn. Taking the lock waits for a live writer, and finishes for a dead one."""
    from llmwiki.vault.writer import Writer

    try:
        with Writer(settings).locked():
            pass
    except LlmwikiError as error:
        warn(f"An interrupted write could not be finished. {error}")
