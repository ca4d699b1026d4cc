"""Tell which of the turns in some transcripts the vault does not have yet."""

import os
import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from itertools import count

from llmwiki.config.settings import Settings
from llmwiki.model import Turn
from llmwiki.vault.chronicle import content_key, key_of, turn_id
from llmwiki.vault.layout import TOMBSTONES
from llmwiki.vault.scan import Listing
from llmwiki.vault.turns import chronicle_stamps, read_chronicle

_TURN_ID = re.compile(r"\d{8}-\d{4}-[0-9a-f]{12}(?:-\d+)?")
_MINUTE = len("YYYYMMDD-HHMM")
# The hook and the transcript each take their own time of a prompt.
_CLOCK_GAP = timedelta(seconds=10)


@dataclass(slots=True, eq=False)
class ImportedTurn:
    """One turn, however many transcripts have a copy of it. Its text waits on disk, at `place`."""

    when: datetime
    place: int = 0
    keys: set[str] = field(default_factory=set)  # Its content key in each session that has it.
    inherited: tuple[str, ...] = ()  # The keys that it would have in the sessions that its own was forked from.
    settled: bool = False


class ImportDeduplicator:
    """Each turn of the vault accounts for one arrival, so a turn that was really said twice is kept twice."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._arrivals: dict[tuple[object, ...], ImportedTurn] = {}
        self._waiting: defaultdict[str, list[ImportedTurn]] = defaultdict(list)  # By key and by likeness.
        self._conversation: object = None
        self._repeats: Counter[tuple[object, ...]] = Counter()
        self._stamps: dict[str, str] = {}
        self._held: set[str] = set()
        self._sessions: set[str | None] = set()
        self._unmatched = list(self._news())
        self._forgotten = self._tombstones()
        self._forgotten_minutes = {name[:_MINUTE] for name in self._forgotten}
        self._forgotten_keys = set(map(key_of, self._forgotten))

    def add(self, turn: Turn, exact: datetime, conversation: object, ancestors: Iterable[str]) -> ImportedTurn | None:
        """None for another copy of a turn: a fork or a second file has the same words at the same instant."""
        if conversation is not self._conversation:
            self._conversation, self._repeats = conversation, Counter()
        likeness = _likeness(turn)
        self._repeats[identity := (exact, likeness[0])] += 1
        new = ImportedTurn(
            turn.when, inherited=tuple(content_key(name, turn.user, turn.assistant) for name in ancestors)
        )
        arrival = self._arrivals.setdefault((*identity, self._repeats[identity]), new)
        keys = {key_of(turn.id), *self._forgotten_elsewhere(turn)} - arrival.keys
        arrival.keys |= keys
        for name in [*keys, *(likeness if arrival is new else ())]:
            self._waiting[name].append(arrival)
        return new if arrival is new else None

    def in_order(self) -> list[ImportedTurn]:
        """Call this once, when all have been added."""
        for arrivals in self._waiting.values():
            arrivals.sort(key=_time)
        keys = self._waiting.keys() | set(map(key_of, self._held))
        for arrival in self._arrivals.values():
            arrival.settled = not keys.isdisjoint(set(arrival.inherited) - arrival.keys)
        self._match(self._unmatched)
        return sorted(self._arrivals.values(), key=_time)

    def is_forgotten(self, arrival: ImportedTurn) -> bool:
        return not self._forgotten_keys.isdisjoint([*arrival.keys, *arrival.inherited])

    def catch_up(self) -> None:
        """Take in what other writers have done meanwhile. The caller holds the lock."""
        self._match(list(self._news()))
        self._forgotten_keys = set(map(key_of, self._tombstones()))

    def named(self, turn: Turn) -> Turn:
        """The turn under an id of its own, which it lacks if it repeats within a minute."""
        names = (f"{turn.id}-{number}" if number > 1 else turn.id for number in count(1))
        self._held.add(name := next(name for name in names if name not in self._held))
        return replace(turn, id=name)

    def wrote(self) -> None:
        """What changed since `catch_up` is our own, and need not be read back. The caller still holds the lock."""
        self._stamps = chronicle_stamps(self._settings)

    def _match(self, held: list[tuple[str, datetime, tuple[str, ...]]]) -> None:
        # Those whose time agrees choose first, so that a repeat is paired with its own occurrence.
        held = [turn for turn in held if not self._settle(turn[0], turn[1], timedelta(minutes=1))]
        held = [turn for turn in held if not self._settle(turn[0], turn[1], timedelta.max)]
        for _, when, likeness in held:
            any(self._settle(name, when, _CLOCK_GAP) for name in likeness)

    def _settle(self, name: str, when: datetime, within: timedelta) -> bool:
        arrivals = self._waiting.get(name, [])
        while arrivals:
            after = bisect_left(arrivals, when, key=_time)
            gap, nearest = min((abs(arrivals[n].when - when), n) for n in (after - 1, after) if 0 <= n < len(arrivals))
            if gap > within:
                break
            if not (arrival := arrivals.pop(nearest)).settled:
                arrival.settled = True
                return True
        return False

    def _news(self) -> Iterator[tuple[str, datetime, tuple[str, ...]]]:
        """The key, time and likeness of each turn in the vault that has not been seen before."""
        seen, self._stamps = self._stamps, chronicle_stamps(self._settings)
        for path in (path for path, stamp in self._stamps.items() if seen.get(path) != stamp):
            chronicle = read_chronicle(self._settings.vault, path)
            for turn in (record.turn for record in (chronicle.records if chronicle else ())):
                if turn.id not in self._held:
                    self._held.add(turn.id)
                    self._sessions.add(turn.session)
                    yield key_of(turn.id), turn.when, _likeness(turn)
        if seen and self._settings["capture.chronicle"]:  # Any new round is in a chronicle too.
            return
        for path in Listing(self._settings.vault, only="raw").stamps:
            name = path.rpartition("/")[2].removesuffix(".md")
            if name not in self._held and _TURN_ID.fullmatch(name) and (when := _minute_of(name)):
                self._held.add(name)
                yield key_of(name), when, ()

    def _tombstones(self) -> list[str]:
        folder = self._settings.vault / TOMBSTONES
        return list(filter(_TURN_ID.fullmatch, os.listdir(folder))) if folder.is_dir() else []

    def _forgotten_elsewhere(self, turn: Turn) -> set[str]:
        """The turn's keys in other sessions, if it was forgotten there and this is a fork's copy."""
        minutes = {turn_id(turn.when + gap, "")[:_MINUTE] for gap in (-_CLOCK_GAP, _CLOCK_GAP)}
        if self._forgotten_minutes.isdisjoint(minutes):
            return set()
        return {content_key(session, turn.user, turn.assistant) for session in self._sessions} & self._forgotten_keys


def _likeness(turn: Turn) -> tuple[str, ...]:
    """Its words in any session, for a fork; its answer in this one, for a slash command, which is logged reworded."""
    words = "words " + content_key(None, turn.user, turn.assistant)
    return (words, "answer " + content_key(turn.session, "", turn.assistant)) if turn.session else (words,)


def _minute_of(name: str) -> datetime | None:
    try:
        return datetime.fromisoformat(name[:_MINUTE].replace("-", "T"))
    except ValueError:
        return None


def _time(arrival: ImportedTurn) -> datetime:
    return arrival.when
