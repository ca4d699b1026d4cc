"""A note's text as a model may see it: no comments, and nothing that the user keeps out of recall."""

from collections.abc import Callable
from pathlib import Path

from llmwiki.config.settings import Settings
from llmwiki.errors import NotFoundError, warn
from llmwiki.model import Turn
from llmwiki.text.inert import inert, readable
from llmwiki.text.sentences import shortened
from llmwiki.vault import markdown
from llmwiki.vault.obsidian import Obsidian
from llmwiki.vault.parse import parse_note
from llmwiki.vault.properties import split_properties
from llmwiki.vault.rounds import read_round
from llmwiki.vault.scan import UnreadableNoteError, read_note


def note_text(root: Path, path: str, section: str | None, turn_by_id: Callable[[str], Turn | None]) -> str:
    """`section` is a heading, a `^block` or a turn's id."""
    text = read_note(root / path)
    note = parse_note(path, text, Obsidian(root))
    if note.visibility != "shown":
        raise NotFoundError(f"{path} is a template, or the user keeps it out of memory.")
    body, turn_id = split_properties(text)[1], (section or "").lstrip("#^")
    if note.layer == "chronicle" and (turn := turn_by_id(turn_id)):
        return _spoken(turn)
    if (found := read_round(path, text)) and not found.stands_alone and (turn := turn_by_id(found.turn.id)):
        body = "\n".join([inert(_spoken(turn)), "", *found.sections])
    if not section or (found and found.turn.id == turn_id):  # A raw round is one turn.
        whole = (
            "\n".join(piece.text for piece in note.pieces)
            if path.lower().endswith(".canvas")
            else markdown.without_comments(body)
        )
        return f"{note.facts}\n\n{readable(whole).strip()}".strip()
    if (part := markdown.section(markdown.without_comments(body), section.strip().lstrip("# "))) is None:
        headings = ", ".join(dict.fromkeys(piece.headings[-1] for piece in note.pieces if piece.headings))
        raise NotFoundError(
            f"{path} has no section {section!r}. Its headings are: {shortened(headings, 600) or 'none'}."
        )
    return readable(part)


def _spoken(turn: Turn) -> str:
    return readable(f"User: {turn.user}\n\nAssistant: {turn.assistant}")


def shown_text(settings: Settings, path: str) -> str:
    """The same for a note that need not exist, without the index's help. Empty if it may not be shown."""
    real = (settings.vault / path).resolve()
    if not real.is_file() or not (real.is_relative_to(settings.vault) or settings["vault.follow_symlinks"]):
        return ""
    try:
        return note_text(settings.vault, path, None, lambda _: None)
    except UnreadableNoteError as error:
        warn(str(error))
    except NotFoundError:
        pass
    return ""
