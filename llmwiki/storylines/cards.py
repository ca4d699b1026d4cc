"""What the map shows of one turn. It is read from the turn each time, so DEV_LOG.json holds only a label."""

from collections import Counter

from llmwiki.model import Turn
from llmwiki.storylines.wording import type_of
from llmwiki.text.inert import readable
from llmwiki.text.sentences import shortened

_NAMED_TOOLS = 5


def card_of(turn: Turn, tools: list[str]) -> dict[str, str]:
    """Tools are listed as in "Read ×3, Edit", in the order of first use."""
    calls = Counter(shortened(readable(name), 40) for name in tools)
    named = [f"{name} ×{count}" if count > 1 else name for name, count in calls.items()]
    more = f" and {len(named) - _NAMED_TOOLS} more" if len(named) > _NAMED_TOOLS else ""
    return {
        "id": turn.id,
        "when": turn.when.isoformat(),
        "type": type_of(turn),
        "question": readable(turn.user),
        "tools": ", ".join(named[:_NAMED_TOOLS]) + more,
        "answer": readable(turn.assistant),
        "path": turn.path,
    }
