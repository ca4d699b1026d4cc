"""Save the memos that an agent writes during a turn, and tell its user of them when the turn ends.

The turn is stored at once, so that the memo can cite it. A memo that needs the answer, or a command's output, waits
on the turn's row until those are stored too.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from llmwiki.conversations import pairing
from llmwiki.conversations.clients import under_way
from llmwiki.conversations.conversation import Conversation
from llmwiki.conversations.excerpts import as_logged
from llmwiki.conversations.recorder import store_waiting
from llmwiki.conversations.rows import TurnRow, key_of
from llmwiki.conversations.situation import Situation
from llmwiki.conversations.state import state_of
from llmwiki.errors import BusyError, ConflictError, InputError, NotFoundError, VaultError, escaped, warn
from llmwiki.index.memos.view import Memos
from llmwiki.index.scope import Scope
from llmwiki.memos import checks, keeping
from llmwiki.model import Memo, Project
from llmwiki.opening import OpenVault
from llmwiki.projects.places import project_folder
from llmwiki.text.claims import terms_of
from llmwiki.text.sentences import shortened

_EARLIER_TURNS = 12  # Of its conversation, on which a memo may draw.
_RIVALS, _RIVAL_SHARE = 3, 0.3
_CLEAR_LEAD = 2  # Words by which one open conversation must fit a memo better than any other.
_NOTICE_CHARS = 200
_PASS_A_QUOTE = "pass `quote`, with a few words copied from the user's last message."


def save(vault: OpenVault, memo: Memo, scope: Scope, folder: Project, callers: Sequence[Conversation]) -> str:
    """Check an agent's memo and write it. Returns the tool's reply."""
    memo = replace(memo, project=scope.project, author="agent")
    conversation = _closest(callers, memo)
    try:
        kept = _keep(vault, memo, scope, _stored_turns(vault, conversation) if conversation else [], folder)
    except checks.UnsupportedError as error:
        _attach(vault, conversation, {"memo": memo.as_dict()})
        return f"Not saved yet: {error}. It will be when this turn ends, if your answer or a command's output shows it."
    except InputError as error:
        raise InputError(f"The memo was not saved: {error}.") from None
    if kept.id != memo.id and not memo.replaces:
        return f"Memo {kept.id} already says this, so nothing was added."
    _attach(vault, conversation, {"saved": kept.id})
    reply, rivals = keeping.read(vault, scope, lambda table: (_told(table, [kept.id]), _rivals(table, kept)))
    if rivals:
        reply.append("If it overrules one of these, save the same words again with that id in `supersedes`:")
    return "\n".join([*reply, *(f"{old.id}: {old.text}" for old in rivals)])


def finish(where: Situation) -> str:
    """Write the memos that waited for their turns to end, and word a line for each that was saved, ended or refused."""
    vault, scope = where.vault, where.scope(Conversation())
    rows, saved, refused = state_of(vault).find_conversation(where.session).turns, list[str](), list[str]()
    for row in (row for row in rows if row.is_kept and not row.is_open):
        saved += [entry["saved"] for entry in row.memos if "saved" in entry]
        for memo in (Memo.from_dict(entry["memo"]) for entry in row.memos if "memo" in entry):
            try:
                saved.append(_keep(vault, memo, scope, rows[: rows.index(row) + 1], where.folder).id)
            except (InputError, NotFoundError) as error:
                refused.append(_line("did not save a memo", f"{str(error).rstrip('.')}. It was: {memo.text}"))
    with state_of(vault).conversation(where.session) as conversation:  # Only now, so that a busy vault loses none.
        for row in conversation.turns:
            row.memos = row.memos if row.is_open else row.notes
    return "\n".join([*(keeping.read(vault, scope, lambda table: _told(table, saved)) if saved else ()), *refused])


def catch_up(where: Situation) -> str:
    """Bring the project's pages up to date after a sync, and word a line for each memo that this ends."""
    try:
        ended = keeping.catch_up(where.vault, where.project)
    except (BusyError, ConflictError, VaultError) as error:  # The next turn tries again.
        warn(str(error))
        return ""
    return "\n".join(_line(f"ended {old.kind} {old.id}, which another machine replaced", old.text) for old in ended)


