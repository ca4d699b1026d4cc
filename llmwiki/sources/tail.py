"""The last turn of a log, for the hook that runs after each answer."""

import io
from collections import deque
from collections.abc import Iterable
from itertools import chain
from pathlib import Path

from llmwiki import limits
from llmwiki.model import Exchange
from llmwiki.sources import logs
from llmwiki.sources.dialogue import LogReader, ReadCounts, Record
from llmwiki.sources.streams import Unpacker, open_regular

_FIRST_WINDOW = 2**18


def last_exchange(path: Path) -> Exchange | None:
    """The last human turn, with an empty answer if none is logged yet. None if the file has no such turn to read."""
    try:
        with open_regular(path) as file:
            lines = logs.records(stream := Unpacker(file).plain(file))
            if not (found := logs.recognised(lines, ReadCounts())):
                return None
            log, first = found
            # Compressed data can only be read from its start.
            return _from_end(file, type(log), first) if stream is file else _last(log, chain([first], lines))
    except (OSError, ValueError):  # The second is for a path with a null in it.
        return None


def _from_end(file: io.BufferedReader, kind: type[LogReader], first: Record) -> Exchange | None:
    body, size, window = file.tell(), file.seek(0, io.SEEK_END), _FIRST_WINDOW
    turn = None
    while window <= limits.TAIL_BYTES:
        log = kind()
        if size - window <= body:
            file.seek(body)
            return _last(log, chain([first], logs.records(file)))
        _last(log, [first])  # For the session and its folder. If it is a prompt, the tail does not answer it.
        log.discard()
        file.seek(size - window)
        logs.skip_line(file)
        if ((turn := _last(log, logs.records(file))) and not log.may_rewind_further()) or log.delegated:
            break
        window *= 4
    return turn


def _last(log: LogReader, lines: Iterable[Record | None]) -> Exchange | None:
    ended = deque(logs.turns(log, lines, ReadCounts()), maxlen=1)
    log.end()
    return next(reversed([*ended, *log.ended()]), None)
