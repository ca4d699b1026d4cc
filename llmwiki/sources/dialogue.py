"""Put turns together from the prompts, answers and tool calls that a reader finds."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path, PureWindowsPath
from typing import Any

from llmwiki import limits
from llmwiki.model import Exchange
from llmwiki.state.pairing import PendingTurn, TurnPairing
from llmwiki.text.json_input import parse_json
from llmwiki.text.wrappers import IMAGE, is_host_notice, typed_text

Record = dict[str, Any]

# What reading a record raises when it lacks a field, or has one of another type.
MISSHAPEN = (LookupError, TypeError, AttributeError, ValueError, OverflowError, RecursionError)
_LAST_SECOND = 10**10  # The year 2286, or as milliseconds April 1970.


@dataclass
class ReadCounts:
    """What was left out of one file."""

    recognised: bool = False
    damaged: int = 0
    unknown: int = 0
    unfinished: int = 0


class Dialogue:
    """One conversation. Each format's reader is a subclass."""

    host = ""

    def __init__(self) -> None:
        self.session: str | None = None
        self.ancestors: set[str] = set()  # The sessions that this one was forked from.
        self.folder: str | None = None
        self.branch: str | None = None
        self.commit: str | None = None
        self.when: datetime | None = None
        self.delegated = False  # A subagent's prompts are the main agent's words.
        self.open: Reply | None = None  # What the agent has done since the last prompt.
        self.rewound: list[Exchange] = []  # The turns that the next prompt takes back.
        self._turns, self._count = TurnPairing(), 0
        self._ended: list[Exchange] = []

    def ask(self, message: str, steers: bool = False) -> None:
        """A message that `steers` was typed while the agent worked, and is part of that turn."""
        if not (text := typed_text(message)).strip() or self.delegated:
            self.interject()
            return
        if not (steers and self.open):
            self.end()
            self.open, self._count = Reply(), self._count + 1
        prompt = Exchange(text, "", self.session, self.when, _project(self.folder), self.host)
        prompt, self.rewound = prompt._replace(branch=self.branch, commit=self.commit, rewinds=self.rewound), []
        self._turns.ask(PendingTurn(prompt, str(self._count)))

    def discard(self) -> None:
        """The open turn is none of the user's work."""
        self.open, self._turns = None, TurnPairing()

    @property
    def prompt(self) -> Exchange | None:
        return self._turns.open[-1].exchange if self.open else None

    def interject(self) -> None:
        """Something other than a person spoke. After an answer, what follows replies to that and not to the prompt."""
        if self.is_answered():
            self.end()

    def say(self, text: str, final: bool = True) -> None:
        if self.open and text.strip() and not is_host_notice(text):
            self.open.said, self.open.answer = text, text if final else ""

    def call(self, identity: str | None, name: str, arguments: Any) -> None:
        if turn := self.open:
            turn.answer = ""
            if len(turn.calls) <= limits.TOOL_CALLS:  # One over, so that the cut is marked.
                call = {"name": as_text(name), "arguments": _decoded(turn.if_room(arguments)), "result": ""}
                turn.calls[identity or len(turn.calls)] = call

    def result(self, identity: str | None, content: Any, failed: bool = False) -> None:
        if self.open and (call := self.open.calls.get(identity)):
            call["result"] = self.open.if_room(text_of(content) if isinstance(content, list) else content)
            if failed:
                call["failed"] = True

    def end(self) -> None:
        if self.open:
            reply = Exchange("", self.open.answer, tools=list(self.open.calls.values()))
            self._ended += self._turns.answer(reply)
            self._turns.closed.clear()  # A transcript has no late answers.
        self.open = None

    def ended(self) -> list[Exchange]:
        """The turns that have ended since the last call."""
        turns, self._ended = self._ended, []
        return turns

    def finish(self, counts: ReadCounts, is_over: bool = False) -> Iterator[Exchange]:
        """There are no more records. Unless it `is_over`, a last turn without its answer may yet get one."""
        if is_over or self.is_answered():
            self.end()
        counts.unfinished += self.open is not None
        yield from self.ended()

    def is_answered(self) -> bool:
        return bool(self.open and self.open.answer)


class LogReader(Dialogue):
    """A conversation that a host writes as it goes, one JSON record to a line."""

    @staticmethod
    def recognises(record: Record) -> bool:
        raise NotImplementedError

    def locate(self, path: Path) -> None:
        """Take what the log's place tells of its project."""

    def may_rewind_further(self) -> bool:
        """Whether the last prompt follows a record that has not been read."""
        return False

    def read(self, record: Record) -> bool:
        """False if the record is of no known type."""
        raise NotImplementedError


@dataclass
class Reply:
    said: str = ""
    answer: str = ""
    calls: dict[str | int | None, Record] = field(default_factory=dict)
    trace_size: int = 0

    def if_room(self, value: Any) -> Any:
        """Values stay whole until they are scrubbed, because half of a secret is not recognised."""
        if (size := self.trace_size + len(str(value))) > limits.RECORD_BYTES:
            return "[cut by llmwiki: the tool trace is too long]"
        self.trace_size = size
        return value


def text_of(content: Any) -> str:
    """A message's text, without its reasoning, images and tool blocks."""
    if content is None or isinstance(content, str):
        return content or ""
    return "\n".join(block["text"] for block in content if block.get("type") in ("text", "Text", "input_text"))


def prompt_of(content: Any) -> str:
    """A message's text, with a word for an image."""
    text = text_of(content)
    has_image = isinstance(content, list) and any("image" in str(block.get("type")).lower() for block in content)
    return f"{text}\n{IMAGE}".strip() if has_image and "[image" not in text.lower() else text


def blocks(content: Any, kind: str) -> list[Record]:
    return [block for block in content if block.get("type") == kind] if isinstance(content, list) else []


def as_text(value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError("not text")
    return value


def optional_text(value: Any) -> str | None:
    """For a detail that a turn can do without, so that an odd value does not cost the record."""
    return value if value and isinstance(value, str) else None


def moment(value: Any) -> datetime | None:
    """An ISO time, or seconds or milliseconds since 1970. Otherwise None, so that the time before can stand in."""
    with suppress(ValueError, TypeError, OverflowError, OSError):
        if isinstance(value, str):
            return datetime.fromisoformat(value.strip()).astimezone()
        return datetime.fromtimestamp(value / 1000 if value > _LAST_SECOND else value).astimezone() if value else None
    return None


def _project(folder: str | None) -> Path | str | None:
    if not folder:
        return None
    folder = folder.encode(errors="replace").decode()  # JSON can hold half a character, and a path cannot.
    # Another system's path would count as relative here, and so as part of whatever project we run in.
    return path if (path := Path(folder)).is_absolute() else PureWindowsPath(folder).name


def _decoded(arguments: Any) -> Any:
    if isinstance(arguments, str) and arguments.startswith("{"):
        with suppress(ValueError):
            return parse_json(arguments)
    return arguments
