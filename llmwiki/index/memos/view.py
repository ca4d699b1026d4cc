"""Read the memos as one reader may see them. Every moment asks here whether one still holds."""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace
from datetime import date
from functools import cached_property

from llmwiki.database import AMONG, array
from llmwiki.index.lesson_keys import MARKED
from llmwiki.index.memos.said_rules import RULES, Rule, SaidRules, term_marks
from llmwiki.index.scope import OwnerFilter
from llmwiki.index.turns.view import Turns
from llmwiki.model import Memo, Turn
from llmwiki.text import signatures
from llmwiki.text.claims import Claim
from llmwiki.vault.formats import owners
from llmwiki.vault.formats.memo_lines import Version, scope_of, seal_of
from llmwiki.vault.formats.project_modes import ProjectModes
from llmwiki.vault.markdown.links import link_name

_SAMPLED = 3  # Of the latest memos of some sort, which are enough to find one that holds.
_READ_BY_MODEL = f"""
    SELECT id FROM turns t WHERE id {AMONG} AND (
        EXISTS (SELECT 1 FROM read_turns WHERE turn = t.id AND by_model) OR EXISTS (
            SELECT 1 FROM turns later CROSS JOIN memo_marks ON relation = 'read' AND value = later.id
            WHERE later.id = t.id OR (later.session = t.session AND later.instant >= t.instant)))"""
_RIVALS = """
    memo_marks one CROSS JOIN memo_marks rival
    ON one.relation = 'replaces' AND rival.relation = 'replaces' AND rival.value = one.value AND rival.id != one.id"""
# The statements of some projects, and any others with some marks. One is settled once it, or another's rule from its
# turn, has been written.
_SAID = """
    SELECT turn, said.content, claim, EXISTS (SELECT 1 FROM once_written WHERE id = said.id) OR EXISTS (
        SELECT 1 FROM once_written WHERE turn = said.turn AND kind = 'rule' AND author != 'cue'), min(said.path)
    FROM said CROSS JOIN {turns} t ON t.id = turn AND t.path = said.path
    WHERE said.rowid IN (
        SELECT rowid FROM said WHERE project IS NULL OR project {among}
        UNION SELECT said.rowid FROM memo_marks CROSS JOIN said USING (id) WHERE relation = 'term' AND value {among})
    GROUP BY said.id ORDER BY instant, row, said.rowid"""


