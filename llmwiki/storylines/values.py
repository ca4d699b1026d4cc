"""What a storyline is made of."""

from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

TYPES = ("question", "decision", "feature", "bugfix", "refactor", "research")
OUTCOMES = ("", "open", "blocked", "done")  # How a turn left the work. Most say nothing about that.
STATUSES = IN_PROGRESS, BLOCKED, COMPLETED, ENDED = "in progress", "blocked", "completed", "discussion ended"


class Node(NamedTuple):
    """A turn in a storyline. All of it comes from that turn alone, so that forgetting one leaves no trace."""

    id: str
    when: datetime
    type: str
    outcome: str
    label: str
    session: str | None
    project: str | None
    checksum: int  # Of the turn as it was read, to notice when a person has edited it.
    remark: bool  # Small talk or a chore, which is drawn as a question but is no news.


@dataclass(frozen=True)
class Storyline:
    """`nodes` are in time order. A fork names its `parent` storyline, and the turn there that it left from."""

    id: str
    title: str
    description: str
    status: str
    project: str | None
    parent: str | None
    fork_from: str | None
    nodes: tuple[Node, ...]

    @property
    def turn_ids(self) -> list[str]:
        return [node.id for node in self.nodes]
