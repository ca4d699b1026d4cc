"""One run of curation: read a batch of turns, find facts with rules, a model or an agent, and propose edits.

The rules are slow to load, so a run with nothing new does not import them.
"""

from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cached_property

from llmwiki import limits
from llmwiki.curation import applying, previews, validation
from llmwiki.curation.asking import facts_from_model
from llmwiki.curation.backlog import Backlog, Unread
from llmwiki.curation.distilling import distil_edits
from llmwiki.curation.facts import Fact
from llmwiki.curation.lines import one_line
from llmwiki.curation.notes import PREFERENCES, CuratedNotes, project_name
from llmwiki.curation.runs import RunRecords
from llmwiki.index import scratch
from llmwiki.llm import Chat, LanguageModel
from llmwiki.model import Curation, Edit, Progress, Proposal, Turn
from llmwiki.text.inert import readable
from llmwiki.vault.layout import DISTILLED_MARKS
from llmwiki.vault.links import title_of
from llmwiki.vault.markdown import without_comments
from llmwiki.vault.properties import split_properties
from llmwiki.vault.rounds import round_path
from llmwiki.vault.writer import Writer


def curate(writer: Writer, apply: bool, llm: bool | Chat, progress: Progress | None = None) -> Curation:
    def preview() -> Curation:
        run = _Run(writer, progress)
        return run.by_model(model) if model else run.by_rules()

    if apply or llm:
        applying.require_enabled(writer)
    model = LanguageModel.of(writer.settings, None if llm is True else llm) if llm else None
    if not apply:
        return preview()
    with _one_run_at_a_time(writer):
        return applying.apply(writer, preview())


def hand_over(writer: Writer) -> tuple[str, list[str], int]:
    """For an agent: its task, the ids of the turns in it, and how many more are waiting."""
    run = _Run(writer)
    turns = run.agents_batch(None)
    return validation.briefing(turns, run.related(turns)), [turn.id for turn in turns], run.waiting - len(turns)


def take_back(writer: Writer, proposals: object, handed_over: Collection[str] | None) -> Curation:
    """Apply an agent's proposals. Turns that came after the hand-over stay unread, and all do if any is rejected."""
    with _one_run_at_a_time(writer):
        run = _Run(writer)
        turns = run.agents_batch(handed_over)
        found = validation.validated(proposals, turns)
        preview = run.preview(found.facts, [] if found.rejected else turns)
        return applying.apply(writer, replace(preview, rejected=tuple(found.rejected)))


def _one_run_at_a_time(writer: Writer) -> AbstractContextManager[None]:
    """The vault's own lock would keep hooks from capturing while a model thinks. Applying still takes it."""
    return scratch.alone(writer.settings.vault_cache / "curation.lock", f"curating {writer.root}")


class _Run:
    def __init__(self, writer: Writer, progress: Progress | None = None) -> None:
        self._writer, self._progress = writer, progress or (lambda *_: None)
        self._runs = RunRecords(writer)
        self._backlog = Backlog(writer.settings, self._runs)
        self._batch: list[Unread] = self._backlog.unread[: writer.settings["curate.batch"]]
        self._turns = [item.turn for item in self._batch if not item.entry]
        self.waiting = sum(not item.entry for item in self._backlog.unread)

    @cached_property
    def _notes(self) -> CuratedNotes:
        return CuratedNotes(self._writer)

    def by_rules(self) -> Curation:
        if not self._batch:
            return self.preview([], [])
        from llmwiki.curation.rules import facts_in

        facts: list[Fact] = []
        for done, turn in enumerate(self._turns, 1):
            facts += facts_in(turn)
            self._progress("Reading turns", done, len(self._turns))
        return self.preview(facts, self._turns)

    def by_model(self, model: LanguageModel) -> Curation:
        found = facts_from_model(model, self._turns, self.related)
        distilled = distil_edits(model, self._writer) if self._writer.settings["curate.distil"] else []
        preview = self.preview(found.facts, self._turns[: found.turns_read], distilled)
        return replace(preview, calls=model.calls, tokens=model.tokens, rejected=tuple(found.rejected))

    def agents_batch(self, ids: Collection[str] | None) -> Sequence[Turn]:
        turns = [turn for turn in self._turns if ids is None or turn.id in ids][: limits.BRIEFING_TURNS]
        return validation.next_batch([validation.scrubbed(turn, self._writer.scrub) for turn in turns])

    def related(self, turns: Sequence[Turn]) -> dict[str, str]:
        """The notes that the turns' facts may belong in or repeat, by title."""
        curated_notes, scrub = self._notes, self._writer.scrub
        names = [*(project_name(turn.project) for turn in turns if turn.project), PREFERENCES]
        paths = [path for name in names for path in curated_notes.named(name)[:1]]
        messages = (text[: limits.SHOWN_MESSAGE_BYTES] for turn in turns for text in (turn.user, turn.assistant))
        paths += [path for text in messages for *_, path in curated_notes.mentions(text)]
        shown = list(dict.fromkeys(paths))[: limits.SHOWN_NOTES]
        return {scrub(curated_notes.notes[path].title): scrub(self._gist_of(path)) for path in shown}

    def _placed(self, facts: list[Fact]) -> list[Proposal]:
        from llmwiki.curation.placing import proposals_for

        return proposals_for(facts, self._notes, self._runs)

    def _gist_of(self, path: str) -> str:
        """Only a note's start is shown, so its facts come first, the latest leading, without their citations."""
        facts = sorted(self._notes.facts([path]), key=lambda line: line.moment, reverse=True)
        visible = without_comments(split_properties(self._notes.texts[path])[1]).split("\n")
        ours = {line.raw for line in facts}
        statements = [f"- {line.statement}" for line in facts if line.raw in visible]
        return readable("\n".join([*statements, *(line for line in visible if line not in ours)])).strip()

    def preview(self, facts: list[Fact], turns: Sequence[Turn], distilled: Sequence[Edit] = ()) -> Curation:
        entries = [item.entry for item in self._batch if item.entry]
        read = [*(turn.id for turn in turns), *(entry.turn.id for entry in entries)]
        proposals = self._placed(facts + entries) if facts or entries else []
        rounds = [title_of(edit.path) for edit in distilled if edit.path.startswith(DISTILLED_MARKS)]
        for edit in filter(lambda edit: edit.after, distilled):
            proposals.append(_document_proposal(len(proposals) + 1, edit))
        edits, _, written = applying.edits_for(proposals, self._notes if proposals else None, self._runs)
        files = {edit.path: applying.fingerprint(edit.before) for edit in edits}
        basis = previews.Basis(files, read, self._backlog.finished_by(set(read)), rounds)
        pending = len(self._backlog.unread) - len(read)
        return Curation(written, applying.shown(edits, self._writer), len(read), pending, _basis=basis._asdict())


def _document_proposal(number: int, edit: Edit) -> Proposal:
    turn_id, body = title_of(edit.path), split_properties((edit.after or b"").decode())[1]
    summary = one_line(body).removeprefix("> ")
    return Proposal(number, previews.DISTILLED, summary, turn_id, edit.path, round_path(turn_id))
