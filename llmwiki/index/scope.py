"""What a reader may see. Every snapshot has one, so that no feature has to filter for itself."""

from datetime import date
from typing import NamedTuple


class Scope(NamedTuple):
    """By default, what recall may show: nothing that is excluded, a template or marked `recall: false`."""

    everything: bool = False  # For the owner's own tools, such as the map and `forget`.
    valid_on: date | None = None  # Leave out what is superseded, or has expired by this day.
    known: frozenset[str] = frozenset()  # Turn ids and paths that the reader already has.


EVERYTHING = Scope(everything=True)
