"""A note's text as a model may see it: no comments, and nothing that the user keeps out of recall."""

from collections.abc import Callable
from functools import cache

from llmwiki.config.settings import Settings
from llmwiki.errors import NotFoundError, warn
from llmwiki.model import Turn
from llmwiki.text.inert import inert, readable
from llmwiki.text.sentences import shortened
from llmwiki.vault.formats import curated, memo_lines, memo_pages, owners
from llmwiki.vault.formats.chronicle import Chronicle, title_line
from llmwiki.vault.formats.rounds import read_round
from llmwiki.vault.markdown.body import without_comments
from llmwiki.vault.markdown.encoded import without_encoded
from llmwiki.vault.markdown.properties import split_properties
from llmwiki.vault.markdown.sections import part_text
from llmwiki.vault.obsidian import Obsidian
from llmwiki.vault.parse import ParsedNote, drawing_text, owner_within, parse_note
from llmwiki.vault.storage.scan import UnreadableNoteError, read_note

Supports = Callable[[str, str], bool]  # Whether the turn with some id exists, and bears out a statement.
Holds = Callable[[str, str, str], bool]  # Whether the memo with some id holds, on that page and in those words.


def note_text(
    settings: Settings,
    path: str,
    section: str | None,
    turn_by_id: Callable[[str], Turn | None],
    opens: Callable[[str], bool] = lambda _: True,
    supports: Supports = lambda *_: True,
    holds: Holds = lambda *_: True,
    even_withheld: bool = False,
) -> str:
    """`section` is a heading or a `^block`. `opens` says whose passages the reader may see."""
    text, obsidian = read_note(settings.vault / path), Obsidian(settings)
    note = parse_note(path, text, obsidian)
    if (kept := _open_part(note, text, opens, supports, holds)) != text:
        note = parse_note(path, text := kept, obsidian)
    if note.visibility != "shown" and not even_withheld:
        raise NotFoundError(f"{path} is a template, or the user keeps it out of memory.")
    if note.layer == "distilled" and not all(supports(note.turn_id, one.text) for one in note.pieces if note.turn_id):
        raise NotFoundError(f"{path} was made from a turn that has since been corrected or removed.")
    body = drawing_text(note, split_properties(text)[1])
    if (found := read_round(path, text)) and not found.stands_alone and (turn := turn_by_id(found.turn.id)):
        body = "\n".join([inert(spoken(turn)), "", *found.sections])
    body = without_comments(body if even_withheld else without_encoded(body))
    if not section:
        whole = "\n".join(piece.text for piece in note.pieces) if path.lower().endswith(".canvas") else body
        return f"{note.facts}\n\n{readable(whole).strip()}".strip()
    if (part := part_text(body, section.strip().lstrip("# "))) is None:
        headings = shortened(", ".join(dict.fromkeys(one.headings[-1] for one in note.pieces if one.headings)), 600)
        raise NotFoundError(f"{path} has no section {section!r}. Its headings are: {headings or 'none'}.")
    return readable(part)


def _open_part(note: ParsedNote, text: str, opens: Callable[[str], bool], supports: Supports, holds: Holds) -> str:
    """Take out of a note's text the lines of closed owners, of forgotten turns, and of memos that have ended."""
    lines = text.split("\n")
    own: dict[int, str | None] = {}
    gone: set[int] = set()
    if note.layer == "chronicle":
        for record in Chronicle(text, note.path, note.days[0]).records:
            span = range(record.lines[0], record.lines[-1] + 1)
            mine = {*record.lines, *(number for number in span if not lines[number].strip())}
            own |= dict.fromkeys(mine, owners.of_turn(record.turn))
            gone |= set() if supports(record.turn.id, "") else mine
        own.setdefault(0, "" if lines[0] == title_line(note.days[0]).strip() else None)
    else:
        gone = {number for number, line in enumerate(lines) if curated.INDEX_MARK in line}
        versions = memo_pages.read_page(note.path, text).versions if memo_pages.may_hold_memos(note.path, text) else []
        by_line = {version.line: version for version in versions}
        for span, _ in memo_lines.items(lines) if versions else ():
            marks = [lines[span.start].strip(), *memo_pages.block_ids(lines[span.start : span.stop])]
            if version := next(filter(None, map(by_line.get, marks)), None):
                own |= dict.fromkeys(span, version.owner)
                gone |= set() if holds(version.memo.id, note.path, version.memo.text) else set(span)
    is_open = cache(lambda owner: opens(owner_within(note, owner)))
    return "\n".join(line for number, line in enumerate(lines) if number not in gone and is_open(own.get(number)))


def spoken(turn: Turn) -> str:
    return readable(f"User: {turn.user}\n\nAssistant: {turn.assistant}")


def shown_text(settings: Settings, path: str, opens: Callable[[str], bool], holds: Holds) -> str:
    """The same for a note that need not exist, without the index's help. Empty if it may not be shown."""
    real = (settings.vault / path).resolve()
    if not real.is_file() or not (real.is_relative_to(settings.vault) or settings["vault.follow_symlinks"]):
        return ""
    try:
        return note_text(settings, path, None, lambda _: None, opens, holds=holds)
    except UnreadableNoteError as error:
        warn(str(error))
    except NotFoundError:
        pass
    return ""
