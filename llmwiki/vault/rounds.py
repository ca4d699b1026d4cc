"""A raw round: the question, the answer and the tool trace of one turn, frozen in a file of its own."""

import re
from collections.abc import Iterator, Sequence

from llmwiki.model import ToolCall, Turn
from llmwiki.text.inert import inert
from llmwiki.text.sentences import shortened
from llmwiki.vault.authoring import property_lines, sealed
from llmwiki.vault.chronicle import quoted

_TITLE_CHARS = 80


def round_path(turn_id: str) -> str:
    return f"raw/{turn_id[:4]}-{turn_id[4:6]}/{turn_id}.md"


def round_note(turn: Turn, tools: Sequence[ToolCall], source: str | None) -> bytes:
    properties = {
        "kind": "raw",
        "title": shortened(turn.user, _TITLE_CHARS),
        "created": turn.when.isoformat(),
        "turn": turn.id,
        "session": turn.session,
        "project": turn.project,
        "host": turn.host,
        "tools": list(dict.fromkeys(call.name for call in tools)),
        "source": source,
    }
    sections = [("## Question", turn.user), ("## Answer", turn.assistant), ("## Tool trace", "")]
    for number, call in enumerate(tools, 1):
        sections.append((f"### {number}. {inert(call.name)}", "\n".join(map(_fenced, filter(None, call[1:])))))
    body = "".join(f"\n{heading}\n" + (f"\n{quoted(text)}\n" if text else "") for heading, text in sections)
    return sealed(property_lines(properties), body)


def sections(body: str) -> Iterator[str]:
    """Each heading with its text unquoted, to be parsed alone, as the same text is in a chronicle."""
    for section in re.split(r"^(?=#{2,3} )", body, flags=re.MULTILINE):
        if "\n" in section.strip():
            yield re.sub(r"^> ?", "", section, flags=re.MULTILINE)


def _fenced(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{text}\n{fence}"