class Memos:
    """One unchanging view. Each memo comes with `ended` set to why it no longer holds, if it does not."""

    def __init__(self, turns: Turns) -> None:
        self.turns, self._db, self._scope = turns, turns.db, turns.scope
        self._today = turns.scope.valid_on or date.today()
        self._owners = OwnerFilter(self._scope, lambda: self.projects)
        self._judged: dict[str, Version | None] = {}

    def ids_of_kind(self, kind: str | None = None) -> list[str]:
        """List the ids of one kind or of all, whatever the scope."""
        return self._db.column("SELECT id FROM memos WHERE kind = coalesce(?, kind)", kind)

    def all(self, kind: str | None = None, with_ended: bool = False) -> list[Memo]:
        """List those of the reader's project, of no project and of every project, oldest first."""
        sql = f"SELECT id FROM memos WHERE owner {AMONG} AND kind = coalesce(?, kind) ORDER BY changed, rowid"
        ids = self._db.column(sql, self._own_owners, kind)
        found = self.get([*ids, *(self._said.unwritten if kind in (None, "rule") else ())])
        return sorted((memo for memo in found if with_ended or not memo.ended), key=lambda memo: memo.when)

    def standing(self) -> list[Memo]:
        """List those that open the reader's conversations: the pinned ones, and the rules that always hold."""
        pinned = [one for one in self.versions(self._marked("pinned", [1])) if self._is_own(one.owner)]
        found = [*self.holding(one.memo.id for one in pinned), *(rule for rule in self.all("rule") if rule.always)]
        return [memo for memo in dict.fromkeys(found) if memo.pinned or memo.always]

    def subjects(self, most: int) -> list[str]:
        """Name the subjects on which the reader's project has the most memos."""
        sql = f"""SELECT subject, json_group_array(id) FROM memos CROSS JOIN pages USING (path)
            WHERE owner {AMONG} AND kind != 'handoff' AND subject != '' AND subject != '{RULES}'
            AND json_extract(content, '$[0].author') IS NOT 'repository'
            GROUP BY subject ORDER BY count(*) DESC, subject LIMIT ?"""
        rows = self._db.execute(sql, [self._own_owners, most]).fetchall()
        return [subject for subject, ids in rows if self.holding(json.loads(ids)[-_SAMPLED:])]

    def hand_offs(self, turn_ids: Iterable[str]) -> list[Memo]:
        """Find the hand-offs that hold and cite any of these turns, and the reader's latest, oldest first."""
        sql = f"SELECT id FROM memos WHERE id {AMONG} AND +kind = 'handoff'"
        citing = self._db.column(sql, array(self._marked("turn", turn_ids)))
        sql = f"SELECT id FROM memos WHERE owner {AMONG} AND kind = 'handoff' ORDER BY changed DESC LIMIT {_SAMPLED}"
        return sorted(self.holding([*citing, *self._db.column(sql, self._own_owners)]), key=lambda memo: memo.when)

    def get(self, ids: Iterable[str]) -> list[Memo]:
        """Find memos in the reader's scope, whether or not they hold."""
        return [version.memo for version in self.versions(ids) if self._opens(version)]

    def versions(self, ids: Iterable[str]) -> list[Version]:
        """Find the version of each memo that counts, whatever the scope."""
        wanted = list(dict.fromkeys(ids))
        if new := [one for one in wanted if one not in self._judged]:
            self._judged |= dict.fromkeys(new) | self._judge(new)
        return [version for one in wanted if (version := self._judged[one])]

    def holding(self, ids: Iterable[str]) -> list[Memo]:
        return [memo for memo in self.get(ids) if not memo.ended]

    def is_current(self, memo_id: str, path: str, text: str) -> bool:
        """Tell whether a line on a page is the wording of a memo that holds. Its owner sees any but a forgotten one."""
        found = [version.memo for version in self.versions([memo_id])]
        if self._scope.everything:
            return all(memo.ended != "forgotten" for memo in found)
        return any((memo.path, memo.text, memo.ended) == (path, text, "") for memo in found)

    def of_turns(self, turn_ids: Collection[str]) -> list[Memo]:
        """Find the memos that came from any of these turns, whether or not they hold."""
        said = [one.memo.id for one in self._said.unwritten.values() if not set(one.memo.turns).isdisjoint(turn_ids)]
        return self.get([*self._marked("turn", turn_ids), *said])

    def left_of(self, marks: Collection[str]) -> set[str]:
        """Find the erased turns that are still in a chronicle or a raw round, or have a memo that nobody has edited."""
        sql = f"""SELECT origin FROM turns WHERE forgotten AND (origin {AMONG} OR conversation {AMONG})
            UNION SELECT turn FROM rounds WHERE turn {AMONG}"""
        memos = [one.memo for one in self.versions(self._marked("turn", marks)) if not one.memo.edited]
        cited = (turn for memo in memos for turn in memo.turns if turn in marks)
        return {*self._db.column(sql, *[array(marks)] * 3), *cited}

    def about(self, relation: str, keys: Iterable[int], least: int = 1) -> list[Memo]:
        """Find the reader's memos that hold and are marked with at least so many of these keys, the latest first."""
        marked = self.versions(self._db.column(MARKED, relation, array(keys), least))
        found = self.holding(one.memo.id for one in marked if self._is_own(one.owner))
        return sorted(found, key=lambda memo: memo.when, reverse=True)

    def deleted(self, turn_ids: Iterable[str]) -> set[tuple[str, str]]:
        """List the turn and the kind of each memo of these turns that a person has deleted from its page."""
        sql = f"""SELECT DISTINCT turn, kind FROM once_written AS one WHERE turn {AMONG}
            AND NOT EXISTS (SELECT 1 FROM memos WHERE id = one.id AND changed >= one.changed)
            AND NOT EXISTS (SELECT 1 FROM once_written WHERE id = one.id AND turn IN tombstones)"""
        return set(self._db.execute(sql, [array(turn_ids)]))

    def read(self, turn_ids: Collection[str], by_model: bool = True) -> set[str]:
        """Pick the turns that a model has read, or else that anything has. A hand-off shows that, up to its last."""
        found = set(self._db.column(_READ_BY_MODEL, array(turn_ids)))
        sql = f"SELECT turn FROM read_turns WHERE turn {AMONG}"
        return found if by_model else found.union(self._db.column(sql, array(turn_ids)))

    @cached_property
    def projects(self) -> set[str]:
        """The ids of all projects that have turns or pages, whatever the scope."""
        return {*self.turns.projects(), *self._db.column("SELECT DISTINCT project FROM pages WHERE project NOT NULL")}

    def pages(self, project: str | None) -> dict[str, tuple[str, str]]:
        """Map the paths of a project's pages to their roles and subjects. A page has one or the other."""
        sql = "SELECT path, role, subject FROM pages WHERE project IS ?"
        return {path: (role, subject) for path, role, subject in self._db.execute(sql, [project and project.lower()])}

    def notes(self) -> list[str]:
        """List the notes that have anything of a memo, whatever the scope, and whether or not it counts."""
        return self._db.column("SELECT path FROM memo_notes")

    def notes_with_edits(self) -> list[str]:
        return self._db.column("SELECT path FROM memos WHERE json_extract(content, '$[0].edited')")

    def pages_sharing(self, memo: Memo) -> list[str]:
        """List the pages that have a memo from one of this one's turns, or about one of its files."""
        sql = f"SELECT DISTINCT path FROM memo_marks WHERE relation = ? AND value {AMONG}"
        files = signatures.mentions(" ".join(memo.files))
        return [*self._db.column(sql, "turn", array(memo.turns)), *self._db.column(sql, "file", array(files))]

    def versions_of(self, memo_id: str) -> list[Version]:
        return self._lines("SELECT content FROM memos WHERE id = ? ORDER BY changed", memo_id)

    def in_note(self, path: str) -> list[Version]:
        return self._lines("SELECT content FROM memos WHERE path = ?", path)

    def last_written(self, ids: Iterable[str]) -> dict[str, float]:
        """Say when each memo was last written, on any copy of the vault. Its line may be gone, or not here yet."""
        sql = f"SELECT id, max(changed) FROM once_written WHERE id {AMONG} GROUP BY id"
        return dict(self._db.execute(sql, [array(ids)]))

    def was_written(self, memo_id: str) -> bool:
        return bool(self.versions_of(memo_id) or self.last_written([memo_id]))

    def ended_by_cues(self) -> list[Memo]:
        """List the rules that still stand on their pages, though a turn has taken them back."""
        ended = self.get(self._said.endings)
        return [memo for memo in ended if any(not one.memo.ended for one in self.versions_of(memo.id)[-1:])]

    def outdated(self, project: str | None) -> list[Version]:
        """List the lines on a project's pages for which another line has a later version."""
        sql = """SELECT content FROM pages JOIN memos AS one USING (path) WHERE project IS ?
            AND EXISTS (SELECT 1 FROM memos WHERE id = one.id AND changed > one.changed)"""
        return self._lines(sql, project and project.lower())

    def overtaken(self, paths: Iterable[str]) -> list[Memo]:
        """List the memos that still stand on these pages, though another copy's later one has taken their place."""
        ids = self._db.column(f"SELECT one.id FROM {_RIVALS} WHERE +one.path {AMONG}", array(paths))
        standing = [one for one in self._latest(ids).values() if not (one.memo.ended or one.is_restored)]
        later = self._later_rivals(standing)
        return self.get(one.memo.id for one in standing if one.memo.id in later)

    def _later_rivals(self, versions: Iterable[Version]) -> dict[str, str]:
        """Map memos to later ones by which another copy of the vault replaced the same memo. One copy may split it."""
        if not (replaced := [old for one in versions for old in one.memo.replaces]):
            return {}
        sql = f"SELECT one.id, rival.id FROM {_RIVALS} WHERE one.value {AMONG}"
        pairs = self._db.execute(sql, [array(replaced)]).fetchall()
        rivals = self._latest({one for one, _ in pairs})
        sql = f"SELECT id, min(changed) FROM once_written WHERE id {AMONG} GROUP BY id"
        first_written = dict(self._db.execute(sql, [array(rivals)]))
        order = {one: (its.memo.when, first_written.get(one, 0), its.origin) for one, its in rivals.items()}
        apart = [(one, rival) for one, rival in pairs if rivals[one].origin != rivals[rival].origin]
        return {one: rival for one, rival in apart if order[one] < order[rival]}

    def _lines(self, sql: str, argument: str | None) -> list[Version]:
        return list(map(self._version, self._db.column(sql, argument)))

    def _marked(self, relation: str, values: Iterable[str | int]) -> list[str]:
        sql = f"SELECT DISTINCT id FROM memo_marks WHERE relation = ? AND value {AMONG}"
        return self._db.column(sql, relation, array(values))

    def _is_own(self, owner: str) -> bool:
        """Tell whether an owner's memos are the reader's. Naming a project opens its memory, and not its rules."""
        return self._owners.opens(owner) and not self._owners.other_project(owner)

    def _opens(self, version: Version) -> bool:
        path = version.memo.path
        is_open = (self._scope.opens_path(path) and path not in self._hidden) or version.memo.id in self._said.unwritten
        return self._scope.everything or (is_open and self._owners.opens(version.owner))

    @cached_property
    def _all_owners(self) -> list[str]:
        return self._db.column("SELECT DISTINCT owner FROM memos")

    @cached_property
    def _own_owners(self) -> str:
        return array(one for one in self._all_owners if self._is_own(one))

    @cached_property
    def _hidden(self) -> set[str]:
        return set(self._db.column("SELECT DISTINCT path FROM memos WHERE NOT shown"))

    @cached_property
    def _said(self) -> SaidRules:
        """Hear the statements of the open projects. Of others, only those that share a word with a rule for all."""
        homes = [project for project in self.projects if self._owners.opens(owners.of_project(project))]
        labels = {*map(owners.of_project, homes), *(owners.HASHED + scope_of(home) for home in homes)}
        near = [one for one in self._all_owners if one in labels or self._owners.opens(one)]
        sql = f"SELECT id, claim FROM memos WHERE owner {AMONG} AND kind = 'rule' GROUP BY id HAVING max(changed)"
        claims = dict(self._db.execute(sql, [array(near)]))
        written = [Rule(one, Claim.from_json(claims[memo_id])) for memo_id, one in self._latest(claims).items()]
        for_all = self._db.execute("SELECT project, claim FROM said WHERE for_all = 1").fetchall()
        for_all += [(one.memo.project, claims[one.memo.id]) for one in written if one.memo.everywhere]
        members = (self._scope.modes or ProjectModes()).members
        marks = [mark for home, claim in for_all if home for mark in term_marks(members(home), Claim.from_json(claim))]
        sql = _SAID.format(turns=self.turns.of_any_project, among=AMONG)
        rows = self._db.execute(sql, [array(homes), array(marks)]).fetchall()

        said, read = SaidRules(written, self._scope, self._is_own, self._today), self.read({row[0] for row in rows})
        reworded = {turn for one in written if one.memo.edited for turn in one.memo.turns}
        for turn, content, claim, is_settled, _ in (row for row in rows if row[0] not in read):
            new = Rule(self._version(content), Claim.from_json(claim))
            said.hear(new, is_settled or turn in reworded or new.memo.id in claims)
        return said

    def _version(self, content: str) -> Version:
        """Read a stored version. If its line has only a hash of the project, name that, provided just one fits."""
        version = Version.from_json(content)
        if version.memo.project or owners.HASHED not in version.owner[:2]:
            return version
        fitting = [one for one in self.projects if scope_of(one) == version.owner[-4:]]
        return version._replace(memo=replace(version.memo, project=fitting[0] if len(fitting) == 1 else version.owner))

    def _latest(self, ids: Collection[str]) -> dict[str, Version]:
        """Choose the version of each memo that counts. A wording by hand does, until a later one has seen it."""
        found: defaultdict[str, list[Version]] = defaultdict(list)
        sql = f"SELECT id, content FROM memos WHERE id {AMONG} ORDER BY changed, length(path) DESC, path"
        for memo_id, content in self._db.execute(sql, [array(ids)]):
            found[memo_id].append(self._version(content))
        chosen = {}
        for memo_id, (*earlier, latest) in found.items():
            unseen = (one for one in earlier if one.is_hand_edited and seal_of(one.memo.text) not in latest.over)
            chosen[memo_id] = latest if latest.is_hand_edited else next(unseen, latest)
        return chosen

    def _judge(self, ids: Collection[str]) -> dict[str, Version]:
        """Say for each memo why it no longer holds. This is the one check."""
        found = self._latest(ids)
        found |= {one: self._said.unwritten[one] for one in ids if one not in found and one in self._said.unwritten}
        written = self.last_written(found)
        sql = f"SELECT value, id FROM memo_marks WHERE relation = 'replaces' AND value {AMONG} AND value != id"
        heirs = self._later_rivals(found.values()) | dict(self._db.execute(sql, [array(found)]))
        superseded = set(self._db.column("SELECT name FROM superseded"))
        sources = self.turns.corrections({turn for one in found.values() for turn in one.memo.turns})

        def ending(version: Version) -> str:
            memo = version.memo
            if written.get(memo.id, 0) > version.changed and not version.is_hand_edited:
                return "dropped"  # Its latest line has been deleted.
            if not memo.edited and not all(turn in sources for turn in memo.turns):
                return "forgotten"
            if memo.ended:
                return memo.ended
            if (memo.id in heirs and not version.is_restored) or (superseded and link_name(memo.path) in superseded):
                return "replaced"
            if memo.until and memo.until < self._today:
                return "expired"
            if not memo.edited and any(map(sources.get, memo.turns)) and self._has_lost_words(version):
                return "corrected"
            if memo.kind != "rule":
                return ""
            return self._said.endings.get(memo.id, "replaced" if memo.id in self._said.paused else "")

        for memo_id, version in found.items():
            memo, ended = version.memo, ending(version)
            repeats = self._said.repeats.get(memo_id, ()) if (memo.kind, memo.author) == ("rule", "cue") else ()
            if ended or repeats or memo_id in heirs:  # Copying every memo would double the time.
                heir, replaces = memo.heir or heirs.get(memo_id, ""), memo.replaces + repeats
                found[memo_id] = version._replace(memo=replace(memo, ended=ended, heir=heir, replaces=replaces))
        return found

    def _has_lost_words(self, version: Version) -> bool:
        memo = version.memo
        needed = len(_words(memo.text, memo.quote)) if version.shared_words < 0 else version.shared_words
        return shared_words(memo, self.turns.unscoped().all(memo.turns)) < needed


def shared_words(memo: Memo, turns: Iterable[Turn]) -> int:
    """Count the words of a memo that its turns have."""
    return len(_words(memo.text, memo.quote) & _words(*(said for one in turns for said in (one.user, one.assistant))))


def _words(*texts: str) -> set[str]:
    return set(re.findall(r"[\u3400-\u9fff]|[^\W\u3400-\u9fff]+", " ".join(texts).casefold()))
