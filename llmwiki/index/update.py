"""Bring the catalogue and the keyword engine in line with a listing of the vault, in one transaction."""

import json
import time
from collections import Counter
from collections.abc import Callable, Iterator
from datetime import date
from functools import cache, lru_cache
from hashlib import sha1
from pathlib import Path

from llmwiki.errors import warn
from llmwiki.index.catalogue import Catalogue
from llmwiki.index.engine import Engine
from llmwiki.model import POSITION_BITS, Progress, id_range
from llmwiki.text import citations
from llmwiki.text.inert import readable
from llmwiki.text.languages import detect
from llmwiki.text.terms import name_key, terms
from llmwiki.vault import inline
from llmwiki.vault.links import link_name, resolve, title_of
from llmwiki.vault.markdown import Piece
from llmwiki.vault.obsidian import Obsidian
from llmwiki.vault.parse import ParsedNote, parse_note
from llmwiki.vault.properties import scalars, values
from llmwiki.vault.scan import Listing, UnreadableNoteError, checksum, modified, read_note

# A file this fresh could change again without its stamp changing, on a file system with a coarse clock.
_SETTLING_SECONDS = 2.5
_MOST_WARNINGS = 5
_NOTE_ID_BITS = 63 - POSITION_BITS


class Update:
    def __init__(
        self, root: Path, obsidian: Obsidian, catalogue: Catalogue, engine: Engine, count: Callable[[str], int]
    ) -> None:
        self._root, self._obsidian, self._catalogue, self._engine = root, obsidian, catalogue, engine
        self._db = catalogue.db
        self._count = lru_cache(1024)(count)
        self._unsettled: dict[str, int] = {}
        self._skipped: list[str] = []

    def apply(self, listing: Listing, changed: list[str], removed: list[str], progress: Progress | None) -> None:
        meta = self._catalogue.meta
        # The engine commits first. If we die before the catalogue does, this list tells the next update
        # which notes to distrust.
        self._catalogue.write_meta(pending=sorted({*meta["pending"], *changed, *removed}))
        self._db.execute("BEGIN IMMEDIATE")
        try:
            for path in meta["pending"]:
                self._engine.remove(self._free_id(path))
            names = {link_name(path) for path in removed}
            for path in removed:
                self._remove(path)
            for done, path in enumerate(changed):
                if progress:
                    progress("Indexing", done, len(changed))
                if not self._remove(path):
                    names.add(link_name(path))
                self._add(path, listing.stamps[path])
            self._resolve(names)
            self._catalogue.write_meta(
                **self._summary(),
                listing=listing.fingerprint(),
                problems=listing.problems,
                unsettled=self._unsettled,
                generation=meta["generation"] + 1,
                pending=[],
            )
            self._engine.commit()
            self._db.execute("COMMIT")
        finally:
            self._engine.abandon()
            self._db.rollback()
        if progress and changed:
            progress("Indexing", len(changed), len(changed))
        for message in self._skipped[:_MOST_WARNINGS]:
            warn(message)
        if len(self._skipped) > _MOST_WARNINGS:
            warn(f"Skipped {len(self._skipped) - _MOST_WARNINGS} more; `llmwiki health` lists them.")

    def _remove(self, path: str) -> bool:
        known = self._catalogue.column("DELETE FROM files WHERE path = ? RETURNING id", path)
        for identity in known:
            self._engine.remove(identity)
            self._db.execute("DELETE FROM notes WHERE id = ?", [identity])
            self._db.execute("DELETE FROM passages WHERE id BETWEEN ? AND ?", id_range(identity))
            self._db.execute("DELETE FROM links WHERE source = ?", [identity])
            self._db.execute("DELETE FROM labels WHERE note = ?", [identity])
        return bool(known)

    def _add(self, path: str, stamp: str) -> None:
        identity, skipped = self._free_id(path), None
        if stamp:
            try:
                text = read_note(self._root / path)
                if abs(time.time() - modified(stamp)) < _SETTLING_SECONDS:
                    self._unsettled[path] = checksum(text)
                self._add_note(identity, parse_note(path, text, self._obsidian), stamp)
            except UnreadableNoteError as error:
                skipped = error.reason
                self._skipped.append(f"Skipped {path}: {skipped}.")
        self._db.execute("INSERT INTO files VALUES (?, ?, ?, ?, ?)", [identity, path, link_name(path), stamp, skipped])

    def _free_id(self, path: str) -> int:
        """Derived from the path, so that equal scores fall in the same order on every machine."""
        identity = int.from_bytes(sha1(path.encode(), usedforsecurity=False).digest()[:8]) >> (64 - _NOTE_ID_BITS)
        while self._catalogue.column("SELECT 1 FROM files WHERE id = ?", identity):
            identity = (identity + 1) % 2**_NOTE_ID_BITS
        return identity

    def _add_note(self, identity: int, note: ParsedNote, stamp: str) -> None:
        pieces = dict(_numbered(identity, note)) if note.visibility != "hidden" else {}
        bodies = {key: inline.searchable(piece.text) for key, piece in pieces.items()}
        language = detect(" ".join(list(bodies.values())[:12])) if bodies else "english"
        day = note.days[0] if note.days else date.fromtimestamp(max(modified(stamp), 86_400))
        self._db.execute(
            "INSERT INTO notes VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            [
                *(identity, note.path, readable(note.title), note.layer, note.visibility, language, day.isoformat()),
                note.expires and note.expires.isoformat(),
                self._count(citations.source_line(note.path, day.isoformat())),
                len(pieces),
                next(scalars(values(note.properties, "id")), None),
                "\n".join(note.problems),
                json.dumps(note.properties),
            ],
        )
        links = [(key, "link", target) for key, piece in pieces.items() for target in set(piece.links)]
        links += [(0, "link", target) for target in set(note.links) - {link[2] for link in links}]
        links += [(0, "supersedes", target) for target in note.supersedes]
        self._db.executemany(
            "INSERT INTO links VALUES (?, ?, ?, ?, ?, -1)", [(identity, *link, link_name(link[2])) for link in links]
        )
        if pieces:
            self._add_passages(identity, note, pieces, bodies, language)
            labels = {*note.labels, *(f"name:{name_key(name)}" for name in _names(note))}
            labels |= {f"day:{day}" for day in note.days} or {f"mtime:{day}"}
            labels |= {f"project:{piece.project}" for piece in pieces.values() if piece.project}
            self._db.executemany("INSERT INTO labels VALUES (?, ?)", [(label, identity) for label in labels])

    def _add_passages(
        self, identity: int, note: ParsedNote, pieces: dict[int, Piece], bodies: dict[int, str], language: str
    ) -> None:
        @cache
        def analysed(text: str) -> str:
            return " ".join(terms(text, language))

        names = analysed(" ".join(_names(note))) if note.layer != "chronicle" else ""
        rows, documents, headings = [], [], {}
        for key, piece in pieces.items():
            trail = [heading for heading in piece.headings if heading != note.title]
            heading = readable(" > ".join(trail[-2:]))
            headings[heading] = context = analysed(" ".join(trail[1:] if piece.turn_id else trail))
            documents.append((key, f"{names} {context} {analysed(bodies[key])}"))
            costs = self._count(citations.passage_lines(piece.text)), self._count(citations.heading_line(heading))
            rows.append((key, heading, piece.turn_id, piece.project, *costs, piece.text))
        self._db.executemany("INSERT INTO passages VALUES (?, ?, ?, ?, ?, ?, ?)", rows)
        whole = [names, names, analysed(" ".join(note.tags)), *headings.values(), *map(analysed, bodies.values())]
        self._engine.put(identity, documents, " ".join(whole))

    def _resolve(self, changed_names: set[str]) -> None:
        """New links have target -1. Old ones can change only if a file of their name came or went."""
        sql = "UPDATE links SET target = -1 WHERE name IN (SELECT value FROM json_each(?)) AND target IS NOT -1"
        self._db.execute(sql, [json.dumps(list(changed_names))])
        named = lru_cache(20_000)(self._catalogue.named)
        sql = "SELECT links.rowid, written, path FROM links JOIN files ON id = source WHERE target = -1 LIMIT 10000"
        while links := self._db.execute(sql).fetchall():
            targets = [(resolve(written, source, named), row) for row, written, source in links]
            self._db.executemany(
                "UPDATE links SET target = (SELECT id FROM files WHERE path = ?) WHERE rowid = ?", targets
            )

    def _summary(self) -> dict[str, object]:
        """What every recall needs to know of the whole vault, worked out here once."""
        languages: Counter[str] = Counter()
        retired, expiring = [], []
        for language, passages in self._db.execute("SELECT language, sum(passages) FROM notes GROUP BY language"):
            languages[language] = passages
        for note, visibility, expires in self._db.execute(
            "SELECT id, visibility, expires FROM notes WHERE visibility = 'withheld' OR expires IS NOT NULL"
        ):
            retired += [note] if visibility == "withheld" else []
            expiring += [(note, expires)] if expires else []
        retired += self._catalogue.column("""
            SELECT coalesce(target, (SELECT id FROM notes WHERE own_id = written)) AS old FROM links
            WHERE relation = 'supersedes' AND old != source""")
        return {"languages": dict((+languages).most_common()), "retired": retired, "expiring": expiring}


def _names(note: ParsedNote) -> list[str]:
    return list(dict.fromkeys([title_of(note.path), note.title, *note.aliases[:50]]))


def _numbered(identity: int, note: ParsedNote) -> Iterator[tuple[int, Piece]]:
    """Position 0 holds the properties, or the title of a note that has nothing else to be found by."""
    first, last = id_range(identity)
    if note.facts or (not note.pieces and note.layer != "chronicle"):
        linked = (target for kind, target in inline.links_and_tags(note.facts) if kind == "link")
        links = tuple(target for target in linked if target in note.links)
        project = note.pieces[0].project if note.pieces else ""
        yield first, Piece(note.facts or readable(note.title), links=links, project=project)
    yield from zip(range(first + 1, last), note.pieces, strict=False)
