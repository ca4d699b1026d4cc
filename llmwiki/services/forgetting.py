"""Take a note, a turn, a project or all that llmwiki wrote out of the vault, with whatever came from it."""

from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import partial

from llmwiki.capture import forgetting
from llmwiki.capture.forgetting import Removal, without_turns
from llmwiki.curation import removal
from llmwiki.errors import InputError, NotFoundError
from llmwiki.index.scope import EVERYTHING, Scope
from llmwiki.index.turns import Turns
from llmwiki.model import Change, Edit, Project, Turn
from llmwiki.services import notes, projects
from llmwiki.services.opening import OpenVault
from llmwiki.text.sentences import counted
from llmwiki.vault.history import describe
from llmwiki.vault.projects import project_name
from llmwiki.vault.properties import split_properties, texts
from llmwiki.vault.scan import Listing, UnreadableNoteError, read_note
from llmwiki.vault.writer import Writer

CLEAR_PHRASE = "clear my memory"
# The further edits that take out what was curated from some turns, and from the files that are being removed.
_Derived = Callable[[Writer, Collection[str], Collection[str]], list[Edit]]


def forget(vault: OpenVault, reference: str, dry_run: bool = False) -> Change:
    """`reference` is a turn's id, a link to a turn, or anything that names a note."""
    if turn_id := forgetting.turn_named(reference):
        plan = partial(forgetting.turn_removal, turn_id)
    else:
        _require_whole(reference)
        plan = partial(forgetting.note_removal, notes.locate(vault, reference))
    return _carry_out(vault, plan, partial(removal.derived, vault.index.plain_notes()), dry_run)


def conversation(vault: OpenVault, session: str, recoverable: bool = True) -> Change:
    plan, derived = (
        partial(forgetting.conversation_removal, session),
        partial(removal.derived, vault.index.plain_notes()),
    )
    return _carry_out(vault, plan, derived, dry_run=False, recoverable=recoverable)


def for_agent(vault: OpenVault, reference: str, scope: Scope) -> Change:
    """Only what the agent can see, and that is not the user's own."""
    if not (turn_id := forgetting.turn_named(reference)):
        _require_whole(reference)
        reference = notes.replaceable(vault, reference, scope)
    elif not vault.index.turns.read(scope, lambda turns: turns.get(turn_id)):
        raise NotFoundError(f"There is no turn {turn_id}. memory_search shows turn ids.")
    return forget(vault, reference)


def forget_project(vault: OpenVault, named: Project, dry_run: bool = False) -> Change:
    """Its mode stays, and so do the notes that the user wrote about it."""
    project = projects.require(vault, named)
    ids, name = projects.ids_of(vault, project), project_name(project)
    # A note that was saved under the bare name is this project's, unless another has that name too.
    is_alone = all(other.id == project or other.name != name for other in projects.known(vault))

    def plan(writer: Writer, turns: Turns) -> Removal:
        turn_ids = [turn.id for turn in turns.all() if (turn.project or "").lower() in ids]
        edits = without_turns(turn_ids, writer, turns)
        saved = sorted(set(_saved_notes(writer, ids | {name} if is_alone else ids)) - {edit.path for edit in edits})
        if not turn_ids and not saved:
            raise NotFoundError(f"The project {project} has no turns or saved notes, so there is nothing to forget.")
        summary = f"Forget project {project}, with {counted(len(turn_ids), 'turn')} and {counted(len(saved), 'note')}"
        return Removal(summary, edits + [Edit(path, writer.read(path), None) for path in saved], turn_ids)

    return _carry_out(vault, plan, partial(removal.derived, vault.index.plain_notes()), dry_run)


def clear(vault: OpenVault, phrase: str | None = None) -> Change:
    """Without the phrase, only say what would go."""
    if phrase is not None and phrase.lower().split() != CLEAR_PHRASE.split():
        raise InputError(f'Nothing was cleared. To confirm, the phrase must be "{CLEAR_PHRASE}".')
    return _carry_out(vault, forgetting.everything_ours, removal.everything, dry_run=phrase is None)


def turn_named(vault: OpenVault, reference: str) -> Turn | None:
    turn_id = forgetting.turn_named(reference)
    return vault.index.turns.read(EVERYTHING, lambda turns: turns.get(turn_id)) if turn_id else None


def _saved_notes(writer: Writer, ids: Collection[str]) -> Iterator[str]:
    """Curation's notes are not among them: those lose their lines, and may hold the user's or another project's."""
    for path in Listing(writer.root).stamps:
        with suppress(UnreadableNoteError):
            if path.endswith(".md") and "\nllmwiki:" in (text := read_note(writer.root / path)):
                properties = split_properties(text)[0]
                is_saved = "llmwiki" in properties and texts(properties, "source") != ["curation"]
                if is_saved and any(project.lower() in ids for project in texts(properties, "project")[:1]):
                    yield path


def _require_whole(reference: str) -> None:
    if reference.lstrip().startswith("[[") and "#" in reference:
        raise InputError("Only a whole note or a turn can be forgotten. To remove a section, edit the note.")


def _carry_out(
    vault: OpenVault,
    plan: Callable[[Writer, Turns], Removal],
    derived: _Derived,
    dry_run: bool,
    recoverable: bool = True,
) -> Change:
    writer = vault.writer

    def in_full() -> tuple[str, list[Edit]]:
        summary, edits, turn_ids = vault.index.turns.read(EVERYTHING, partial(plan, writer))
        removed = {edit.path for edit in edits if edit.after is None}
        return summary, edits + [edit for edit in derived(writer, turn_ids, removed) if edit.path not in removed]

    if dry_run:
        return describe(*in_full(), undoes=None)
    with writer.locked():
        change = writer.change(*in_full(), recoverable=recoverable)
    vault.storylines.follow(change)
    vault.state.erase()
    if vault.index.is_built():
        vault.index.refresh()
    return change
