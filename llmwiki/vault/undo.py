"""Show what edits do, and take a change back without destroying anything that came after it."""

import difflib
from collections.abc import Iterable

from llmwiki.errors import ConflictError
from llmwiki.model import Change, Edit
from llmwiki.vault.chronicle import without_title
from llmwiki.vault.history import History
from llmwiki.vault.layout import STATE, Layout
from llmwiki.vault.project_modes import MERGES
from llmwiki.vault.writer import Writer


def rollback(writer: Writer, name: str | None) -> Change:
    history = History(writer.target)
    history.find(name)  # So that a vault with nothing to undo is not even locked.
    with writer.locked():
        change, edits = history.find(name)
        reversals = list(
            filter(None, (_reversed(edit, writer.read(edit.path), change, writer.layout) for edit in edits))
        )
        if not reversals:
            raise ConflictError(f"Change {change.id} is already undone. Name another: `llmwiki history` lists them.")
        return writer.change(f"Undo: {change.summary}", reversals, change.id, modes=history.modes(change))


def diff(edits: Iterable[Edit]) -> str:
    lines: list[str] = []
    for path, before, after in edits:
        if not path.startswith(STATE) or path.startswith(MERGES):
            old, new = ((side or b"").decode(errors="replace").splitlines() for side in (before, after))
            names = "/dev/null" if before is None else f"a/{path}", "/dev/null" if after is None else f"b/{path}"
            lines += difflib.unified_diff(old, new, *names, lineterm="")
    return "\n".join(lines)


def _reversed(edit: Edit, present: bytes | None, change: Change, layout: Layout) -> Edit | None:
    if present == edit.before:
        return None
    if present == edit.after:
        return Edit(edit.path, present, edit.before)
    # A chronicle goes on growing, and what has been added to its end can stay.
    if layout.area(edit.path) == "chronicle" and present is not None:
        before, after = edit.before or b"", edit.after or b""
        # One side may be the start of the other, so the longer match tells which one the file grew from.
        if before and present.startswith(before) and (len(before) > len(after) or not present.startswith(after)):
            return None
        if present.startswith(after) and (before or after):
            added = present[len(after) :] if after else without_title(present)
            kept = before or after.removesuffix(without_title(after))
            joint = b"" if not kept or kept.endswith(b"\n") or added.startswith((b"\r", b"\n")) else b"\n"
            return Edit(edit.path, present, kept + joint + added)
    raise ConflictError(
        f"{edit.path} has been edited, moved or removed since change {change.id}. Undoing would destroy that, so "
        f"nothing was undone. `llmwiki history show {change.id}` has the earlier text, to restore by hand."
    )
