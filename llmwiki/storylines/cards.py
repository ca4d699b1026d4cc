"""What the map shows of one turn. It is read from the chronicle each time, so the log holds only a label."""

import re
from collections import Counter
from contextlib import suppress
from pathlib import Path

from llmwiki.config.settings import Settings
from llmwiki.errors import NotFoundError
from llmwiki.model import Turn
from llmwiki.storylines.wording import type_of
from llmwiki.text.inert import readable
from llmwiki.text.sentences import shortened
from llmwiki.vault.rounds import round_path
from llmwiki.vault.scan import UnreadableNoteError, read_note
from llmwiki.vault.turns import all_turns, holding

_TOOL_HEADING = re.compile(r"^### \d+\. (.+)$", re.MULTILINE)
_NAMED_TOOLS = 5


def card(settings: Settings, turn_id: str) -> dict[str, str]:
    for _, records in holding(settings, turn_id):
        return _card(settings.vault, records[0].turn)
    raise NotFoundError(f"There is no turn {shortened(turn_id, 60)!r}. It may have been forgotten.")


def all_cards(settings: Settings) -> dict[str, dict[str, str]]:
    return {turn.id: _card(settings.vault, turn) for turn in all_turns(settings)}


def _card(root: Path, turn: Turn) -> dict[str, str]:
    return {
        "id": turn.id,
        "when": turn.when.isoformat(),
        "type": type_of(turn),
        "question": readable(turn.user),
        "tools": _tools(root, turn.id),
        "answer": readable(turn.assistant),
        "path": turn.path,
    }


def _tools(root: Path, turn_id: str) -> str:
    """Such as "Read ×3, Edit, Bash ×2", in the order of first use."""
    calls: Counter[str] = Counter()
    with suppress(UnreadableNoteError):  # Most turns have no raw round.
        calls.update(_TOOL_HEADING.findall(read_note(root / round_path(turn_id))))
    named = [shortened(readable(name), 40) + f" ×{count}" * (count > 1) for name, count in calls.items()]
    return ", ".join(named[:_NAMED_TOOLS]) + f" and {len(named) - _NAMED_TOOLS} more" * (len(named) > _NAMED_TOOLS)
