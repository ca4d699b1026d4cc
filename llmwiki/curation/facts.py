"""What the rules, a model or an agent finds in a turn."""

from typing import Literal, NamedTuple

from llmwiki.model import Turn

FactKind = Literal["decision", "preference", "fact", "fix"]


class Fact(NamedTuple):
    """Something durable that one turn said."""

    kind: FactKind
    statement: str  # One line that makes sense away from the conversation.
    turn: Turn
    subject: str = ""  # The title of the note that should hold it, if the finder can tell.
    replaces: str = ""  # Words that name what it overturns, as "Celery" in "drop Celery, use RQ".
    folder: str = ""  # The curated folder for a new note on the subject, such as "entities", if the finder can tell.
