"""The table of turns: a row for each, with its raw round.

It has a database of its own, so that capture, forgetting, curation and the map never wait for the keyword index.
"""

import json
import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import date, datetime
from pathlib import Path
from typing import Any, NamedTuple, TypeVar
from zlib import crc32

from llmwiki.config.settings import Settings
from llmwiki.errors import DamagedDataError, warn
from llmwiki.index import caches, lessons, rules
from llmwiki.index.scope import OwnerFilter, Scope
from llmwiki.model import Progress, Turn
from llmwiki.state.database import AMONG, Connection, Database, array, translated_errors
from llmwiki.vault import chronicle
from llmwiki.vault.chronicle import TurnRecord
from llmwiki.vault.layout import conversation_tombstone, tombstone_names
from llmwiki.vault.obsidian import Obsidian
from llmwiki.vault.owners import of_project
from llmwiki.vault.scan import Listing, UnreadableNoteError, checksum, is_settled, read_note

T = TypeVar("T")

_VERSION = 6
_SCHEMA = """
-- `length` is set for a chronicle that ends with a turn, so that only what is added after it needs parsing.
CREATE TABLE files (
    path TEXT PRIMARY KEY, stamp TEXT, settled INTEGER, kind TEXT, shown INTEGER, problem TEXT, checksum INTEGER,
    length INTEGER, day TEXT, has_entries INTEGER, has_own_text INTEGER
) WITHOUT ROWID;
CREATE INDEX files_unsettled ON files (settled) WHERE NOT settled;
CREATE INDEX files_by_kind ON files (kind) WHERE kind != '';
-- A turn is `forgotten` if there is a tombstone for its `origin`, or for its `conversation`. A sync can bring one back.
CREATE TABLE turns (
    path TEXT, id TEXT, instant REAL, session TEXT, project TEXT, linkable INTEGER, checksum INTEGER, origin TEXT,
    conversation TEXT, abandoned INTEGER, corrected INTEGER, forgotten INTEGER, branch TEXT, content TEXT
);
CREATE TABLE tombstones (name TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE INDEX turns_forgotten ON turns (id) WHERE forgotten;
CREATE INDEX turns_by_path ON turns (path, instant, id, checksum, project);
CREATE INDEX turns_by_id ON turns (id);
CREATE INDEX turns_by_project ON turns (project, instant);
CREATE INDEX turns_by_session ON turns (session, instant);
CREATE TABLE rounds (path TEXT PRIMARY KEY, turn TEXT, tools TEXT) WITHOUT ROWID;
CREATE INDEX rounds_by_turn ON rounds (turn);
"""
_IS_FORGOTTEN = "(origin IN tombstones OR conversation IN tombstones)"
_FILES_PER_COMMIT = 100  # A capture waits for no more than these.


class Round(NamedTuple):
    path: str
    turn_id: str
    tools: list[str]


class TurnPlace(NamedTuple):
    """Where a turn stands. Without a session, a project's turns follow each other unless an hour lies between."""

    conversation: str
    instant: float
    branch: str | None
    previous: str | None
    following: str | None


class Recent(NamedTuple):
    instant: float
    row: int
    id: str
    session: str | None
    branch: str | None


