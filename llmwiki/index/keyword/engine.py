"""What a keyword engine must do. Both engines take terms that are already analysed."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol


class Clause(NamedTuple):
    """One term, or a phrase of several, and how much a match counts."""

    terms: tuple[str, ...]
    weight: float = 1.0
    is_flat: bool = False  # A match counts its weight, however long the text and however often the term is in it.


class Document(NamedTuple):
    id: int
    owner: str
    terms: str  # Separated by spaces.
    is_whole: bool = False  # A note or a turn, and not one passage. It has the id of its first passage.
    is_change: bool = False  # The user decides or changes their mind in it, or the agent reports a change.


class Searcher(Protocol):
    """One commit of an engine, which never changes."""

    def narrowed(self, owners: Collection[str] | None, closed_notes: Collection[int]) -> "Searcher":
        """Search only these owners' passages, or else anyone's, so that what is closed cannot crowd out the rest."""

    def passages(self, clauses: Sequence[Clause], limit: int, within: Collection[int] | None) -> dict[int, float]:
        """Score the best passages by BM25."""

    def changes(self, clauses: Sequence[Clause], limit: int) -> dict[int, float]:
        """Score the best of the passages that announce a change."""

    def wholes(self, clauses: Sequence[Clause], limit: int, notes: Collection[int]) -> dict[int, float]:
        """Score the best wholes of some notes by BM25."""

    def frequency(self, term: str) -> int:
        """Count the passages that hold a term."""


class Engine(Protocol):
    def changing(self) -> AbstractContextManager[None]:
        """Enclose changes and their commit. Tidying up at the end can take seconds, and is safe to cut short."""

    def add(self, note_id: int, documents: Iterable[Document]) -> None:
        """Add to what a note has."""

    def remove(self, note_id: int) -> None: ...

    def purge(self) -> None:
        """Have the next commit leave nothing of what earlier commits have removed."""

    def commit(self) -> int:
        """Make the changes visible, and return a number that tells this commit from the others."""

    def searcher(self, commit: int) -> Searcher | None:
        """Open a commit for searching, or return None if any process has made a later one."""
