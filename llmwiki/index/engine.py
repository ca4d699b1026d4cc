"""What a keyword engine must do. Both engines take terms that are already analysed."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple, Protocol


class Clause(NamedTuple):
    """One term, or a phrase of several, and how much a match counts."""

    terms: tuple[str, ...]
    weight: float = 1.0


class Engine(Protocol):
    def put(self, note_id: int, passages: Iterable[tuple[int, str]], whole: str) -> None:
        """Add a note's passages and the note as a whole, as terms separated by spaces."""

    def extend(self, note_id: int, passages: Iterable[tuple[int, str]], whole: str) -> None:
        """Add more passages, and replace the note as a whole."""

    def remove(self, note_id: int) -> None: ...

    def commit(self) -> None: ...

    def finish(self) -> None:
        """Wait for the tidying up that follows a commit. It can take seconds, and loses nothing if it is cut short."""

    def abandon(self) -> None:
        """Drop uncommitted changes."""

    def reload(self) -> None:
        """See what has been committed, by any process."""

    def passages(self, clauses: Sequence[Clause], limit: int, within: Collection[int] | None) -> dict[int, float]:
        """BM25 scores of the best passages."""

    def notes(self, clauses: Sequence[Clause], limit: int, within: Collection[int] | None) -> dict[int, float]:
        """BM25 scores of the best whole notes."""

    def frequency(self, term: str) -> int:
        """How many passages hold a term."""