class Turns:
    """One unchanging view. Of a turn with several copies, the one in `chronicle/` with the shortest path counts.

    A forgotten turn that is back in some file is not there, whatever the scope, but for `with_forgotten`.
    """

    def __init__(self, db: Connection, scope: Scope, with_forgotten: bool = False) -> None:
        self._db = db
        self.forgotten = frozenset(db.column("SELECT id FROM turns WHERE forgotten"))
        self._shown = "TRUE" if scope.everything else "shown"
        self.scope, self.owners = scope, OwnerFilter(scope, self.projects)
        if scope.include or scope.exclude:
            closed = [
                path for path in db.column("SELECT path FROM files WHERE kind != ''") if not scope.opens_path(path)
            ]
            self._shown += f" AND path NOT IN ({_quoted(closed)})"
        condition = self._shown if scope.everything else f"{self._shown} AND NOT abandoned"
        condition += " AND NOT forgotten" if self.forgotten and not with_forgotten else ""
        self._of_any_project = _source(condition)
        if scope.modes and (closed := [one for one in self.projects() if not self.owners.opens(of_project(one))]):
            condition += f" AND coalesce(project, '') NOT IN ({_quoted(closed)})"
        self._source = _source(condition)

    def under(self, scope: Scope) -> "Turns":
        return Turns(self._db, scope)

    def with_forgotten(self) -> "Turns":
        return Turns(self._db, self.scope, with_forgotten=True)

    def supports(self, turn_id: str, statement: str = "") -> bool:
        """Whether a turn exists, in any scope, and if a person has corrected it, still has the statement's words."""
        sql = "SELECT iif(corrected, content, '') FROM turns WHERE id = ? AND NOT forgotten"
        copies = self._db.column(sql, turn_id)
        corrected = (f"{turn.user} {turn.assistant}" for turn in map(_turn, filter(None, copies)))
        return bool(copies) and all(_words(statement) <= _words(said) for said in corrected)

    def matching(self, pattern: str) -> list[str]:
        """The ids that fit a glob. Of a turn that stands twice in a file, only the first."""
        sql = f"SELECT id FROM {self._source} WHERE id IN (SELECT id FROM turns WHERE id GLOB ?) AND id = origin"
        return sorted(set(self._db.column(sql, pattern)))

    def origins(self, among: Iterable[str]) -> list[str]:
        return self._db.column(f"SELECT DISTINCT origin FROM turns WHERE id {AMONG}", array(among))

    def ids(self, among: Iterable[str] | None = None) -> list[str]:
        """Oldest first."""
        return list(self.checksums(among))

    def checksums(self, among: Iterable[str] | None = None) -> dict[str, int]:
        """By id, oldest first. A checksum changes when a person edits the turn."""
        return dict(self._select("checksum", among))

    def instants(self, among: Iterable[str] | None = None) -> dict[str, float]:
        """By id, oldest first."""
        return dict(self._select("instant", among))

    def all(self, among: Iterable[str] | None = None) -> list[Turn]:
        """Oldest first."""
        return [_turn(content) for _, content in self._select("content", among)]

    def get(self, turn_id: str) -> Turn | None:
        return next(iter(self.all([turn_id])), None)

    def projects(self) -> list[str]:
        """The project ids of all turns, whatever the scope. Stepping from one to the next reads few rows."""
        step = "SELECT min(project) FROM turns WHERE project > "
        sql = f"WITH ids(id) AS ({step} '' UNION ALL SELECT ({step} ids.id) FROM ids WHERE ids.id IS NOT NULL)"
        return self._db.column(f"{sql} SELECT id FROM ids WHERE id IS NOT NULL")

    def places(self, among: Iterable[str]) -> dict[str, TurnPlace]:
        beside = """(
            SELECT id FROM turns o INDEXED BY turns_by_session WHERE o.session IS t.session AND o.instant {0}= t.instant
            AND o.instant {1} t.instant {2} iif(t.session IS NULL, 3600, 1e9) AND o.project IS t.project
            AND (o.instant, o.rowid) {0} (t.instant, t.rowid) AND o.id != t.id AND NOT o.abandoned AND NOT o.forgotten
            ORDER BY instant {3}, rowid {3} LIMIT 1)"""
        previous, following = beside.format("<", ">", "-", "DESC"), beside.format(">", "<", "+", "ASC")
        instant = "instant + rowid % 1000000 * 1e-6"  # Turns of one second keep the order in which they were written.
        columns = f"id, coalesce(session, path), {instant}, branch, {previous}, {following}"
        sql = f"SELECT {columns} FROM turns t WHERE id {AMONG}"
        return {row[0]: TurnPlace(*row[1:]) for row in self._db.execute(sql, [array(among)])}

    def of_conversation(self, session: str) -> list[str]:
        return self._db.column(f"SELECT DISTINCT id FROM {self._source} WHERE session = ? ORDER BY instant", session)

    def latest(self, until: float, most: int, session: str | None = None) -> list[Recent]:
        """The latest first, of the reader's own project, or of no project if it has none."""
        own = [one for one in self.projects() if self.owners.is_own(one)] if self.scope.project else [None]
        sql = f"""SELECT instant, row, id, session, branch FROM {self._source}
            WHERE {"+" if session else ""}project IS ? AND instant <= ? AND {"session = ?" if session else "? IS NULL"}
            ORDER BY instant DESC, row DESC LIMIT {most}"""
        rows = (Recent(*row) for project in own for row in self._db.execute(sql, [project, until, session or None]))
        return sorted({row.id: row for row in rows}.values(), reverse=True)[:most]

    def linkable(self, among: Iterable[str]) -> set[str]:
        """Those whose id is a block id, which a link can lead to."""
        return {turn_id for turn_id, linkable in self._select("linkable", among) if linkable}

    def paths(self, among: Iterable[str]) -> list[str]:
        """Every file that has a copy of one of the turns."""
        return self._db.column(f"SELECT DISTINCT path FROM {self._source} WHERE id {AMONG} ORDER BY 1", array(among))

    def in_file(self, path: str, start: int = 0) -> list[Turn]:
        sql = f"SELECT content FROM {self._source} WHERE path = ? ORDER BY row LIMIT -1 OFFSET ?"
        return list(map(_turn, self._db.column(sql, path, start)))

    def chronicles(self, with_entries: bool = False) -> dict[str, date]:
        """Their paths and days. Entries are the ancestors' `### Decision:` sections."""
        sql = f"SELECT path, day FROM files WHERE kind != '' AND day != '' AND {self._shown} AND has_entries >= ?"
        return {path: date.fromisoformat(day) for path, day in self._db.execute(sql, [with_entries])}

    def rounds(self, among: Iterable[str] | None = None) -> list[Round]:
        """The raw rounds of some turns, or all, whether or not their turns are still there."""
        sql = f"SELECT path, turn, tools FROM rounds JOIN files USING (path) WHERE {self._shown}"
        rows = self._db.execute(sql) if among is None else self._db.execute(f"{sql} AND turn {AMONG}", [array(among)])
        return [Round(path, turn, json.loads(tools)) for path, turn, tools in rows]

    def rows(self, sql: str, *arguments: Any) -> list[Any]:
        """Finish a query of a table that is joined with `files`, so that it leaves out the files that are closed."""
        return self._db.execute(f"{sql} AND {self._shown}", arguments).fetchall()

    def contents(self, path: str) -> tuple[int, list[int]] | None:
        """The checksums of a chronicle and of each of its turns. None if it holds anything but turns of ours."""
        whole = self._db.column("SELECT checksum FROM files WHERE path = ? AND length AND NOT has_own_text", path)
        each = self._db.column("SELECT checksum FROM turns WHERE path = ? ORDER BY rowid", path)
        return (whole[0], each) if whole else None

    def rule_sources(self) -> tuple[list[rules.Said], list[rules.Noted]]:
        """For `index.standing` alone, which keeps projects apart itself: some rules reach beyond their own."""
        noted = list(rules.noted(self._db))
        sql = f"SELECT id FROM {self._of_any_project} WHERE id {AMONG}"
        there = {"", *self._db.column(sql, array(one.line.turn_id for one in noted))}
        # A line that is as we wrote it stands or falls with its turn.
        kept = [one for one in noted if not one.line.intact or one.line.turn_id in there]
        return rules.said(self._db, self._of_any_project), kept

    def has_abandoned(self, path: str) -> bool:
        return bool(self._db.column("SELECT 1 FROM turns WHERE path = ? AND abandoned", path))

    def problems(self) -> dict[str, str]:
        return dict(self._db.execute("SELECT path, problem FROM files WHERE kind != '' AND problem != ''"))

    def _select(self, column: str, among: Iterable[str] | None) -> Iterator[tuple[str, Any]]:
        condition, arguments = ("TRUE", []) if among is None else (f"id {AMONG}", [array(among)])
        rows = self._db.execute(
            f"""SELECT id, {column}, min(length(path) + iif('/' || path LIKE '%/chronicle/%', 0, 1e6))
            FROM {self._source} WHERE {condition} GROUP BY id ORDER BY instant, length(path), row""",
            arguments,
        )
        return (row[:2] for row in rows)


