"""Keep DEV_LOG.json in step with the chronicles."""

import os
import threading
from collections.abc import Sequence
from contextlib import closing

from llmwiki.errors import BusyError, ConflictError, VaultError, warn
from llmwiki.index import scratch
from llmwiki.llm import LanguageModel
from llmwiki.model import Change, Progress
from llmwiki.storylines import cards
from llmwiki.storylines.assigner import TurnAssigner
from llmwiki.storylines.collection import StorylineSet
from llmwiki.storylines.dev_log import PATH, DevLog, DevLogContents
from llmwiki.storylines.roster import Roster
from llmwiki.storylines.tie_breaker import TieBreaker
from llmwiki.storylines.values import Storyline
from llmwiki.vault.writer import Writer

_NEWER = f"{PATH} was written by a newer llmwiki, so it was left alone"
_OFF = "Memory is off, so new turns are not sorted into storylines. `llmwiki config set enabled true` turns it on."


class StorylineUpdater:
    """Safe to share between threads. Only `update` waits for another update. `warnings` are the latest one's."""

    def __init__(self, writer: Writer) -> None:
        self.warnings: list[str] = []
        self._writer, self._settings = writer, writer.settings
        self._log = DevLog(writer)
        self._mutex = threading.Lock()
        self._roster = Roster(self._settings)
        self._start_from(DevLogContents())

    def update(self, progress: Progress | None = None) -> list[Storyline]:
        """Judge the turns that are new, drop those that are gone, and store the result."""
        with self._mutex:
            warnings = [] if self._settings["enabled"] else [_OFF]
            storylines = self.stored() if warnings else self._updated(progress, warnings)
            for warning in warnings:
                if warning not in self.warnings:
                    warn(warning)
            self.warnings = warnings
            return storylines

    def stored(self) -> list[Storyline]:
        return _oldest_first(self._log.read().storylines)

    def card(self, turn_id: str) -> dict[str, str]:
        return cards.card(self._settings, turn_id)

    def cards(self) -> dict[str, dict[str, str]]:
        return cards.all_cards(self._settings)

    def follow(self, change: Change) -> None:
        """Take out at once whatever turns a change has removed. Nothing is judged, and the history gets no entry."""
        if not any(path.lower().startswith("chronicle/") for path in change.paths):
            return
        try:
            with self._writer.locked():
                self._expunge()
        except (VaultError, BusyError, ConflictError) as error:
            warn(f"{PATH} may still hold a line about a removed turn. {error}")

    def _start_from(self, contents: DevLogContents) -> None:
        self._basis, self._unsaved = contents, False
        self._assigner = TurnAssigner(StorylineSet(contents.storylines), self._roster, self._writer.scrub)

    def _expunge(self) -> None:
        """A damaged file cannot be searched for a turn, so all of it goes. This shares no state with an update."""
        if (contents := self._log.read()).damaged:
            self._log.set_aside(contents)
        self._log.remove_copies()
        storyline_set, gone = StorylineSet(contents.storylines), set[str]()
        if storyline_set.nodes:
            roster = Roster(self._settings)
            roster.refresh()
            storyline_set.drop(gone := storyline_set.nodes.keys() - roster.checksums.keys())
        if gone:
            self._log.write(storyline_set.storylines(), contents)
        if contents.newer:
            warn(f"{_NEWER}, and may still hold a line about a removed turn. Upgrade llmwiki, or delete that file.")

    def _updated(self, progress: Progress | None, warnings: list[str]) -> list[Storyline]:
        lock = self._settings.vault_cache / "storylines.lock"
        with scratch.alone(lock, "still sorting turns into storylines"), closing(self._roster):
            if (contents := self._log.read()) is not self._basis:
                self._start_from(contents)
            self._roster.refresh(progress)
            # A model's verdicts that cannot be stored would be paid for again by every process.
            can_store = not contents.newer and os.access(self._writer.root, os.W_OK)
            tie_breaker = (
                TieBreaker(self._settings) if can_store and LanguageModel.is_configured(self._settings) else None
            )
            was_unsaved, self._unsaved = self._unsaved, True  # In case the judging is interrupted.
            self._unsaved = self._assigner.catch_up(tie_breaker, progress) or was_unsaved
            if tie_breaker and tie_breaker.warning:
                warnings.append(tie_breaker.warning)
            if self._unsaved and not contents.newer:
                try:
                    self._store(warnings)
                except (VaultError, BusyError, ConflictError) as error:
                    warnings.append(f"The storylines were not saved. {error}")
            if self._log.read().newer:
                warnings.append(f"{_NEWER}, and these storylines are not saved. Upgrade llmwiki.")
            return _oldest_first(self._assigner.storylines.storylines())

    def _store(self, warnings: list[str]) -> None:
        self._assigner.storylines.storylines()  # Summed up before the lock is taken.
        with self._writer.locked():
            if self._roster.is_outdated():  # A turn may have been forgotten while it was being judged.
                self._roster.refresh()
                self._assigner.drop_gone()
            if (present := self._log.read()).newer:
                return
            if present.damaged:
                copy, present = self._log.set_aside(present), DevLogContents()
                warnings.append(f"{PATH} was damaged or too large. It was set aside as {copy}, and built again.")
            self._basis, self._unsaved = self._log.write(self._assigner.storylines.storylines(), present), False


def _oldest_first(storylines: Sequence[Storyline]) -> list[Storyline]:
    return sorted(storylines, key=lambda storyline: storyline.nodes[0].when)
