"""One generation of the index, as one reader may see it: the tables, and the questions that they answer."""

from collections.abc import Collection, Iterable, Sequence
from datetime import date
from functools import cached_property
from typing import Any

from llmwiki.database import AMONG, Connection, array
from llmwiki.index.keyword.engine import Searcher
from llmwiki.index.memos.view import Memos
from llmwiki.index.scope import OwnerFilter, Scope
from llmwiki.index.turns.view import Turns
from llmwiki.index.vectors.store import VectorStore
from llmwiki.model import POSITION_BITS, Passage, Period, Problem, Trait, id_range, note_of
from llmwiki.text.tokens import Counter
from llmwiki.vault.formats.owners import ALSO
from llmwiki.vault.storage.synced import is_conflict_copy

# Raise this when the schema, or anything that shapes what is stored, changes. A mismatch rebuilds the index.
VERSION = 27

SCHEMA = """
CREATE TABLE files (id INTEGER PRIMARY KEY, path TEXT UNIQUE, name TEXT, stamp TEXT, checksum INTEGER, skipped TEXT);
CREATE INDEX files_by_name ON files (name);
CREATE TABLE notes (
    id INTEGER PRIMARY KEY, path TEXT, title TEXT, layer TEXT, visibility TEXT, language TEXT, day TEXT,
    expires TEXT, source_tokens INTEGER, passages INTEGER, own_id TEXT, problems TEXT, properties TEXT,
    vector INTEGER, generation INTEGER, turn_id TEXT
);
CREATE INDEX notes_by_day ON notes (day, id, generation, visibility);
CREATE INDEX notes_by_language ON notes (language, passages);
CREATE INDEX notes_retiring ON notes (visibility, expires) WHERE visibility = 'withheld' OR expires IS NOT NULL;
CREATE INDEX notes_by_vector ON notes (vector);
CREATE INDEX notes_by_own_id ON notes (own_id) WHERE own_id IS NOT NULL;
CREATE TABLE passages (
    id INTEGER PRIMARY KEY, heading TEXT, turn_id TEXT, project TEXT, owner TEXT, traits INTEGER,
    before INTEGER, after INTEGER, tokens INTEGER, heading_tokens INTEGER, vector INTEGER,
    english INTEGER, memo TEXT, day TEXT, text TEXT
);
CREATE INDEX passages_by_vector ON passages (vector);
CREATE INDEX passages_by_turn ON passages (turn_id) WHERE turn_id != '';
CREATE INDEX passages_by_memo ON passages (memo) WHERE memo != '';
CREATE INDEX memos_by_owner ON passages (owner) WHERE memo != '';
CREATE TABLE links (source INTEGER, passage INTEGER, relation TEXT, written TEXT, name TEXT, target INTEGER);
CREATE INDEX links_by_source ON links (source, passage);
CREATE INDEX links_by_name ON links (name);
CREATE INDEX links_by_target ON links (target, source, passage);
CREATE INDEX links_superseding ON links (relation) WHERE relation = 'supersedes';
-- Each label is a prefix and a value: name:, tag:, kind:, tool:, project:, owner:, day: (written) or mtime:.
-- block:ID:POSITION says which passage a block id names.
CREATE TABLE labels (label TEXT, note INTEGER, PRIMARY KEY (label, note)) WITHOUT ROWID;
CREATE INDEX labels_by_note ON labels (note);
CREATE TABLE mentions (passage INTEGER, key INTEGER, PRIMARY KEY (passage, key)) WITHOUT ROWID;
CREATE INDEX mentions_by_key ON mentions (key);
"""

_PASSAGES = f"""
SELECT p.id, n.path, n.title, n.layer, p.heading, p.text, iif(p.day = '', n.day, p.day), p.turn_id, p.project, p.owner,
       p.traits, p.before, p.after, p.tokens, n.source_tokens, p.heading_tokens, p.memo
FROM json_each(?) CROSS JOIN passages p ON p.id = value CROSS JOIN notes n ON n.id = p.id >> {POSITION_BITS}
"""
_ATTACHED = ("raw", "distilled")


