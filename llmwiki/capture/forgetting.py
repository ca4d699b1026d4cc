"""Work out the edits that forget a note or a turn, and those that clear everything that llmwiki wrote."""

import re
from codecs import BOM_UTF8
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import NamedTuple

from llmwiki.errors import InputError, NotFoundError
from llmwiki.model import Change, Edit
from llmwiki.vault.authoring import is_untouched
from llmwiki.vault.chronicle import Chronicle, TurnRecord, without_records
from llmwiki.vault.layout import tombstone
from llmwiki.vault.properties import split_properties, texts
from llmwiki.vault.rounds import round_path
from llmwiki.vault.scan import Listing, UnreadableNoteError, read_note
from llmwiki.vault.turns import chronicles, holding, read_chronicle
from llmwiki.vault.writer import Writer

CLEAR_PHRASE = "clear my memory"
_TURN_ID = re.compile(r"(?:\[\[)?(?:.*#)?\^?(\d{8}-\d{4}-[0-9a-f]{12}(?:-\d+)?)(?:\|.*)?(?:\]\])?")


class Removal(NamedTuple):
    summary: str
    edits: list[Edit]
    turn_ids: Collection[str] = ()


# The further edits that take out what was curated from some turns, and from the files that are being removed.
Derived = Callable[[Writer, Collection[str], Collection[str]], list[Edit]]


def turn_named(reference: str) -> str | None:
    """The id in a turn's id or a link to it."""
    return named[1] if (named := _TURN_ID.fullmatch(reference.strip())) else None


def forget(writer: Writer, reference: str, locate: Callable[[str], str], derived: Derived, dry_run: bool) -> Change:
    """`reference` is a turn's id or a link to it, or else whatever `locate` takes for a note."""
    if turn_id := turn_named(reference):
        return _carry_out(writer, lambda: _turn_removal(writer, turn_id), derived, dry_run)
    if reference.lstrip().startswith("[[") and "#" in reference:
        raise InputError("Only a whole note or a turn can be forgotten. To remove a section, edit the note.")
    path = locate(reference)
    return _carry_out(writer, lambda: _note_removal(writer, path), derived, dry_run)


def clear(writer: Writer, phrase: str | None, derived: Derived) -> Change:
    if phrase is not None and phrase.lower().split() != CLEAR_PHRASE.split():
        raise InputError(f'Nothing was cleared. To confirm, the phrase must be "{CLEAR_PHRASE}".')
    return _carry_out(writer, lambda: _everything_ours(writer), derived, dry_run=phrase is None)


def _carry_out(writer: Writer, plan: Callable[[], Removal], derived: Derived, dry_run: bool) -> Change:
    from llmwiki.vault.history import describe

    def in_full() -> tuple[str, list[Edit]]:
        summary, edits, turn_ids = plan()
        return summary, edits + derived(writer, turn_ids, {edit.path for edit in edits if edit.after is None})

    if dry_run:
        return describe(*in_full(), undoes=None)
    with writer.locked():
        return writer.change(*in_full())


def _turn_removal(writer: Writer, turn_id: str) -> Removal:
    edits = list(_traces(writer, [turn_id]))
    for chronicle, records in holding(writer.settings, turn_id):
        edits += _without(writer, chronicle, records)
    if all(edit.before is None for edit in edits):
        raise NotFoundError(f"There is no turn {turn_id} in {writer.root}. `llmwiki search --json` shows turn ids.")
    return Removal(f"Forget turn {turn_id}", edits, [turn_id])


def _note_removal(writer: Writer, path: str) -> Removal:
    content = writer.read(path)
    edits, turn_ids = [Edit(path, content, None)], []
    if path.lower().startswith("chronicle/") and (chronicle := read_chronicle(writer.root, path)):
        turn_ids = [record.turn.id for record in chronicle.records]
        edits += _traces(writer, turn_ids)
    elif path.startswith("raw/"):
        properties = split_properties((content or b"").decode("utf-8-sig", "replace"))[0]
        edits += _tombstones(writer, filter(_TURN_ID.fullmatch, texts(properties, "turn")))
    return Removal(f"Forget {path}", edits, turn_ids)


def _traces(writer: Writer, turn_ids: list[str]) -> Iterator[Edit]:
    """Remove what was made from the turns, and leave a mark so that they are not captured or imported again."""
    for path in map(round_path, turn_ids):
        if (content := writer.read(path)) is not None:
            yield Edit(path, content, None)
    yield from _tombstones(writer, turn_ids)


def _tombstones(writer: Writer, turn_ids: Iterable[str]) -> Iterator[Edit]:
    return (Edit(path, None, b"") for path in map(tombstone, turn_ids) if writer.read(path) is None)


def _without(writer: Writer, chronicle: Chronicle, records: list[TurnRecord]) -> list[Edit]:
    content = writer.read(chronicle.path) if records else None
    if not content:
        return []
    mark = BOM_UTF8 * content.startswith(BOM_UTF8)  # It belongs to the file, not to a turn on the first line.
    kept = without_records(content.removeprefix(mark), chronicle, records)
    return [Edit(chronicle.path, content, kept and mark + kept)]


def _everything_ours(writer: Writer) -> Removal:
    edits, turns = [], 0
    for chronicle in chronicles(writer.settings):
        ours = [record for record in chronicle.records if record.ours]
        edits += _without(writer, chronicle, ours)
        turns += len(ours)
    notes = [path for path in Listing(writer.root).stamps if path.endswith(".md") and _is_ours(writer, path)]
    edits += [Edit(path, writer.read(path), None) for path in notes]
    return Removal(f"Clear {turns:,} turn{'s' * (turns != 1)} and {len(notes):,} note{'s' * (len(notes) != 1)}", edits)


def _is_ours(writer: Writer, path: str) -> bool:
    try:
        return is_untouched(read_note(writer.root / path))
    except UnreadableNoteError:
        return False
