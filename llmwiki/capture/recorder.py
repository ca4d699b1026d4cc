"""Append turns to the chronicle, once each, and freeze their tool traces into `raw/`."""

import os
import posixpath
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from itertools import count, product, takewhile

from llmwiki import limits
from llmwiki.capture import salience
from llmwiki.capture.exchange import as_turn
from llmwiki.index.scope import EVERYTHING
from llmwiki.index.turns import TurnTable
from llmwiki.model import Edit, Exchange, ToolCall, Turn
from llmwiki.vault import chronicle
from llmwiki.vault.layout import conversation_tombstone, tombstone
from llmwiki.vault.rounds import round_note, round_path
from llmwiki.vault.transaction import Addition
from llmwiki.vault.writer import Writer

# A turn with no time of its own that repeats within this span is a second delivery, not a second turn.
_REDELIVERY_MINUTES = 2


@dataclass
class _Appendix:
    """What one transaction adds to a chronicle."""

    size: int  # Of the file, with the additions.
    newline: bytes = b"\n"
    parts: list[bytes] = field(default_factory=list)

    def add(self, text: str) -> None:
        self.parts.append(text.encode().replace(b"\n", self.newline))
        self.size += len(self.parts[-1])


class Recorder:
    def __init__(self, writer: Writer, turns: TurnTable) -> None:
        self._writer, self._settings, self._turns = writer, writer.settings, turns

    def store_once(self, clean: Exchange) -> Turn | None:
        """The turn as it is stored, now or earlier. None if it is not kept."""
        if (prepared := self.prepare(clean)) is None:
            return None
        (turn, tools), layout = prepared, self._writer.layout
        # Refuse a symlink before making the lock.
        if self._settings["capture.chronicle"]:
            self._writer.target(layout.place(chronicle.day_path(turn.when.date(), 1)))
        if tools:
            self._writer.target(layout.place(round_path(turn.id)))
        times = [turn.when - timedelta(minutes=ago) for ago in range(1 if clean.when else _REDELIVERY_MINUTES + 1)]
        twins = [chronicle.turn_id(when, chronicle.key_of(turn.id)) for when in times]
        with self._writer.locked():
            if any(self._writer.target(tombstone(twin)).exists() for twin in twins):
                return None
            rounds = (path for twin in twins for path in layout.places(round_path(twin)))
            paths = [*self._day_files({when.date() for when in times}), *rounds]
            earlier, unreadable = self._turns.read(EVERYTHING, lambda rows: (rows.all(twins), rows.problems()), paths)
            earlier = [twin for twin in earlier if os.path.exists(self._writer.root / twin.path)]
            return earlier[0] if earlier else self.store([prepared], unreadable)[0]

    def prepare(self, clean: Exchange) -> tuple[Turn, list[ToolCall]] | None:
        """The turn, and the trace for its raw round if it gets one. None if there is nothing to store."""
        if clean.session and self._writer.target(conversation_tombstone(clean.session)).exists():
            return None
        turn, tools = as_turn(clean)
        tools = tools if turn.assistant.strip() else []  # Without an answer, the round reached no conclusion.
        if not tools and salience.is_empty(turn.user, turn.assistant):
            return None
        tools = tools if self._settings["capture.raw"] else []
        return (turn, tools) if tools or self._settings["capture.chronicle"] else None

    def store(self, prepared: Iterable[tuple[Turn, list[ToolCall]]], unreadable: Container[str]) -> list[Turn]:
        """Write new turns in one transaction. The caller holds the lock."""
        rounds: dict[str, Edit] = {}
        appendices: dict[str, _Appendix] = {}
        stored = []
        for turn, tools in prepared:
            path, source = self._writer.layout.place(round_path(turn.id)), None
            if self._settings["capture.chronicle"]:
                source = chronicle.link_to(turn := replace(turn, path=self._append(turn, appendices, unreadable)))
            if tools and self._writer.read(path) is None:
                rounds[path] = Edit(path, None, round_note(turn, tools, source))
            stored.append(replace(turn, path=turn.path or path))
        self._writer.write(
            [*rounds.values(), *(Addition(path, b"".join(one.parts)) for path, one in appendices.items())]
        )
        return stored

    def _append(self, turn: Turn, appendices: dict[str, _Appendix], unreadable: Container[str]) -> str:
        """Add a turn to the day's first file that has room, and from which it could be read back."""
        day, text = turn.when.date(), chronicle.turn_text(turn)
        most = limits.NOTE_BYTES - len(text.encode()) - text.count("\n")
        for number in count(1):
            path = self._writer.layout.place(chronicle.day_path(day, number))
            appendix = appendices.get(path) or self._appendix(path, day)
            if not self._writer.target(path).exists() and path not in appendices:
                break
            if path not in unreadable and appendix.size <= most:
                break
        appendices[path] = appendix
        appendix.add(text)
        return path

    def _appendix(self, path: str, day: date) -> _Appendix:
        real = self._writer.target(path)
        if not real.is_file() or not (size := real.stat().st_size):
            (appendix := _Appendix(0)).add(chronicle.title_line(day))
            return appendix
        with real.open("rb") as file:
            appendix = _Appendix(size, b"\r\n" if file.readline().endswith(b"\r\n") else b"\n")
            file.seek(size - 1)
            appendix.add("" if file.read(1) == b"\n" else "\n")
        return appendix

    def _day_files(self, days: Iterable[date]) -> Iterator[str]:
        for day, folder in product(days, self._writer.layout.folders):
            paths = (posixpath.join(folder, chronicle.day_path(day, number)) for number in count(1))
            yield from takewhile(lambda path: os.path.exists(self._writer.root / path), paths)