class TurnTable:
    """Safe to share between threads, and with other processes."""

    def __init__(self, settings: Settings, folder: Path | None, progress: Progress | None) -> None:
        self._settings, self._root, self._progress = settings, settings.vault, progress
        self.database = Database(folder and folder / "turns.db", _SCHEMA + rules.SCHEMA + lessons.SCHEMA, _VERSION)

    def read(self, scope: Scope, reader: Callable[[Turns], T], paths: Iterable[str] | None = None) -> T:
        """Run `reader` on the table, refreshed from the whole vault, or from only the files at `paths`."""
        listing = self._listing() if paths is None else Listing(self._root, only=paths)

        def work(listing: Listing) -> T:
            if listing.complete or listing.stamps:
                self.refresh(listing, Obsidian(self._settings, strict=not scope.everything))
            with self.database.reading() as db:
                return reader(Turns(db, scope))

        with suppress(DamagedDataError):
            return work(listing)
        with suppress(DamagedDataError), translated_errors():
            self.database.delete()
            return work(self._listing())
        self.database.move_to_memory()
        return work(self._listing())

    def refresh(self, listing: Listing, obsidian: Obsidian) -> None:
        with self.database.reading() as db:
            meta = db.meta()
            is_reshaped = meta.get("shape") != obsidian.fingerprint()
            stale, gone = _outdated(db, listing, listing.complete and meta.get("listing") == listing.fingerprint())
        if is_reshaped:
            if self.database.path:
                caches.label(self._settings)
            with self.database.writing() as db:
                db.execute("UPDATE files SET stamp = '', settled = 0, checksum = NULL, length = 0")
                db.set_meta(shape=obsidian.fingerprint(), listing="")
            return self.refresh(listing, obsidian)
        self._follow_tombstones(meta.get("tombstones"))
        if gone:  # Another process may have added a file that is newer than this listing.
            gone -= self._listing().stamps.keys()
        for start in range(0, len(stale), _FILES_PER_COMMIT):
            if self._progress and start:
                self._progress("Reading turns", start, len(stale))
            with self.database.writing() as db:
                db.set_meta(listing="")
                for path in stale[start : start + _FILES_PER_COMMIT]:
                    self._read_file(db, path, listing.stamps[path], obsidian)
        if listing.complete and (stale or meta.get("listing") != listing.fingerprint()):
            with self.database.writing() as db:
                for path in gone:
                    _remove(db, path)
                db.set_meta(listing=listing.fingerprint())
        if self._progress and len(stale) > _FILES_PER_COMMIT:
            self._progress("Reading turns", len(stale), len(stale))
        return None

    def _follow_tombstones(self, known: int | None) -> None:
        if checksum(array(tombstone_names(self._root))) != known:
            with self.database.writing() as db:
                names = array(tombstone_names(self._root))  # Again, now that no other process can store a newer list.
                db.execute("DELETE FROM tombstones")
                db.execute("INSERT INTO tombstones SELECT value FROM json_each(?)", [names])
                db.execute(f"UPDATE turns SET forgotten = NOT forgotten WHERE forgotten != {_IS_FORGOTTEN}")
                db.set_meta(tombstones=checksum(names))

    def _listing(self) -> Listing:
        return Listing.of(self._settings)

    def _read_file(self, db: Connection, path: str, stamp: str, obsidian: Obsidian) -> None:
        settled = is_settled(stamp, time.time())
        try:
            text = read_note(self._root / path) if chronicle.may_hold_turns(self._root, path, obsidian.layout) else ""
        except UnreadableNoteError as error:
            _remove(db, path)
            sql = "INSERT INTO files (path, stamp, settled, kind, problem) VALUES (?, ?, 0, 'unreadable', ?)"
            db.execute(sql, [path, stamp, error.reason])
            return
        sql, whole = "SELECT checksum, length, day FROM files WHERE path = ?", checksum(text)
        earlier, length, day = db.execute(sql, [path]).fetchone() or (None, 0, "")
        is_grown = length and checksum(text[:length]) == earlier
        if whole != earlier and not (is_grown and _extend(db, path, text, length, date.fromisoformat(day))):
            _remove(db, path)
            _add(db, path, text, obsidian)
        rules.read_file(db, self._root, path, obsidian)
        db.execute(
            "UPDATE files SET stamp = ?, settled = ?, checksum = ? WHERE path = ?", [stamp, settled, whole, path]
        )


