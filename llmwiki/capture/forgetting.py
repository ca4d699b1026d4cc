"""Work out the edits that forget a note or a turn, and those that clear everything that llmwiki wrote."""

import re
from codecs import BOM_UTF8
from collections.abc import Callable, Collection
from datetime import date
from typing import NamedTuple

from llmwiki.errors import NotFoundError
from llmwiki.index.turns import Turns
from llmwiki.model import Edit
from llmwiki.text.sentences import counted
from llmwiki.vault.authoring import is_untouched
from llmwiki.vault.chronicle import TURN_ID, Chronicle, TurnRecord, without_records
from llmwiki.vault.layout import conversation_tombstone, tombstone
from llmwiki.vault.scan import Listing, UnreadableNoteError, read_note
from llmwiki.vault.writer import Writer


class Removal(NamedTuple):
    summary: str
    edits: list[Edit]
    turn_ids: Collection[str] = ()


def turn_named(reference: str) -> str | None:
    """The id in a turn's id or a link to it."""
    named = re.fullmatch(rf"(?:\[\[)?(?:.*#)?\^?({TURN_ID.pattern})(?:\|.*)?(?:\]\])?", reference.strip())
    return named[1] if named else None


def turn_removal(turn_id: str, writer: Writer, turns: Turns) -> Removal:
    edits = without_turns([turn_id], writer, turns)
    if all(edit.before is None for edit in edits):
        raise NotFoundError(f"There is no turn {turn_id} in {writer.root}. `llmwiki search --json` shows turn ids.")
    return Removal(f"Forget turn {turn_id}", edits, [turn_id])


def conversation_removal(session: str, writer: Writer, turns: Turns) -> Removal:
    turn_ids, mark = turns.of_conversation(session), conversation_tombstone(session)
    edits = without_turns(turn_ids, writer, turns) + ([Edit(mark, None, b"")] if writer.read(mark) is None else [])
    return Removal(f"Forget a conversation of {counted(len(turn_ids), 'turn')}", edits, turn_ids)


def note_removal(path: str, writer: Writer, turns: Turns) -> Removal:
    """A chronicle or a round takes its turns along."""
    turn_ids = [turn.id for turn in turns.in_file(path)] or [one.turn_id for one in turns.rounds() if one.path == path]
    others = [edit for edit in without_turns(turn_ids, writer, turns) if edit.path != path]
    return Removal(f"Forget {path}", [Edit(path, writer.read(path), None), *others], turn_ids)


def everything_ours(writer: Writer, turns: Turns) -> Removal:
    edits, removed = list[Edit](), 0
    for path, day in turns.chronicles().items():
        edit, count = _without(writer, path, day, lambda record: record.ours)
        edits, removed = edits + edit, removed + count
    notes = [path for path in Listing(writer.root).stamps if path.endswith(".md") and _is_ours(writer, path)]
    edits += [Edit(path, writer.read(path), None) for path in notes]
    return Removal(f"Clear {counted(removed, 'turn')} and {counted(len(notes), 'note')}", edits)


def without_turns(turn_ids: list[str], writer: Writer, turns: Turns) -> list[Edit]:
    """Remove every copy of the turns and their rounds, and leave marks so that they are not captured again."""
    edits = [Edit(found.path, writer.read(found.path), None) for found in turns.rounds(turn_ids)]
    edits += [Edit(path, None, b"") for path in map(tombstone, turn_ids) if writer.read(path) is None]
    days, unwanted = turns.chronicles(), set(turn_ids)
    for path in days.keys() & turns.paths(turn_ids):
        edits += _without(writer, path, days[path], lambda record: record.turn.id in unwanted)[0]
    return edits


def _without(writer: Writer, path: str, day: date, unwanted: Callable[[TurnRecord], bool]) -> tuple[list[Edit], int]:
    """The edit of a chronicle, if it needs one, and the number of turns that it loses."""
    chronicle = Chronicle(read_note(writer.root / path), path, day)
    if not (records := list(filter(unwanted, chronicle.records))) or not (content := writer.read(path)):
        return [], 0
    body = content.removeprefix(BOM_UTF8)  # The mark belongs to the file, not to a turn on the first line.
    kept = without_records(body, chronicle, records)
    return [Edit(path, content, kept and content.removesuffix(body) + kept)], len(records)


def _is_ours(writer: Writer, path: str) -> bool:
    try:
        return is_untouched(read_note(writer.root / path))
    except UnreadableNoteError:
        return False
