"""Whose each passage is, which decides who may read it. An owner is one of these labels:

(empty)     The user's own notes, and memory of no project.
ferry@1a2b  A project, by its id or its name.
#1a2b       The project of a curated line, by the hash in its block id. `*#1a2b` if the line holds everywhere.
?ferry      What a person typed as a note's `project`, which may be no project of ours.
!journal    The user's daily and periodic notes.
!abandoned  A turn that the user took back by rewinding the conversation.
!index      The summary's list of all projects.
"""

import re

from llmwiki.model import Turn
from llmwiki.text.requests import holds_everywhere
from llmwiki.vault.curated import scope_of

JOURNAL, ABANDONED, INDEX = "!journal", "!abandoned", "!index"
HASHED, EVERYWHERE, TYPED = "#", "*", "?"
_BLOCK_ID = re.compile(r"\^(?:i1-|f1-[0-9a-f]{8}([0-9a-f]{4}))[0-9a-f]{6}\b")


def of_project(project: str | None) -> str:
    return re.sub(r"^[!#*?]", r" \g<0>", (project or "").lower())  # A name must not pass for another label.


def of_turn(turn: Turn) -> str:
    return ABANDONED if turn.abandoned else of_project(turn.project)


def of_line(line: str) -> str | None:
    """None unless curation wrote it."""
    if "1-" not in line or not (block := _BLOCK_ID.search(line)):
        return None
    if not block[1]:
        return INDEX
    if block[1] == scope_of(None):
        return ""
    return (EVERYWHERE if holds_everywhere(line) else "") + HASHED + block[1]
