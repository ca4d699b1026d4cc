"""Turn filters into the set of passages that meet them."""

import json
import unicodedata
from collections.abc import Callable
from datetime import date
from typing import Any

from llmwiki.index.engine import Clause
from llmwiki.index.store import Index
from llmwiki.model import Filters, Period, id_range, note_of
from llmwiki.text.terms import terms

_ALL = 10**9


def passages_meeting(filters: Filters, index: Index) -> set[int] | None:
    """None means that there is no condition."""
    if filters == Filters():
        return None
    catalogue = index.catalogue
    notes = _notes_meeting(filters, index)
    if notes is None:
        notes = set(catalogue.column("SELECT id FROM notes WHERE passages > 0"))
    for excluded in filters.excluding:
        notes -= {note_of(passage) for passage in passages_meeting(excluded, index) or ()}

    projects = [label.removeprefix("project:") for label in filters.labels if label.startswith("project:")]
    tests = [_phrase_test(phrase) for phrase in filters.phrases]
    if filters.patterns:
        from llmwiki.text.patterns import UserPattern

        tests += [UserPattern(source).matches for source in filters.patterns]
    if not tests and not projects:
        return set(catalogue.passage_ids(sorted(notes)))
    sql = "SELECT id, project, heading || char(10) || text FROM passages WHERE id BETWEEN ? AND ?"
    return {
        identity
        for note in sorted(notes)  # The order in which they are stored.
        for identity, project, text in catalogue.db.execute(sql, id_range(note))
        if all(is_project(project, wanted) for wanted in projects) and all(test(text) for test in tests)
    }


def is_project(project: str, wanted: str) -> bool:
    """A project's id is its name and a short hash. The name alone means every project of that name."""
    return wanted.lower() in (project.lower(), project.lower().rpartition("@")[0])


def _notes_meeting(filters: Filters, index: Index) -> set[int] | None:
    catalogue = index.catalogue
    sets = []
    for label in filters.labels:
        sql = "SELECT note FROM labels WHERE label = ?1 OR label BETWEEN ?1 || '@' AND ?1 || '@g'"
        sets.append(set(catalogue.column(sql, label.lower())))
    for part in map(_folded, filters.paths):
        sets.append(
            {note for note, path in catalogue.db.execute("SELECT id, path FROM notes") if part in _folded(path)}
        )
    for key, value in filters.properties:
        rows = catalogue.db.execute("SELECT id, properties FROM notes WHERE properties != '{}'")
        sets.append({note for note, stored in rows if _has_property(json.loads(stored), key, value)})
    for word in filters.words:
        spellings = {tuple(terms(word, language)[:1]) for language in catalogue.meta["languages"]} - {()}
        sets.append(set(index.engine.notes([Clause(spelling) for spelling in spellings], _ALL, None)))
    if filters.since or filters.until:
        period = Period(filters.since or date.min, filters.until or date.max)
        sets.append({*catalogue.dated(period), *catalogue.dated(period, "mtime")})
    return set.intersection(*sets) if sets else None


def _has_property(properties: dict[str, Any], key: str, wanted: str) -> bool:
    found = (value for name, value in properties.items() if _folded(name) == _folded(key))
    return any(_folded(wanted) in _folded(json.dumps(value, ensure_ascii=False)) for value in found)


def _phrase_test(phrase: str) -> Callable[[str], bool]:
    words = _folded(phrase).split()
    wanted, longest = " ".join(words), max(words, key=len, default="")
    # Looking for one word spares most passages the splitting.
    return lambda text: longest in (folded := _folded(text)) and wanted in " ".join(folded.split())


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold()
