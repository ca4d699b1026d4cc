"""Work out a preview's edits against the vault as it is now, and make them as one change."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from hashlib import sha256
from typing import Any

from llmwiki.curation import previews
from llmwiki.curation.backlog import contents
from llmwiki.curation.editing import ProposalEditor
from llmwiki.curation.notes import CuratedNotes
from llmwiki.curation.runs import RunRecords, new_record
from llmwiki.errors import ConflictError, InputError, LlmwikiError
from llmwiki.model import Curation, Edit, Proposal, Turn
from llmwiki.vault.curated import short_hash
from llmwiki.vault.layout import DISTILLED_MARKS
from llmwiki.vault.turns import chronicle_stamps, read_chronicle
from llmwiki.vault.writer import Writer

_AGAIN = "so nothing was written. Run `llmwiki curate` for a new preview."


def apply(
    writer: Writer, preview: Curation | Mapping[str, Any], only: Iterable[int] | None = None, dry_run: bool = False
) -> Curation:
    """The preview's turns count as read even if only some proposals are taken. The rest can follow from it later."""
    preview = previews.checked(preview, writer)
    basis, proposals = previews.Basis(**preview._basis), previews.chosen(preview.proposals, only)
    if not (proposals or basis.turns or basis.finished or basis.rounds):
        return replace(preview, proposals=proposals)
    if not dry_run:
        require_enabled(writer)
    with nullcontext() if dry_run else writer.locked():
        runs = RunRecords(writer)
        for proposal in proposals:
            _check_unchanged(proposal.path, writer.read(proposal.path), basis, runs)
        edits, marks, written = edits_for(proposals, CuratedNotes(writer) if proposals else None, runs)
        for edit in edits:
            _check_unchanged(edit.path, edit.before, basis, runs)
        result = replace(preview, proposals=written, diff=shown(edits, writer))
        if dry_run:
            return result
        marks |= {_left_by(basis, edit.path, edit.after) for edit in edits}
        state = _state(writer, result, basis, marks, runs, len(edits))
        if edits:
            return replace(result, change=writer.change(_summary(len(written), len(edits)), [*edits, *state]))
        if state:  # With nothing to undo, an entry of the history would only get in the way of `rollback`.
            writer.write(state)
        return result


def require_enabled(writer: Writer) -> None:
    if not writer.settings["enabled"]:
        raise LlmwikiError("Memory is off, so nothing was curated. `llmwiki config set enabled true` turns it on.")


def edits_for(
    proposals: Sequence[Proposal], curated_notes: CuratedNotes | None, runs: RunRecords
) -> tuple[list[Edit], set[str], tuple[Proposal, ...]]:
    """The edits, the marks to remember them by, and the proposals that are not in the vault already."""
    if curated_notes is None:
        return [], set(), ()
    facts = [proposal for proposal in proposals if proposal.kind != previews.DISTILLED]
    for proposal in facts:
        known = proposal.path in (curated_notes.histories if proposal.until else curated_notes.notes)
        if not known and curated_notes.writer.target(proposal.path).exists():
            raise InputError(f"{proposal.path} is unreadable, superseded or kept out of memory, {_AGAIN}")
    editor = ProposalEditor(curated_notes, runs, *_cited(curated_notes.writer, facts))
    written = list(filter(editor.is_new, facts))
    edits = editor.edits(written)
    for proposal in proposals:
        if proposal.kind == previews.DISTILLED and (mark := short_hash(proposal.path)) not in runs.marks:
            if (content := previews.document(proposal, curated_notes.writer)) is None:
                raise ConflictError(f"{proposal.source} has been forgotten or moved since the preview, {_AGAIN}")
            edits.append(Edit(proposal.path, None, content))
            editor.marks.add(mark)
            written.append(proposal)
    return edits, editor.marks, tuple(written)


def shown(edits: Sequence[Edit], writer: Writer) -> str:
    """A diff may be saved, and has a person's lines around ours, so it is scrubbed too."""
    if not edits:
        return ""
    from llmwiki.vault.undo import diff  # Loading git would take a quarter of a run with nothing new.

    return writer.scrub(diff(edits))


def fingerprint(content: bytes | None) -> str:
    return "" if content is None else sha256(content).hexdigest()


def _cited(writer: Writer, proposals: Sequence[Proposal]) -> tuple[dict[str, Turn], set[str]]:
    """The turns as the chronicles have them now, and those of them that have a block id."""
    turns: dict[str, Turn] = {}
    blocks: set[str] = set()
    for path in {proposal.source for proposal in proposals} & chronicle_stamps(writer.settings).keys():
        if chronicle := read_chronicle(writer.root, path):
            turns |= {item.turn.id: item.turn for item in contents(chronicle)}
            last_lines = ((record.turn.id, chronicle.lines[record.lines[-1]]) for record in chronicle.records)
            blocks.update(turn_id for turn_id, line in last_lines if line.rstrip().endswith(f"^{turn_id}"))
    for proposal in proposals:
        if proposal.turn_id not in turns:
            raise ConflictError(f"Turn {proposal.turn_id} has been forgotten or moved since the preview, {_AGAIN}")
    return turns, blocks


def _check_unchanged(path: str, content: bytes | None, basis: previews.Basis, runs: RunRecords) -> None:
    if basis.files.get(path) != fingerprint(content) and _left_by(basis, path, content) not in runs.marks:
        raise ConflictError(f"{path} has changed since the preview, {_AGAIN}")


def _left_by(basis: previews.Basis, path: str, content: bytes | None) -> str:
    """Marks a file as an earlier piece of the same preview left it, which is no conflict."""
    return short_hash(*basis.files.values(), *basis.turns[-1:], path, fingerprint(content))


def _state(
    writer: Writer, result: Curation, basis: previews.Basis, marks: set[str], runs: RunRecords, notes: int
) -> list[Edit]:
    paths = (f"{DISTILLED_MARKS}/{turn_id}" for turn_id in basis.rounds)
    state = [Edit(path, None, b"") for path in dict.fromkeys(paths) if writer.read(path) is None]
    turns = [turn for turn in basis.turns if turn not in runs.turns]
    # Whichever run has read these turns meanwhile is not among those that the preview relied on.
    others = {runs.turns[turn] for turn in basis.turns if turn in runs.turns}
    finished = {key: sorted({*earlier, *others}) for key, earlier in basis.finished.items() if key not in runs.finished}
    counts = {"turns": len(turns), "proposals": len(result.proposals), "notes": notes, "pending": result.pending}
    counts |= {"rejected": len(result.rejected), "calls": result.calls, "tokens": result.tokens}
    return state + ([new_record(counts, marks, turns, finished)] if turns or finished or marks or state else [])


def _summary(proposals: int, notes: int) -> str:
    return f"Curate {proposals:,} fact{'s' * (proposals != 1)} into {notes:,} note{'s' * (notes != 1)}"
