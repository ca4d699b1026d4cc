"""Give each new turn its storyline, judged against the turns just before it in time."""

from collections.abc import Callable, Sequence

from llmwiki import limits
from llmwiki.model import Progress, Turn
from llmwiki.storylines import rules
from llmwiki.storylines.collection import StorylineSet, opened_by
from llmwiki.storylines.roster import Roster
from llmwiki.storylines.subjects import Profiles, Subject, subject_of
from llmwiki.storylines.tie_breaker import TieBreaker
from llmwiki.storylines.values import Node
from llmwiki.storylines.wording import node_of

_NO_SUBJECT = Subject({}, frozenset())


class TurnAssigner:
    """A verdict depends only on the storylines and the turns, so a new assigner goes on exactly as this one would."""

    def __init__(self, storylines: StorylineSet, roster: Roster, scrub: Callable[[str], str]) -> None:
        self.storylines = storylines
        self._roster, self._scrub = roster, scrub
        self._profiles = Profiles()
        self._in_view: dict[str, Subject] = {}

    def catch_up(self, tie_breaker: TieBreaker | None, progress: Progress | None) -> bool:
        """Whether the storylines have changed."""
        storylines, checksums = self.storylines, self._roster.checksums
        dropped = self.drop_gone()
        differing = [
            key
            for key, sum_ in checksums.items()
            if key not in storylines.nodes or storylines.nodes[key].checksum != sum_
        ]
        turns = {turn.id: turn for turn in map(self._roster.turn, differing) if turn}
        for identity in turns.keys() & storylines.nodes.keys():  # Edited by hand: it gets a new label, and stays put.
            storylines.replace(self._node(turns.pop(identity)))
            self._clear_view()
        if turns:
            self._judge_all(turns, tie_breaker, progress)
        return dropped or bool(differing)

    def drop_gone(self) -> bool:
        if gone := self.storylines.nodes.keys() - self._roster.checksums.keys():
            self.storylines.drop(gone)
            self._clear_view()
        return bool(gone)

    def _judge_all(self, turns: dict[str, Turn], tie_breaker: TieBreaker | None, progress: Progress | None) -> None:
        judged = self.storylines.nodes
        timeline = [key for key in self._roster.checksums if key in turns or key in judged]
        timeline.sort(key=lambda key: (turns.get(key) or judged[key]).when)
        places = [place for place, key in enumerate(timeline) if key in turns]
        for done, place in enumerate(places):
            if progress:
                progress("Sorting turns into storylines", done, len(places))
            self._judge(turns[timeline[place]], timeline[max(0, place - limits.STORYLINE_TURNS) : place], tie_breaker)
        if progress:
            progress("Sorting turns into storylines", len(places), len(places))

    def _judge(self, turn: Turn, earlier: Sequence[str], tie_breaker: TieBreaker | None) -> None:
        storylines, node, subject = self.storylines, self._node(turn), subject_of(turn)
        self._look_at(earlier)
        lead = self._lead(node, earlier)
        if opened_by(turn.id) in storylines.members:  # It was forgotten and is back, and its storyline has lived on.
            verdict = rules.Verdict(opened_by(turn.id))
        else:
            verdict = rules.judge(turn.user, subject, node.project, lead, self._profiles, self._project_of)
        if tie_breaker and verdict.rivals:
            verdict = tie_breaker.second_opinion(
                turn, verdict, [storylines.storyline(name) for name in verdict.rivals], lead
            )
        storylines.add(node, verdict.storyline or opened_by(turn.id), lead.turn_id if lead and verdict.forks else None)
        self._show(turn.id, subject)

    def _lead(self, node: Node, earlier: Sequence[str]) -> rules.PreviousTurn | None:
        """Turns without a session count as one conversation for each project, until there is a pause."""
        for before in map(self.storylines.nodes.__getitem__, reversed(earlier)):
            if node.session is None and node.when - before.when > rules.PAUSE:
                break
            if before.session == node.session and (node.session or before.project == node.project):
                return rules.PreviousTurn(self.storylines.homes[before.id], before.id, before.outcome)
        return None

    def _look_at(self, turn_ids: Sequence[str]) -> None:
        for identity in self._in_view.keys() ^ set(turn_ids):
            if identity in self._in_view:
                self._profiles.remove(self.storylines.homes[identity], self._in_view.pop(identity))
            else:
                turn = self._roster.turn(identity)
                self._show(identity, subject_of(turn) if turn else _NO_SUBJECT)

    def _show(self, identity: str, subject: Subject) -> None:
        self._in_view[identity] = subject
        self._profiles.add(self.storylines.homes[identity], subject)

    def _clear_view(self) -> None:
        self._profiles, self._in_view = Profiles(), {}

    def _project_of(self, storyline: str) -> str | None:
        return self.storylines.members[storyline][0].project

    def _node(self, turn: Turn) -> Node:
        return node_of(turn, self._roster.checksums[turn.id], self._scrub)
