"""What a keyword engine must do. Both engines take terms that are already analysed."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple, Protocol


class Clause(NamedTuple):
    """One term, or a phrase of several, and how much a match counts."""

    terms: tuple[str, ...]
    weight: float = 1.0


class Document(NamedTuple):
    id: int
    owner: str
    terms: str  # Separated by spaces.


class Searcher(Protocol):
    """One commit of an engine, which never changes."""

    def without(self, owners: Collection[str], notes: Collection[int]) -> "Searcher":
        """The same commit, where these owners' passages and these notes cannot crowd out the rest."""

    def passages(self, clauses: Sequence[Clause], limit: int, within: Collection[int] | None) -> dict[int, float]:
        """BM25 scores of the best passages."""

    def notes(self, clauses: Sequence[Clause], limit: int, within: Collection[int] | None) -> dict[int, float]:
        """BM25 scores of the best whole notes."""

    def frequency(self, term: str) -> int:
        """How many passages hold a term."""


class Engine(Protocol):
    def put(self, note_id: int, passages: Iterable[Document], whole: str) -> None:
        """Add a note's passages and the note as a whole."""

    def extend(self, note_id: int, passages: Iterable[Document], whole: str) -> None:
        """Add more passages, and replace the note as a whole."""

    def remove(self, note_id: int) -> None: ...

    def commit(self) -> int:
        """Returns a number that tells this commit from the others."""

    def finish(self) -> None:
        """Wait for the tidying up that follows a commit. It can take seconds, and loses nothing if it is cut short."""

    def abandon(self) -> None:
        """Drop uncommitted changes."""

    def searcher(self, commit: int) -> Searcher | None:
        """None if that commit is no longer the latest, by any process."""