class Snapshot:
    """Answers queries for one reader. Ids may be of anything, but only what is in scope becomes text or a path."""

    def __init__(
        self, db: Connection, meta: dict[str, Any], words: Searcher, turns: Turns, vectors: VectorStore, count: Counter
    ) -> None:
        self.db, self.meta, self._searcher, self.vectors, self.count_tokens = db, meta, words, vectors, count
        self.turns, self.scope, self.memos = turns, turns.scope, Memos(turns)
        self.generation: tuple[str, int] = meta["build"], meta["generation"]
        named = [owner.partition(ALSO)[0] for owner in meta["owners"] if owner[0].isalnum()]
        self.owners = OwnerFilter(turns.scope, lambda: [*turns.projects(), *named])

    def under(self, scope: Scope) -> "Snapshot":
        """Return the same generation for another reader."""
        return Snapshot(self.db, self.meta, self._searcher, self.turns.under(scope), self.vectors, self.count_tokens)

    @property
    def size(self) -> int:
        """The number of passages, in any scope."""
        return sum(self.meta["languages"].values())

    @cached_property
    def open_owners(self) -> list[str]:
        return ["", *filter(self.owners.opens, self.meta["owners"])]

    @property
    def has_closed_owners(self) -> bool:
        return len(self.open_owners) <= len(self.meta["owners"])

    @cached_property
    def keywords(self) -> Searcher:
        return self._searcher.narrowed(self.open_owners if self.has_closed_owners else None, self._closed)

    def passages(self, ids: Collection[int]) -> list[Passage]:
        """Load those of the passages that the reader may see, in the order given."""
        wanted = [identity for identity in ids if note_of(identity) not in self._closed]
        found = (Passage(*row) for row in self.db.execute(_PASSAGES, [array(dict.fromkeys(wanted))]))
        known, label = self.scope.known, self.owners.other_project
        passages = [
            one._replace(other_project=name) if (name := label(one.owner)) else one
            for one in found
            if self.owners.opens(one.owner) and known.isdisjoint([one.turn_id, one.path, one.memo])
        ]
        return self._standing(passages)

    def _standing(self, passages: list[Passage]) -> list[Passage]:
        """Drop a round whose turn is hidden or gone, and what was made from a turn that no longer says it."""
        attached = {one.turn_id for one in passages if one.turn_id and one.layer in _ATTACHED}
        detached = attached.difference(self.turns.ids(attached)) if attached else ()
        self.memos.versions(one.memo for one in passages if one.memo)  # They are judged faster together.

        copied = {one.turn_id for one in passages if one.turn_id and is_conflict_copy(one.path)}
        homes = {turn.id: turn.path for turn in self.turns.all(copied)} if copied else {}

        def stands(one: Passage) -> bool:
            if homes.get(one.turn_id, one.path) != one.path and is_conflict_copy(one.path):
                return False
            if one.memo:
                return self.memos.is_current(one.memo, one.path, one.text)
            if one.layer in _ATTACHED and one.turn_id:
                return one.turn_id not in detached and (
                    one.layer == "raw" or self.turns.supports(one.turn_id, one.text)
                )
            return one.layer != "chronicle" or one.turn_id not in self.turns.forgotten

        return list(filter(stands, passages))

    @cached_property
    def _closed(self) -> set[int]:
        """The notes that are out of scope."""
        closed = set() if self.scope.everything else set(self.meta["withheld"])
        closed.update(self.meta.get("outdated", ()))
        if self.scope.include or self.scope.exclude:
            notes = self.db.execute("SELECT id, path FROM files WHERE stamp != ''")
            closed |= {note for note, path in notes if not self.scope.opens_path(path)}
        return closed | self.retired(self.scope.valid_on) if self.scope.valid_on else closed

    def admits(self, path: str) -> bool:
        sql = "SELECT id, visibility, turn_id FROM notes WHERE id = (SELECT id FROM files WHERE path = ?)"
        if self.scope.everything or not (row := self.db.execute(sql, [path]).fetchone()):
            return self.scope.opens_path(path)
        note, visibility, turn_id = row
        if visibility != "shown" or note in self._closed or (turn_id and not self.turns.ids([turn_id])):
            return False
        return any(map(self.owners.opens, self.owners_in(path) or [""]))

    def owners_in(self, path: str) -> list[str]:
        sql = "SELECT DISTINCT owner FROM passages WHERE id BETWEEN ? AND ?"
        notes = self.db.column("SELECT id FROM files WHERE path = ?", path)
        return [owner for note in notes for owner in self.db.column(sql, *id_range(note))]

    def passage_ids(self, notes: Iterable[int], most_each: int = -1) -> list[int]:
        sql = "SELECT id FROM passages WHERE id BETWEEN ? AND ? LIMIT ?"
        return [identity for note in notes for identity in self.db.column(sql, *id_range(note), most_each)]

    def passages_of_turns(self, turn_ids: Iterable[str], most_each: int) -> list[int]:
        """Find the last passages of each turn, where a long one concludes."""
        sql = "SELECT id FROM passages WHERE turn_id != '' AND turn_id = ? ORDER BY id DESC LIMIT ?"
        return [identity for turn_id in turn_ids for identity in reversed(self.db.column(sql, turn_id, most_each))]

    def openings(self, turn_ids: Iterable[str]) -> list[int]:
        """Find the first passage of each turn, in its chronicle."""
        sql = f"SELECT id FROM passages WHERE turn_id != '' AND turn_id {AMONG} AND traits & ? AND NOT before"
        return self.db.column(sql, array(turn_ids), int(Trait.USER))

    def vector_keys(self, passages: Iterable[int]) -> list[tuple[int, int, int]]:
        """Return each passage with the key of its vector, and the key of its title's."""
        sql = f"SELECT p.id, p.vector, n.vector FROM passages p JOIN notes n ON n.id = p.id >> {POSITION_BITS}"
        return self.db.execute(f"{sql} WHERE p.id {AMONG}", [array(passages)]).fetchall()

    def all_vector_keys(self) -> list[int]:
        return self.db.column("SELECT vector FROM passages UNION SELECT vector FROM notes WHERE vector IS NOT NULL")

    def with_vectors(self, keys: Collection[int]) -> tuple[list[int], list[int]]:
        """Find a few passages and titles for each of these vectors. Boilerplate has thousands."""
        sql = "SELECT id FROM {} WHERE vector = ? LIMIT 4"
        passages, notes = (
            [found for key in keys for found in self.db.column(sql.format(table), key)]
            for table in ("passages", "notes")
        )
        return passages, notes

    def labelled(self, label: str) -> list[int]:
        return self.db.column("SELECT note FROM labels WHERE label = ?", label)

    def labelled_any(self, labels: Iterable[str]) -> list[tuple[str, int]]:
        sql = f"SELECT label, note FROM labels WHERE label {AMONG} LIMIT 200"
        return self.db.execute(sql, [array(labels)]).fetchall()

    def dated(self, period: Period, prefix: str = "day") -> list[int]:
        """List the notes of a period, the latest first."""
        bounds = f"{prefix}:{period.first}", f"{prefix}:{period.last}"
        notes = self.db.column("SELECT note FROM labels WHERE label BETWEEN ? AND ? ORDER BY label DESC", *bounds)
        return list(dict.fromkeys(notes))

    def latest(self, notes: Iterable[int], most: int) -> list[int]:
        sql = f"SELECT id FROM notes WHERE id {AMONG} ORDER BY day DESC, path LIMIT ?"
        return self.db.column(sql, array(notes), most)

    def retired(self, today: date) -> set[int]:
        """Find the notes that are superseded or have expired."""
        expired = (note for note, day in self.meta["expiring"] if day < today.isoformat())
        return {*self.meta["superseded"], *expired}

    def passages_of_memos(self, memo_ids: Iterable[str]) -> list[int]:
        return self.db.column(f"SELECT id FROM passages WHERE memo != '' AND memo {AMONG}", array(memo_ids))

    @cached_property
    def memo_passages(self) -> set[int]:
        """The passages that are memos, of the owners and notes that are open."""
        found = self.db.column(f"SELECT id FROM passages WHERE memo != '' AND owner {AMONG}", array(self.open_owners))
        return {key for key in found if note_of(key) not in self._closed}

    def links_in(self, passages: Iterable[int]) -> list[tuple[int, int]]:
        """Return each passage with each note that it links to."""
        sql = f"""SELECT DISTINCT passage, target FROM json_each(?) JOIN links
            ON source = value >> {POSITION_BITS} AND passage = value WHERE target != source"""
        return self.db.execute(sql, [array(passages)]).fetchall()

    def passages_linking_to(self, note: int, most: int) -> list[int]:
        sql = "SELECT DISTINCT passage FROM links WHERE target = ? AND source != target AND passage > 0 LIMIT ?"
        return self.db.column(sql, note, most)

    def backlink_counts(self, notes: Collection[int], most: int) -> dict[int, int]:
        sql = "SELECT value, (SELECT count(*) FROM (SELECT DISTINCT source FROM links WHERE target = value LIMIT ?))"
        return dict(self.db.execute(f"{sql} FROM json_each(?)", [most, array(notes)]))

    def named(self, name: str) -> Sequence[str]:
        return list(filter(self.admits, self.db.column("SELECT path FROM files WHERE name = ?", name)))

    def problems(self) -> list[Problem]:
        skipped = self.db.execute("SELECT path, skipped FROM files WHERE skipped IS NOT NULL")
        flawed = self.db.execute("SELECT path, problems FROM notes WHERE problems != ''")
        found = [Problem(*row) for row in [*skipped, *self.meta["problems"]]]
        return sorted(found + [Problem(path, line, False) for path, lines in flawed for line in lines.split("\n")])
