"""Which of the catalogue's texts should have vectors, and embedding those that lack them."""

import json
from collections.abc import Sequence

from llmwiki.index.meaning.keys import meaning_text
from llmwiki.index.meaning.store import is_installed
from llmwiki.index.store import Index
from llmwiki.model import POSITION_BITS, Progress

_PASSAGES = f"passages p JOIN notes n ON n.id = p.id >> {POSITION_BITS}"


def embed_missing(index: Index, progress: Progress | None, most: int | None = None, tidy: bool = False) -> int:
    """The index is free for other readers while the model runs."""
    if not _is_on(index):
        return 0
    keys = index.read(lambda: _wanted(index), hurried=most is not None)
    return index.meanings.fill(keys, lambda some: index.peek(lambda: _texts(index, some)), progress, most, tidy)


def coverage(index: Index) -> dict[str, int] | None:
    """Counts of distinct passages and titles. None if the semantic strategy is off or not installed."""
    if not _is_on(index):
        return None
    keys = _wanted(index)
    return {"embedded": index.meanings.count(keys), "total": len(keys)}


def _is_on(index: Index) -> bool:
    return index.meanings.wanted and not index.in_memory and is_installed()


def _wanted(index: Index) -> list[int]:
    """Newest first. An English model makes nonsense of other languages, so it is not shown them."""
    sql = f"""SELECT p.meaning, n.meaning FROM {_PASSAGES} WHERE (p.english OR ?) AND visibility = 'shown'
        ORDER BY n.day DESC, p.id DESC"""
    rows = index.catalogue.db.execute(sql, [index.meanings.multilingual])
    return list(dict.fromkeys(key for row in rows for key in row if key is not None))


def _texts(index: Index, keys: Sequence[int]) -> dict[int, str]:
    from llmwiki.vault.inline import searchable

    among, db = "IN (SELECT value FROM json_each(?))", index.catalogue.db
    passages = db.execute(
        f"SELECT p.meaning, heading, text, layer FROM {_PASSAGES} WHERE p.meaning {among} GROUP BY 1",
        [json.dumps(keys)],
    )
    titles = db.execute(f"SELECT meaning, title FROM notes WHERE meaning {among}", [json.dumps(keys)])
    return dict(titles) | {
        key: searchable(meaning_text(*row)).replace("[[", "").replace("]]", "") for key, *row in passages
    }