def _source(condition: str) -> str:
    return f"(SELECT turns.rowid AS row, * FROM turns JOIN files USING (path) WHERE {condition})"


def _quoted(texts: Iterable[str]) -> str:
    """SQL's literals, for a condition that is part of every query."""
    return ", ".join(f"CAST(x'{text.encode().hex()}' AS TEXT)" for text in texts)


def _outdated(db: Connection, listing: Listing, is_known: bool) -> tuple[list[str], set[str]]:
    """The files to read again, and those that are gone."""
    if is_known:
        return [path for path in db.column("SELECT path FROM files WHERE NOT settled") if path in listing.stamps], set()
    notes: Mapping[str, str] = {path: stamp for path, stamp in listing.stamps.items() if path.lower().endswith(".md")}
    sql = "SELECT path, iif(settled, stamp, '') FROM files"
    known = dict(db.execute(sql) if listing.complete else db.execute(f"{sql} WHERE path {AMONG}", [array(notes)]))
    return sorted(path for path, stamp in notes.items() if known.get(path) != stamp), known.keys() - notes.keys()


def _remove(db: Connection, path: str) -> None:
    for table in ("files", "turns", "rounds", "said", "written", "lessons"):
        db.execute(f"DELETE FROM {table} WHERE path = ?", [path])


