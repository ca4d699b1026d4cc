"""Take a note, a turn or all that llmwiki wrote out of the vault, with whatever came from it."""

from collections.abc import Callable, Collection
from functools import partial

from llmwiki.capture import forgetting
from llmwiki.capture.forgetting import Removal
from llmwiki.curation import removal
from llmwiki.errors import InputError, NotFoundError
from llmwiki.index.scope import EVERYTHING, Scope
from llmwiki.index.turns import Turns
from llmwiki.model import Change, Edit, Turn
from llmwiki.services import notes
from llmwiki.services.opening import OpenVault
from llmwiki.vault.history import describe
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


def clear(vault: OpenVault, phrase: str | None = None) -> Change:
    """Without the phrase, only say what would go."""
    if phrase is not None and phrase.lower().split() != CLEAR_PHRASE.split():
        raise InputError(f'Nothing was cleared. To confirm, the phrase must be "{CLEAR_PHRASE}".')
    return _carry_out(vault, forgetting.everything_ours, removal.everything, dry_run=phrase is None)


def turn_named(vault: OpenVault, reference: str) -> Turn | None:
    turn_id = forgetting.turn_named(reference)
    return vault.index.turns.read(EVERYTHING, lambda turns: turns.get(turn_id)) if turn_id else None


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
        return summary, edits + derived(writer, turn_ids, {edit.path for edit in edits if edit.after is None})

    if dry_run:
        return describe(*in_full(), undoes=None)
    with writer.locked():
        change = writer.change(*in_full(), recoverable=recoverable)
    vault.storylines.follow(change)
    vault.state.drop_prompts()
    if vault.index.is_built():
        vault.index.refresh()
    return change
