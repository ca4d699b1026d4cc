"""Work out what the index stores for one note. This is the slow part of indexing, and needs no index."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from llmwiki.index.meaning.keys import meaning_key, meaning_text
from llmwiki.model import POSITION_BITS
from llmwiki.text.inert import readable
from llmwiki.text.languages import detect, is_english
from llmwiki.text.terms import name_key, terms
from llmwiki.vault import inline
from llmwiki.vault.curated import has_our_lines
from llmwiki.vault.links import title_of
from llmwiki.vault.markdown import Piece
from llmwiki.vault.obsidian import Obsidian
from llmwiki.vault.parse import ParsedNote, parse_note
from llmwiki.vault.scan import UnreadableNoteError, checksum, read_note


class Entry(NamedTuple):
    position: int
    piece: Piece
    heading: str
    terms: str
    meaning: int
    english: bool


class Digest(NamedTuple):
    note: ParsedNote
    checksum: int
    plain: bool
    language: str = "english"
    entries: tuple[Entry, ...] = ()
    whole: str = ""  # The terms of the note as one document.
    names: tuple[str, ...] = ()


def digest(root: Path, path: str, obsidian: Obsidian) -> Digest | str:
    """The digest, or the reason why the note is skipped."""
    try:
        text = read_note(root / path)
    except UnreadableNoteError as error:
        return error.reason
    note = parse_note(path, text, obsidian)
    pieces = dict(_numbered(note)) if note.visibility != "hidden" else {}
    plain = not has_our_lines(text)
    if not pieces:
        return Digest(note, checksum(text), plain)
    bodies = [inline.searchable(piece.text) for piece in pieces.values()]
    language = detect(" ".join(bodies[:12]))

    @cache
    def analysed(source: str) -> str:
        return " ".join(terms(source, language))

    names = list(dict.fromkeys([title_of(path), note.title, *note.aliases[:50]]))
    name_terms = analysed(" ".join(names)) if note.layer != "chronicle" else ""
    entries, headings = [], {}
    for (position, piece), body in zip(pieces.items(), bodies, strict=True):
        trail = [heading for heading in piece.headings if heading != note.title]
        heading = readable(" > ".join(trail[-2:]))
        headings[heading] = context = analysed(" ".join(trail[1:] if note.layer == "chronicle" else trail))
        meaning = meaning_key(meaning_text(heading, piece.text, note.layer))
        searched = f"{name_terms} {context} {analysed(body)}"
        entries.append(Entry(position, piece, heading, searched, meaning, is_english(body, language)))
    whole = [name_terms, name_terms, analysed(" ".join(note.tags)), *headings.values(), *map(analysed, bodies)]
    return Digest(note, checksum(text), plain, language, tuple(entries), " ".join(whole), tuple(map(name_key, names)))


def _numbered(note: ParsedNote) -> Iterator[tuple[int, Piece]]:
    """Position 0 holds the properties, or the title of a note that has nothing else to be found by."""
    if note.facts or (not note.pieces and note.layer != "chronicle"):
        linked = (target for kind, target in inline.links_and_tags(note.facts) if kind == "link")
        links = tuple(target for target in linked if target in note.links)
        project = note.pieces[0].project if note.pieces else ""
        yield 0, Piece(note.facts or readable(note.title), links=links, project=project)
    yield from zip(range(1, 2**POSITION_BITS), note.pieces, strict=False)