def callers(vault: OpenVault, project: str | None, quote: str) -> list[Conversation]:
    """List the followed conversations that a tool call may be from. Refuse it if one of them is off the record."""
    state = state_of(vault)
    found, _ = under_way([one for one in state.open_conversations() if one.project == project], quote)
    logged, _ = under_way([as_logged(vault, one) for one in state.latest_in(project)], quote)  # A hook may be missed.
    if not all(one.turns[-1].is_kept for one in [*found, *logged]):
        advice = " If that is another conversation's, pass `quote` where the tool takes it, or try again later."
        raise InputError(
            f"The open turn is off the record, so nothing was saved.{advice * bool(found[1:] or logged[1:])}"
        )
    return found


def note_written(vault: OpenVault, callers: Sequence[Conversation], path: str, **update: str | None) -> None:
    """Mark a note as the open turn's work. If that goes off the record, this is erased, so a guess will not do."""
    if len(callers) == 1:
        _attach(vault, callers[0], {"note": key_of(path), **update})


def _attach(vault: OpenVault, conversation: Conversation | None, entry: dict[str, object]) -> None:
    """Keep a waiting "memo", the id of a "saved" one, or the mark of a "note" with a conversation's open turn."""
    if conversation:
        with state_of(vault).conversation(conversation.session) as current:
            if row := pairing.awaited(current.turns):
                row.memos = [*row.memos, entry]


def _closest(conversations: Sequence[Conversation], memo: Memo) -> Conversation | None:
    shared = [len(terms_of(memo.text) & terms_of(_prompt(one))) for one in conversations]
    near = [one for one, count in zip(conversations, shared, strict=True) if max(shared) - count < _CLEAR_LEAD]
    if len(near) > 1:
        raise InputError(f"Several conversations are open here. To save the memo with yours, {_PASS_A_QUOTE}")
    return next(iter(near), None)


def _prompt(conversation: Conversation) -> str:
    return said.user if (said := conversation.turns[-1].text) else ""


def _stored_turns(vault: OpenVault, conversation: Conversation) -> list[TurnRow]:
    """Store a conversation's open turn, and list its latest turns."""
    with state_of(vault).conversation(conversation.session) as current:
        if (row := pairing.awaited(current.turns)) and row.text and row.turn_id is None:
            row.is_waiting = True
    store_waiting(vault, vault.modes())
    return state_of(vault).find_conversation(conversation.session).turns


def _keep(vault: OpenVault, memo: Memo, scope: Scope, rows: Sequence[TurnRow], folder: Project) -> Memo:
    """Check a memo against its conversation and write it. Returns it, or the memo that already says the same."""
    ids = [row.turn_id for row in rows[-_EARLIER_TURNS:] if row.turn_id]
    turns, named, holding = keeping.read(
        vault, scope, lambda table: (table.turns.all(ids), table.get(memo.replaces), table.all(memo.kind))
    )
    if missing := set(memo.replaces).difference(old.id for old in named if old.project == memo.project):
        raise NotFoundError(f"This project has no memo {shortened(min(missing), 60)} of its own. Check `supersedes`.")
    twin = next((old for old in holding if old.author != "cue" and checks.repeats(memo, old)), None)
    if twin and not memo.replaces:
        return twin
    evidence = checks.Evidence(turns, checks.calls_in(vault, turns), project_folder(folder)) if turns else None
    memo = checks.checked(memo, evidence and evidence.behind(memo, turns[-1:], with_words=True), named)
    if twin and twin not in named:  # It is saved again, to end what it overrules.
        sources, replaces = ({*twin.turns, *memo.turns}, {*twin.replaces, *memo.replaces})
        memo = replace(twin, turns=tuple(sorted(sources)), replaces=tuple(sorted(replaces)))
    return keeping.write(vault, f"Remember a {memo.kind}", lambda _: [memo])[1][memo.id]


def _rivals(table: Memos, memo: Memo) -> list[Memo]:
    """List the memos that a new one may overrule: those with many of its words, and then those of its subject."""

    def likeness(old: Memo) -> float:
        return checks.likeness(memo, old) + 0.2 * (old.subject.lower() == memo.subject.lower())

    others = [old for old in table.all() if old.kind != "handoff" and old.id != memo.id and old.project == memo.project]
    return sorted((old for old in others if likeness(old) >= _RIVAL_SHARE), key=likeness, reverse=True)[:_RIVALS]


def _told(table: Memos, saved: Iterable[str]) -> list[str]:
    memos = table.holding(saved)
    ended = table.get(old for memo in memos for old in memo.replaces)
    return [
        *(_line(f"saved {memo.kind} {memo.id}", memo.text) for memo in memos),
        *(_line(f"ended {old.kind} {old.id}", old.text) for old in ended),
    ]


def _line(action: str, text: str) -> str:
    return f"llmwiki {action}: {escaped(shortened(text, _NOTICE_CHARS))}"
