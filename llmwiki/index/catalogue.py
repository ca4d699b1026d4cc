"""The SQLite catalogue of files, passages, links and dates, and the questions that it answers."""

import json
import sqlite3
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import date
from typing import Any

from llmwiki.model import POSITION_BITS, Passage, Period, Problem, id_range
from llmwiki.vault.links import resolve

# Raise this when the schema, or anything that shapes what is stored, changes. A mismatch rebuilds the index.
VERSION = 8

SCHEMA = """
CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT) WITHOUT ROWID;
-- A plain file is a note without lines that curation wrote.
CREATE TABLE files (id INTEGER PRIMARY KEY, path TEXT UNIQUE, name TEXT, stamp TEXT, skipped TEXT, plain INTEGER);
CREATE INDEX files_by_name ON files (name);
CREATE TABLE notes (
    id INTEGER PRIMARY KEY, path TEXT, title TEXT, layer TEXT, visibility TEXT, language TEXT, day TEXT,
    expires TEXT, source_tokens INTEGER, passages INTEGER, own_id TEXT, problems TEXT, properties TEXT,
    vector INTEGER, generation INTEGER
);
CREATE INDEX notes_by_day ON notes (day, id, generation, visibility);
CREATE INDEX notes_by_language ON notes (language, passages);
CREATE INDEX notes_retiring ON notes (visibility, expires) WHERE visibility = 'withheld' OR expires IS NOT NULL;
CREATE INDEX notes_by_vector ON notes (vector);
CREATE INDEX notes_by_own_id ON notes (own_id) WHERE own_id IS NOT NULL;
CREATE TABLE passages (
    id INTEGER PRIMARY KEY, heading TEXT, turn_id TEXT, project TEXT, tokens INTEGER, heading_tokens INTEGER,
    vector INTEGER, english INTEGER, text TEXT
);
CREATE INDEX passages_by_vector ON passages (vector);
CREATE TABLE links (source INTEGER, passage INTEGER, relation TEXT, written TEXT, name TEXT, target INTEGER);
CREATE INDEX links_by_source ON links (source, passage);
CREATE INDEX links_by_name ON links (name);
CREATE INDEX links_by_target ON links (target, source, passage);
CREATE INDEX links_superseding ON links (relation) WHERE relation = 'supersedes';
CREATE TABLE growing (id INTEGER PRIMARY KEY, day TEXT, length INTEGER, checksum INTEGER, whole TEXT);
CREATE TABLE overruled (passage INTEGER, origin TEXT, PRIMARY KEY (passage, origin)) WITHOUT ROWID;
CREATE INDEX overruled_by_origin ON overruled (origin);
-- Each label is a prefix and a value: name:, tag:, kind:, tool:, project:, day: (written) or mtime:.
CREATE TABLE labels (label TEXT, note INTEGER, PRIMARY KEY (label, note)) WITHOUT ROWID;
CREATE INDEX labels_by_note ON labels (note);
"""

_PASSAGE = f"""
SELECT p.id, n.path, n.title, n.layer, p.heading, p.text, n.day, p.turn_id, p.project,
       p.tokens, n.source_tokens, p.heading_tokens
FROM passages p JOIN notes n ON n.id = p.id >> {POSITION_BITS}
"""
_PAGE_CACHE_KIB = 64_000  # Ids are hashes, so rows lie all over the file.
_KEPT_PASSAGES = 40_000
_AMONG = "IN (SELECT value FROM json_each(?))"


