"""The turns that curation has yet to read."""

import time
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from hashlib import sha256
from typing import NamedTuple

from llmwiki.config.settings import Settings
from llmwiki.curation.facts import Fact
from llmwiki.curation.runs import RunRecords
from llmwiki.index import scratch
from llmwiki.model import Turn
from llmwiki.vault.chronicle import Chronicle, content_key, turn_id
from llmwiki.vault.curated import short_hash
from llmwiki.vault.obsidian import Obsidian
from llmwiki.vault.properties import is_withheld, split_properties
from llmwiki.vault.scan import is_settled
from llmwiki.vault.turns import chronicle_stamps, read_chronicle


class Unread(NamedTuple):
    turn: Turn
    entry: Fact | None = None  # For an ancestor's entry, which is a fact already.


class Backlog:
    """Only a chronicle whose bytes no run has finished is parsed. Bytes, unlike times, are the same on any machine."""

    def __init__(self, settings: Settings, runs: RunRecords) -> None:
        self._runs = runs
        self._files: dict[str, list[str]] = {}
        unread: dict[str, Unread] = {}
        obsidian = Obsidian(settings.vault)
        for path, key in _keys(settings).items():
            if key in runs.finished or obsidian.is_excluded(path):
                continue
            if (chronicle := read_chronicle(settings.vault, path)) and not _is_withheld(chronicle):
                found = contents(chronicle)
                self._files[key] = [item.turn.id for item in found]
                unread |= {item.turn.id: item for item in found if item.turn.id not in runs.turns}
        self.unread = sorted(unread.values(), key=lambda item: item.turn.when)

    def finished_by(self, read: set[str]) -> dict[str, list[str]]:
        """The chronicles that reading these turns finishes, each with the earlier runs that read the rest."""
        runs = self._runs.turns
        return {
            key: sorted({runs[turn] for turn in turns if turn in runs})
            for key, turns in self._files.items()
            if all(turn in read or turn in runs for turn in turns)
        }


def _keys(settings: Settings) -> dict[str, str]:
    """A hash of each chronicle's path and bytes. The cache folder has those of the files that have not changed."""
    cache, started = settings.vault_cache / "curation.json", time.time()
    known, stamps, keys = scratch.load(cache), chronicle_stamps(settings), {}
    for path, stamp in stamps.items():
        keys[path] = known.get(f"{path} {stamp}", "")
        with suppress(OSError):  # Parsing it says what is wrong.
            keys[path] = keys[path] or short_hash(path, sha256((settings.vault / path).read_bytes()).hexdigest())
    settled = {f"{path} {stamp}": keys[path] for path, stamp in stamps.items() if is_settled(stamp, started)}
    if settled != known:
        with suppress(OSError):
            scratch.save(cache, settled)
    return keys


def contents(chronicle: Chronicle) -> list[Unread]:
    """Its turns, and its entries under ids of their own."""
    from llmwiki.curation.rules import facts_in_chronicle

    found = [Unread(record.turn) for record in chronicle.records]
    for fact in facts_in_chronicle(chronicle):
        day = datetime.combine(fact.turn.when.date(), datetime.min.time())
        turn = replace(fact.turn, id=turn_id(day, content_key(None, fact.statement, "")))
        found.append(Unread(turn, fact._replace(turn=turn)))
    return found


def _is_withheld(chronicle: Chronicle) -> bool:
    return is_withheld(split_properties("\n".join(chronicle.lines))[0])
