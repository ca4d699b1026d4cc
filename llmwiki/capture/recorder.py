"""Append turns to the chronicle, once each, and freeze those that used tools into `raw/`."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import date, timedelta
from itertools import count

from cachetools import LRUCache

from llmwiki import limits
from llmwiki.capture import salience
from llmwiki.capture.exchange import cleaned
from llmwiki.model import Edit, Exchange, ToolCall, Turn
from llmwiki.vault import chronicle
from llmwiki.vault.layout import tombstone
from llmwiki.vault.rounds import round_note, round_path
from llmwiki.vault.scan import UnreadableNoteError, read_note
from llmwiki.vault.transaction import Addition
from llmwiki.vault.writer import Writer

# A turn with no time of its own that repeats within this span is a second delivery, not a second turn.
_REDELIVERY_MINUTES = 2
_TURN_ID = re.compile(r"%%llmwiki \d+%%.* \^(\d{8}-\d{4}-[0-9a-f]{12})\s*$", re.MULTILINE)


@dataclass
class _DayFile:
    """What is known of a chronicle file, so that an append need not read it."""

    path: str
    stamp: tuple[int, int] | None
    size: int
    ids: set[str]
    newline: bytes = b"\n"
    ends_line: bool = True


class Recorder:
    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._known: LRUCache[str, _DayFile] = LRUCache(8)

    def capture(self, exchange: Exchange) -> Turn | None:
        """The turn as it is stored, now or earlier. None if it is not kept."""
        prepared = self.prepare(exchange)
        if prepared is None:
            return None
        turn, tools = prepared
        # Refuse a symlink before making the lock.
        if self._writer.settings["capture.chronicle"]:
            self._writer.target(chronicle.day_path(turn.when.date(), 1))
        if tools:
            self._writer.target(round_path(turn.id))
        with self._writer.locked():
            for minutes in range(1 if exchange.when else _REDELIVERY_MINUTES + 1):
                when = turn.when - timedelta(minutes=minutes)
                twin = replace(turn, id=chronicle.turn_id(when, chronicle.key_of(turn.id)), when=when)
                if self._writer.target(tombstone(twin.id)).exists():
                    return None
                if path := self._stored_in(twin):
                    return replace(twin, path=path)
            return self.store([(turn, tools)])[0]

    def prepare(self, exchange: Exchange) -> tuple[Turn, list[ToolCall]] | None:
        """The scrubbed turn, and the trace for its raw round if it gets one. None if there is nothing to store."""
        settings = self._writer.settings
        turn, tools = cleaned(exchange, self._writer.scrub)
        tools = tools if turn.assistant.strip() else []  # Without an answer, the round reached no conclusion.
        if not settings["enabled"] or (not tools and salience.is_empty(turn.user, turn.assistant)):
            return None
        tools = tools if settings["capture.raw"] else []
        return (turn, tools) if tools or settings["capture.chronicle"] else None

    def store(self, prepared: Iterable[tuple[Turn, list[ToolCall]]]) -> list[Turn]:
        """Write new turns in one transaction. The caller holds the lock."""
        rounds: dict[str, Edit] = {}
        additions: dict[str, list[bytes]] = {}
        files: dict[str, _DayFile] = {}
        stored = []
        try:
            for turn, tools in prepared:
                path, source = round_path(turn.id), None
                if self._writer.settings["capture.chronicle"]:
                    file, content = self._place(turn, files)
                    additions.setdefault(file.path, []).append(content)
                    source = chronicle.link_to(turn := replace(turn, path=file.path))
                if tools and self._writer.read(path) is None:
                    rounds[path] = Edit(path, None, round_note(turn, tools, source))
                stored.append(replace(turn, path=turn.path or path))
            self._writer.write([*rounds.values(), *(Addition(path, b"".join(new)) for path, new in additions.items())])
            for file in files.values():
                stamp = self._stamp(file.path)
                file.stamp = stamp if stamp and stamp[0] == file.size else (-1, -1)
            files = {}
        finally:
            for path in files:  # The write failed, so what we noted of it is not true.
                self._known.pop(path, None)
        return stored

    def _place(self, turn: Turn, in_hand: dict[str, _DayFile]) -> tuple[_DayFile, bytes]:
        """The day's first file that has room, and the bytes to add to it."""
        day, text = turn.when.date(), chronicle.turn_text(turn).encode()
        for number in count(1):
            path = chronicle.day_path(day, number)
            file = in_hand.get(path) or self._file(path)
            opening = chronicle.title_line(day).encode() if not file.size else b"" if file.ends_line else b"\n"
            content = (opening + text).replace(b"\n", file.newline)
            if not file.size or file.size + len(content) <= limits.NOTE_BYTES:
                break
        in_hand[path] = file
        file.ids.add(turn.id)
        file.size, file.ends_line = file.size + len(content), True
        return file, content

    def _stored_in(self, turn: Turn) -> str | None:
        holder = next((file.path for file in self._files_of(turn.when.date()) if turn.id in file.ids), None)
        if holder or self._writer.settings["capture.chronicle"]:
            return holder
        return round_path(turn.id) if self._writer.target(round_path(turn.id)).exists() else None

    def _files_of(self, day: date) -> Iterator[_DayFile]:
        for number in count(1):
            if not (file := self._file(chronicle.day_path(day, number))).stamp:
                return
            yield file

    def _file(self, path: str) -> _DayFile:
        stamp = self._stamp(path)
        if (file := self._known.get(path)) is None or file.stamp != stamp:
            file = self._known[path] = self._examined(path, stamp) if stamp else _DayFile(path, None, 0, set())
        return file

    def _examined(self, path: str, stamp: tuple[int, int]) -> _DayFile:
        try:
            text = read_note(self._writer.target(path))
        except UnreadableNoteError:  # A turn added to it could not be read back, so it counts as full.
            return _DayFile(path, stamp, limits.NOTE_BYTES, set())
        content = self._writer.read(path) or b""
        newline = b"\r\n" if content.partition(b"\n")[0].endswith(b"\r") else b"\n"
        return _DayFile(path, stamp, len(content), set(_TURN_ID.findall(text)), newline, content.endswith(b"\n"))

    def _stamp(self, path: str) -> tuple[int, int] | None:
        real = self._writer.target(path)
        return ((stat := real.stat()).st_size, stat.st_mtime_ns) if real.exists() else None
