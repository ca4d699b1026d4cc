"""Today's chronicle changes after every turn. If it has only gained turns, only those are parsed."""

import json
from datetime import date, timedelta
from pathlib import Path

from llmwiki import limits
from llmwiki.index.analysis import AnalysedNote, analyse_text
from llmwiki.index.catalogue import Catalogue
from llmwiki.model import id_range
from llmwiki.vault.obsidian import Obsidian
from llmwiki.vault.scan import UnreadableNoteError, checksum, read_note


def remember(catalogue: Catalogue, note: int, found: AnalysedNote) -> None:
    """Keep what `new_turns` needs, for as long as the day is recent."""
    recent = date.today() - timedelta(1)
    if found.open_end and found.note.days[0] >= recent:
        catalogue.db.execute("DELETE FROM growing WHERE day < ?", [recent.isoformat()])
        row = note, found.note.days[0].isoformat(), found.open_end, found.checksum, found.whole
        catalogue.db.execute("INSERT OR REPLACE INTO growing VALUES (?, ?, ?, ?, ?)", row)


def new_turns(catalogue: Catalogue, root: Path, path: str, obsidian: Obsidian) -> tuple[int, AnalysedNote] | None:
    """A note's id, and a digest with only its new entries. None unless that gives what parsing it all would."""
    sql = (
        "SELECT id, length, checksum, whole, language, passages FROM growing CROSS JOIN notes USING (id) WHERE path = ?"
    )
    if not (known := catalogue.db.execute(sql, [path]).fetchone()):
        return None
    note, length, earlier, whole, language, passages = known
    try:
        text = read_note(root / path)
    except UnreadableNoteError:
        return None
    if checksum(text[:length]) != earlier or text.count("\n") > limits.NOTE_LINES:
        return None
    found = analyse_text(path, text[: text.index("\n") + 1] + text[length:], obsidian, language, passages + 1)
    if not found.open_end or found.note.tags or not _stands_apart(catalogue, note, found):
        return None
    return note, found._replace(checksum=checksum(text), open_end=len(text), whole=f"{whole} {found.whole}")


def _stands_apart(catalogue: Catalogue, note: int, found: AnalysedNote) -> bool:
    """A turn's id, a heading's terms and the limits count once for the whole note."""
    [links] = catalogue.column("SELECT count(*) FROM links WHERE source = ?", note)
    if found.passages[-1].position > limits.NOTE_PASSAGES or links + len(found.note.links) > limits.NOTE_LINKS:
        return False
    names = [name for entry in found.passages for name in (entry.turn_id, entry.heading * (" > " in entry.heading))]
    sql = """WITH names AS (SELECT value FROM json_each(?) WHERE value != '')
        SELECT 1 FROM passages WHERE id BETWEEN ? AND ? AND (turn_id IN names OR heading IN names)"""
    return not catalogue.column(sql, json.dumps(names), *id_range(note))
