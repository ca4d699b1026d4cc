"""Square imported conversations with what their hooks saw, as a `Stop` does."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import NamedTuple

from llmwiki.conversations.conversation import Conversation
from llmwiki.conversations.glances import off_mark
from llmwiki.conversations.reconciling import LoggedTurn, Reconciliation
from llmwiki.conversations.recorder import store_waiting
from llmwiki.conversations.rows import TurnRow, Withheld, ending_of, key_of
from llmwiki.conversations.state import state_of
from llmwiki.importing.deduplication import ImportDeduplicator, ImportedTurn, Spool
from llmwiki.index.scope import EVERYTHING
from llmwiki.index.turns.view import Turns
from llmwiki.model import Turn
from llmwiki.opening import OpenVault
from llmwiki.text.requests import Request


class Log(NamedTuple):
    """A conversation as its transcript has it."""

    session: str | None
    turns: list[LoggedTurn]
    is_over: bool


class Repairer:
    """Settles the turns that the state accounts for, and later completes those that the hooks stored in part."""

    def __init__(self, vault: OpenVault, deduplicator: ImportDeduplicator, spool: Spool, restores: bool) -> None:
        self._vault, self._state, self._deduplicator = vault, state_of(vault), deduplicator
        self._spool, self._restores = spool, restores
        self._changed: dict[int, list[ImportedTurn | None]] = {}  # By the place of each log that has news.

    def settle(self, log: Log, imported: list[ImportedTurn | None], ancestors: Iterable[str]) -> None:
        """Mark the turns that are not to be imported. `imported` has an item for each turn of the log."""
        squared = self._squared(self._state.find_conversation(log.session, whole=True), log)
        inherited = [row for one in ancestors for row in self._state.find_conversation(one, whole=True).turns]
        copies = self._state.copies_among(log.turns, log.session)
        copies |= {turn for turn in log.turns if any(turn.is_copy_of(row, is_inherited=True) for row in inherited)}
        is_closed = bool(log.session and off_mark(self._vault.settings, log.session).exists())
        is_closed = is_closed or any(turn.request == Request.ERASE for turn in log.turns)
        for (row, turn), one in zip(squared.pairs, imported, strict=True):
            if one and (verdict := self._verdict(row, row in squared.added, is_closed, is_copy=turn in copies)):
                one.settled, one.verdict, one.turn_id = True, verdict, row.turn_id or one.turn_id
        has_news = any(row.is_kept and row.logged != turn.words for row, turn in squared.pairs)
        if log.session and (has_news or self._restores):
            self._changed[self._spool.put(log)] = imported

    def repair(self) -> int:
        """Bring the state and the stored turns up to date, and count the turns that this changes."""
        if not self._changed:
            return 0
        table = self._vault.index.turns
        before = table.read(EVERYTHING, Turns.checksums)
        for place, imported in self._changed.items():
            ids = [one.turn_id for one in imported if one and one.turn_id]
            stored = table.read(EVERYTHING, partial(Turns.all, among=ids), paths=())  # It has just been refreshed.
            self._square(self._spool.get(place), imported, {turn.id: turn for turn in stored})
        if not self._state.waiting():
            return 0
        store_waiting(self._vault)
        after = table.read(EVERYTHING, Turns.checksums)
        return sum(after[turn_id] != before.get(turn_id) for turn_id in after)

    def _square(self, log: Log, imported: list[ImportedTurn | None], stored: Mapping[str, Turn]) -> None:
        """Tie each row to its turn in the vault, and give it the transcript's words and tool calls."""
        with self._state.conversation(log.session, whole=True) as conversation:
            squared, by_turn = self._squared(conversation, log), dict(zip(log.turns, imported, strict=True))
            for row, turn in squared.pairs:
                held = (one := by_turn[turn]) and stored.get(one.turn_id or "")
                if held and held.session == log.session and held.id != row.turn_id and row.is_kept:
                    row.turn_id, row.heard = held.id, ending_of(held.assistant)
                    row.logged = key_of(held.user, held.assistant)
                    row.text, row.is_open, row.has_trace = None, False, row.logged == turn.words
                elif row in squared.added and row.is_kept:
                    row.withhold(Withheld.COPY if one and one.settled else Withheld.EARLIER)
                    row.close()
            for row, turn in squared.complete():
                if row.text and (one := by_turn[turn]) and (calls := self._spool.get(one.place or 0)[1]):
                    row.text = row.text._replace(tools=[call._asdict() for call in calls])

    def _squared(self, conversation: Conversation, log: Log) -> Reconciliation:
        undecided = [Withheld.EARLIER, Withheld.COPY] if self._restores else [Withheld.EARLIER]
        conversation.turns[:] = [row for row in conversation.turns if row.withheld not in undecided]
        return Reconciliation(conversation.turns, log.turns, is_whole=True, is_over=log.is_over)

    def _verdict(self, row: TurnRow, is_unseen: bool, is_closed: bool, is_copy: bool) -> str | None:
        """Name the count that a turn belongs to, if the state shows that it is not to be imported."""
        if row.turn_id:
            absence = self._deduplicator.absence_of(row.turn_id)
            return None if absence == "deleted" and self._restores else absence or "known"
        if row.withheld == Withheld.COPY:
            return "known"
        if not row.is_kept or is_closed:
            return "kept_out"
        is_under_way = not is_unseen and row.turn_id is None
        return "known" if is_under_way or (is_copy and not self._restores) else None