class Catalogue:
    def __init__(self, location: str) -> None:
        # The index serialises its callers, which may be on any thread.
        self.db = sqlite3.connect(location, timeout=30, check_same_thread=False, isolation_level=None)
        self.db.execute("PRAGMA synchronous = NORMAL")
        self.db.execute(f"PRAGMA cache_size = -{_PAGE_CACHE_KIB}")
        self.meta: dict[str, Any] = {}
        self._passages: dict[int, Passage | None] = {}  # Those that were asked for in this generation.

    def read_meta(self) -> None:
        before = self.meta
        self.meta = {key: json.loads(value) for key, value in self.db.execute("SELECT key, value FROM meta")}
        if any(self.meta.get(key) != before.get(key) for key in ("build", "generation")):
            self._passages.clear()

    def write_meta(self, **values: Any) -> None:
        rows = [(key, json.dumps(value)) for key, value in values.items()]
        self.db.executemany("INSERT OR REPLACE INTO meta VALUES (?, ?)", rows)

    def column(self, sql: str, *arguments: Any) -> list[Any]:
        return [row[0] for row in self.db.execute(sql, arguments)]

    def passages(self, ids: Collection[int]) -> Iterator[Passage]:
        known = self._passages
        if len(known) > _KEPT_PASSAGES:
            known.clear()
        if missing := [identity for identity in ids if identity not in known]:
            rows = self.db.execute(f"{_PASSAGE} WHERE p.id {_AMONG}", [_array(missing)])
            known |= dict.fromkeys(missing) | {row[0]: Passage._make(row) for row in rows}
        return filter(None, map(known.__getitem__, ids))

    def passage_ids(self, notes: Iterable[int], most_each: int = -1) -> list[int]:
        sql = "SELECT id FROM passages WHERE id BETWEEN ? AND ? LIMIT ?"
        return [identity for note in notes for identity in self.column(sql, *id_range(note), most_each)]

    def vector_keys(self, passages: Iterable[int]) -> list[tuple[int, int, int]]:
        """(passage, the key of its vector, the key of its title's)"""
        sql = f"SELECT p.id, p.vector, n.vector FROM passages p JOIN notes n ON n.id = p.id >> {POSITION_BITS}"
        return self.db.execute(f"{sql} WHERE p.id {_AMONG}", [_array(passages)]).fetchall()

    def with_vectors(self, keys: Collection[int]) -> tuple[list[int], list[int]]:
        """The passages, and the notes' titles, that have these vectors. A few of each: boilerplate has thousands."""
        sql = "SELECT id FROM {} WHERE vector = ? LIMIT 4"
        passages, notes = (
            [found for key in keys for found in self.column(sql.format(table), key)] for table in ("passages", "notes")
        )
        return passages, notes

    def labelled(self, label: str) -> list[int]:
        return self.column("SELECT note FROM labels WHERE label = ?", label)

    def labelled_any(self, labels: Iterable[str]) -> list[tuple[str, int]]:
        return self.db.execute(
            f"SELECT label, note FROM labels WHERE label {_AMONG} LIMIT 200", [_array(labels)]
        ).fetchall()

    def dated(self, period: Period, prefix: str = "day") -> list[int]:
        """Notes of a period, the latest first."""
        bounds = f"{prefix}:{period.first}", f"{prefix}:{period.last}"
        notes = self.column("SELECT note FROM labels WHERE label BETWEEN ? AND ? ORDER BY label DESC", *bounds)
        return list(dict.fromkeys(notes))

    def latest(self, notes: Iterable[int], most: int) -> list[int]:
        return self.column(
            f"SELECT id FROM notes WHERE id {_AMONG} ORDER BY day DESC, path LIMIT ?", _array(notes), most
        )

    def retired(self, today: date) -> set[int]:
        """Notes that are superseded, expired or withheld."""
        expired = (note for note, day in self.meta["expiring"] if day < today.isoformat())
        return {*self.meta["retired"], *expired}

    def overruling(self, origins: Iterable[str]) -> list[tuple[str, int]]:
        """(the origin of a reversed decision, a passage that says so)"""
        return self.db.execute(
            f"SELECT origin, passage FROM overruled WHERE origin {_AMONG}", [_array(origins)]
        ).fetchall()

    def links_in(self, passages: Iterable[int]) -> list[tuple[int, int]]:
        """(passage, note that it links to)"""
        sql = f"""SELECT DISTINCT passage, target FROM json_each(?) JOIN links
            ON source = value >> {POSITION_BITS} AND passage = value WHERE target != source"""
        return self.db.execute(sql, [_array(passages)]).fetchall()

    def passages_linking_to(self, note: int, most: int) -> list[int]:
        sql = "SELECT DISTINCT passage FROM links WHERE target = ? AND source != target AND passage > 0 LIMIT ?"
        return self.column(sql, note, most)

    def backlink_counts(self, notes: Collection[int], most: int) -> dict[int, int]:
        sql = "SELECT value, (SELECT count(*) FROM (SELECT DISTINCT source FROM links WHERE target = value LIMIT ?))"
        return dict(self.db.execute(f"{sql} FROM json_each(?)", [most, _array(notes)]))

    def named(self, name: str) -> Sequence[str]:
        return self.column("SELECT path FROM files WHERE name = ?", name)

    def locate(self, reference: str) -> str | None:
        """The path that a path, link target or `id` property means."""
        exact = self.column("SELECT path FROM files WHERE path = ?", reference)
        by_id = self.column("SELECT path FROM notes WHERE own_id = ? ORDER BY path", reference)
        return next(iter(exact), None) or resolve(reference, "", self.named) or next(iter(by_id), None)

    def problems(self) -> list[Problem]:
        skipped = self.db.execute("SELECT path, skipped FROM files WHERE skipped IS NOT NULL")
        flawed = self.db.execute("SELECT path, problems FROM notes WHERE problems != ''")
        found = [Problem(*row) for row in [*skipped, *self.meta["problems"]]]
        return sorted(found + [Problem(path, line, False) for path, lines in flawed for line in lines.split("\n")])


def _array(items: Iterable[int | str]) -> str:
    return json.dumps(list(items))
