"""The state machine that pairs one conversation's prompts with their answers, for hooks and transcripts alike.

A prompt opens a turn, or steers the open one that has its key. An answer closes its own turn, and the turns before
that one end without an answer. Nothing else makes a pair.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, NamedTuple

from llmwiki import limits
from llmwiki.model import Exchange

_REMEMBERED = 4


class PendingTurn(NamedTuple):
    exchange: Exchange
    key: str | None = None  # The host's id for the turn.
    kept: bool = True  # One that is not has no text, and only holds its place so that its answer is dropped too.

    def dropped(self) -> "PendingTurn":
        return PendingTurn(Exchange("", "", when=self.exchange.when), self.key, kept=False)


@dataclass
class TurnPairing:
    """Each method returns the turns that it has ended."""

    open: list[PendingTurn] = field(default_factory=list)
    closed: list[PendingTurn] = field(default_factory=list)  # The latest few, for an answer that comes late.

    def ask(self, prompt: PendingTurn) -> None:
        """A prompt without words is the host's own, such as a notification. It opens a turn only if none is open."""
        prompt = prompt if prompt.kept else prompt.dropped()
        text, last = prompt.exchange.user, next(reversed(self.open), None)
        if (place := self._place(prompt.key, exactly=True)) is not None:
            self.open[place] = _joined(self.open[place], prompt)
        elif not (last and prompt.kept and last.kept and last.key == prompt.key and text in ("", last.exchange.user)):
            self.open.append(self._distinct(prompt))

    def answer(self, reply: Exchange, key: str | None = None, continues: bool = False) -> list[Exchange]:
        """`reply.user` is the whole prompt, if the host says it. One that `continues` adds to the last answer."""
        own = self._places_of(reply.user, key)
        if not own:
            return self._answer_unasked(reply, key, continues)
        turn = self.open[own[0]]
        for place in own[1:]:
            turn = _joined(turn, self.open[place])
        ended = [one for one in self.open[: own[0]] if one.kept]
        self.open = self.open[own[-1] + 1 :]
        return self._close([*ended, turn._replace(exchange=_answered(turn.exchange, reply)) if turn.kept else turn])

    def trace(self, calls: Iterable[Mapping[str, Any]], key: str | None = None) -> None:
        """Add tool calls to the turn that is under way. A trace that comes with the answer replaces them."""
        if (place := self._place(key)) is not None and (turn := self.open[place]).kept:
            tools = [*turn.exchange.tools, *calls][: limits.TOOL_CALLS]
            self.open[place] = turn._replace(exchange=turn.exchange._replace(tools=tools))

    def end(self) -> list[Exchange]:
        ended, self.open = self.open, []
        return self._close(ended)

    def drop(self, key: str | None = None) -> None:
        """Keep the turn that is under way, or the answer that is to come, out of memory."""
        if (place := self._place(key)) is None:
            self.open.append(PendingTurn(Exchange("", ""), key, kept=False))
        else:
            self.open[place] = self.open[place].dropped()

    def awaits(self, key: str | None) -> PendingTurn | None:
        return None if (place := self._place(key)) is None else self.open[place]

    def _place(self, key: str | None, exactly: bool = False) -> int | None:
        places = [place for place, turn in enumerate(self.open) if key and turn.key == key]
        if not places and not exactly and self.open and not (key and self.open[-1].key):
            return len(self.open) - 1
        return places[-1] if places else None

    def _places_of(self, prompt: str, key: str | None) -> range:
        """A prompt that holds several open ones shows that they were one turn."""
        end = self._place(key)
        if prompt and (end is None or not is_part(self.open[end].exchange.user, prompt)):
            end = next((n for n in reversed(range(len(self.open))) if is_part(self.open[n].exchange.user, prompt)), end)
        if (start := end) is None or end is None:
            return range(0)
        while prompt and start and not opens_with(prompt, self.open[start].exchange.user):
            if not is_part(self.open[start - 1].exchange.user, prompt):
                break
            start -= 1
        return range(start, end + 1)

    def _answer_unasked(self, reply: Exchange, key: str | None, continues: bool) -> list[Exchange]:
        for turn in reversed(self.closed):
            is_late = key and turn.key == key and not turn.exchange.assistant
            if is_late or (continues and turn is self.closed[-1] and (not key or turn.key in (key, None))):
                if not turn.kept or not reply.assistant:
                    return []
                more = _answered(turn.exchange, reply._replace(user=""))._replace(continues=True)
                self.closed[self.closed.index(turn)] = turn._replace(exchange=more)
                return [more]
        return self._close([PendingTurn(reply, key)]) if reply.user else []

    def _distinct(self, prompt: PendingTurn) -> PendingTurn:
        """The same words twice in a second would pass for one turn, delivered twice."""
        when, user = prompt.exchange.when, prompt.exchange.user
        times = [one.exchange.when for one in self.closed if one.exchange.user == user and one.exchange.when]
        if when and times and abs(when.timestamp() - times[-1].timestamp()) < _REMEMBERED:
            when = max(when, times[-1] + timedelta(seconds=1))
        return prompt._replace(exchange=prompt.exchange._replace(when=when))

    def _close(self, turns: list[PendingTurn]) -> list[Exchange]:
        brief = (
            one._replace(exchange=one.exchange._replace(assistant=one.exchange.assistant[:1], tools=()))
            for one in turns
        )
        self.closed = [*self.closed, *brief][-_REMEMBERED:]
        return [one.exchange for one in turns if one.kept and (one.exchange.user or one.exchange.assistant)]


def is_part(message: str, prompt: str) -> bool:
    return " ".join(message.split()) in " ".join(prompt.split())


def opens_with(prompt: str, message: str) -> bool:
    return bool(message.strip()) and " ".join(prompt.split()).startswith(" ".join(message.split()))


def _joined(turn: PendingTurn, more: PendingTurn) -> PendingTurn:
    if not (turn.kept and more.kept):
        return turn.dropped()
    said, added = turn.exchange.user, more.exchange.user
    if not added or said == added or said.endswith(f"\n\n{added}"):  # A host may deliver an event twice.
        return turn
    return turn._replace(exchange=turn.exchange._replace(user=f"{said}\n\n{added}" if said else added))


def _answered(prompt: Exchange, reply: Exchange) -> Exchange:
    """The prompt gives the time and the project. The agent may have changed the branch since."""
    later = {name: value for name in ("user", "session", "host", "branch", "commit") if (value := getattr(reply, name))}
    project = prompt.project or reply.project
    return prompt._replace(assistant=reply.assistant, tools=reply.tools or prompt.tools, project=project, **later)