def _add(db: Connection, path: str, text: str, obsidian: Obsidian) -> None:
    db.execute("INSERT INTO files VALUES (?, '', 0, '', 1, '', 0, 0, '', 0, 0)", [path])
    if not text:
        return
    from llmwiki.vault.parse import parse_turns  # The parsers load only when a file has changed.

    is_shown, found = parse_turns(path, text, obsidian)
    if isinstance(found, chronicle.Chronicle):
        _add_turns(db, found.records)
        facts = found.day.isoformat(), len(text) if found.is_open_ended else 0, any(found.entries())
        sql = "UPDATE files SET kind = 'chronicle', shown = ?, day = ?, length = ?, has_entries = ?, has_own_text = ?"
        db.execute(f"{sql} WHERE path = ?", [is_shown, *facts, not chronicle.holds_only_turns(text, found), path])
    elif found:
        _add_turns(db, [TurnRecord(found.turn, [], True, False, found.turn.id)] if found.stands_alone else [])
        db.execute("INSERT INTO rounds VALUES (?, ?, ?)", [path, found.turn.id, json.dumps(found.tools)])
        lessons.add_round(db, path, found)
        db.execute("UPDATE files SET kind = 'round', shown = ? WHERE path = ?", [is_shown, path])


def _extend(db: Connection, path: str, text: str, length: int, day: date) -> bool:
    """Add the turns after `length`. False unless that gives what parsing the whole file would."""
    added = chronicle.Chronicle(tail := chronicle.title_line(day) + text[length:], path, day)
    ids = array(record.turn.id for record in added.records)
    if not chronicle.holds_only_turns(tail, added) or db.column(
        f"SELECT 1 FROM turns WHERE id {AMONG} AND +path = ?", ids, path
    ):
        return False
    _add_turns(db, added.records)
    db.execute("UPDATE files SET length = ? WHERE path = ?", [len(text), path])
    return True


def _add_turns(db: Connection, records: list[TurnRecord]) -> None:
    for turn, _, _, linkable, origin in records:
        labels = (label and label.encode(errors="replace").decode() for label in (turn.session, turn.project))
        marks = origin, conversation_tombstone(turn.session).rpartition("/")[2] if turn.session else ""
        is_forgotten = bool(db.column("SELECT 1 FROM tombstones WHERE name IN (?, ?)", *marks))
        content = json.dumps(vars(turn), default=datetime.isoformat)
        row = turn.path, turn.id, turn.instant, *labels, linkable, turn_checksum(turn)
        standing = *marks, turn.abandoned, chronicle.is_corrected(turn), is_forgotten
        db.execute(
            "INSERT INTO turns VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            [*row, *standing, turn.branch, content],
        )
        rules.add_turn(db, turn)
        lessons.add_turn(db, turn)


def turn_checksum(turn: Turn) -> int:
    """DEV_LOG.json stores these, so this cannot change."""
    said = f"{turn.when}\0{turn.session}\0{turn.project}\0{turn.user}\0{turn.assistant}"
    return crc32(said.encode(errors="replace"))


def _turn(content: str) -> Turn:
    fields = json.loads(content)
    lists = {name: tuple(fields[name]) for name in ("files", "failed")}
    return Turn(**fields | lists | {"when": datetime.fromisoformat(fields["when"])})


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.casefold()))


def warn_of_unreadable(turns: Turns) -> None:
    for path, reason in turns.problems().items():
        warn(f"Skipped {path}: {reason}.")
