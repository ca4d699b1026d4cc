"""Find in a turn what was asked, what came of the work, and what is left to do, and quote them."""

import re
from collections.abc import Callable
from functools import lru_cache
from itertools import takewhile, zip_longest
from typing import NamedTuple

from llmwiki.model import Turn
from llmwiki.text import cues
from llmwiki.text.inert import readable
from llmwiki.text.prose import lowered, own_sentences
from llmwiki.text.sentences import sentences, shortened, size, within
from llmwiki.text.statements import DONE, outcome_of
from llmwiki.text.terms import is_unspaced, words
from llmwiki.text.topics import is_order, substance

_READ_CHARS = 20_000
_REPORTED_LINES = 12
_FEW_WORDS, _SHORT_PROMPT_WORDS, _SHORT_REPLY_BYTES = 4, 10, 300
_ITEM = r"\s*(?:[-*•]|\d+[.)、])\s+"
_DECORATION = rf"^{_ITEM}(?:\[[ x]\] )?|^\s*#+ |\*\*|[\u2600-\u27bf\ufe0f\U0001f300-\U0001faff]"


class Ending(NamedTuple):
    """Each is in the reply's own words, and may be empty."""

    conclusion: str
    remaining: str
    question: str  # One that it ends by asking.
    announcement: str = ""  # What it was about to do, if it ends without a report.


class _Line(NamedTuple):
    text: str
    is_item: bool
    is_heading: bool
    before_code: bool = False

    @property
    def introduces(self) -> bool:
        return self.is_heading or self.text.endswith((":", "："))


def request_of(turn: Turn) -> str:
    """Take the user's own words. Of what was pasted, only a title or an error is kept, unless there is nothing else."""
    prompt = readable(turn.user)
    own = " ".join(sentence.text.strip() for sentence in own_sentences(prompt))
    if colon := re.match(r"(.+[:：])[ \t]*\n\s*(.*)", prompt):
        is_telling = colon[2].startswith("#") or cues.TROUBLE(lowered(colon[2]))
        own = f"{colon[1]} {colon[2].lstrip('# ')}" if is_telling else own
    return own if substance(own) else prompt


def is_afterword(turn: Turn, work: Turn) -> bool:
    """Tell by its size, and so in any language, whether a turn only follows up a piece of work, as thanks do."""
    if turn.files or turn.failed or not 0 < size(turn.assistant.strip()) <= _SHORT_REPLY_BYTES:
        return False
    length = sum((len(word) + 1) // 2 if is_unspaced(word) else 1 for word in words(turn.user[:400]))
    is_short = length <= (_FEW_WORDS if cues.DEED(lowered(turn.assistant)) else _SHORT_PROMPT_WORDS)
    is_smaller = size(turn.user + turn.assistant) < size(work.user + work.assistant)
    is_lesser = work.files or is_smaller or _thanks(turn)
    return bool(is_lesser) and (is_short or is_aside(turn))


def is_aside(turn: Turn) -> bool:
    """Tell whether a turn is a question or a thank-you that changed nothing, and left nothing to do."""
    prompt, opening = lowered(turn.user[:400].strip()), lowered(turn.assistant[:120].strip())
    is_request = len(turn.user) > 400 or is_order(prompt) or cues.NEW_WORK(prompt) or cues.REJECTION(prompt)
    has_acted = turn.files or turn.failed or cues.DEED(opening) or cues.FINISHED.pattern.match(opening)
    if is_request or has_acted or not opening or (ending := ending_of(turn)).remaining or ending.question:
        return False
    return _thanks(turn) or prompt.endswith(("?", "？")) or bool(cues.INQUIRY(prompt))


def _thanks(turn: Turn) -> bool:
    return bool(cues.THANKS(lowered(turn.user[:40]))) and size(turn.assistant) <= _SHORT_REPLY_BYTES


def quoted(text: str, most: int, scrub: Callable[[str], str]) -> str:
    """Quote a text on one line, in about `most` bytes."""
    line = " ".join(scrub(text[: most * 4]).split())  # Before the cut, since half of a secret no longer looks like one.
    if size(line) <= most:
        return f'"{line}"'
    whole = within(line, most).strip()
    ends_well = whole[-1] in ".!?。！？" and size(whole) > most // 2
    return f'"{whole if ends_well else shortened(line, most * len(line) // size(line))}"'


@lru_cache(32)  # A hand-off asks about its few turns many times.
def ending_of(turn: Turn) -> Ending:
    lines = _lines(readable(turn.assistant))
    # An agent narrates while it works. Its report is what it says after the last announcement that it acted on.
    pairs = reversed(list(enumerate(zip_longest(lines, lines[1:]))))
    announced = next((place for place, pair in pairs if _announces(*pair)), -1)
    report = lines[announced + 1 :]
    if not any(line.is_item or _tells(line.text) or line.text.endswith(("?", "？")) for line in report):
        return Ending("" if announced >= 0 else _joined(report), "", "", _last_sentence(lines[: announced + 1]))
    start, remaining = _remaining(report)
    last = _last_sentence(report)
    is_courtesy = cues.COURTESY(lowered(last))
    question = last if last.endswith(("?", "？")) and not report[-1].is_item and not is_courtesy else ""
    return Ending(_conclusion(report[:start] or report, remaining), remaining, question)


def _lines(reply: str) -> list[_Line]:
    """Split a reply's prose into lines. Replies nest fences, so one that names a language always opens a block."""
    lines: list[_Line] = []
    depth = 0
    for line in reply[-_READ_CHARS:].splitlines():
        if fence := re.match(r"\s*(?:```+|~~~+)\s*(\w?)[^`]*$", line):
            depth += 1 if fence[1] or not depth else -1
            lines[-1:] = [last._replace(before_code=True) for last in lines[-1:]]
        elif depth:
            depth -= line.rstrip().endswith("```")
        elif re.search(r"\w", text := " ".join(re.sub(_DECORATION, "", line).split())) and text[0] not in "|<>":
            is_heading = bool(re.fullmatch(r"\s*#+ .*|\W{0,3}\*\*[^*]+\*\*[:：]?\s*", line))
            lines.append(_Line(text, bool(re.match(_ITEM, line)), is_heading))
    return lines


def _last_sentence(lines: list[_Line]) -> str:
    return sentences(lines[-1].text)[-1].strip() if lines else ""


def _announces(line: _Line, following: _Line | None) -> bool:
    """Tell whether a line announces a step. A colon that nothing answers stood before a tool call."""
    if line.is_item or line.is_heading:
        return False
    if line.introduces and not line.before_code and not (following and (following.is_item or following.is_heading)):
        return True
    last = lowered(_last_sentence([line]))
    is_offer = last.endswith(("?", "？")) or "let me know" in last
    return not is_offer and last.isascii() and bool(cues.ASIDE(last) or cues.NARRATION(last))


def _tells(sentence: str) -> bool:
    """Whether it is more than narration, a question or a cheer."""
    plain = lowered(sentence)
    if cues.NARRATION(plain.rstrip("：")) or plain.endswith(("?", "？")) or cues.CONCESSION(plain):
        return False
    return substance(sentence) >= 2 or outcome_of(plain) in DONE or plain.endswith((".", "。", ":", "："))


def _remaining(report: list[_Line]) -> tuple[int, str]:
    """A list of what is left, and where it starts; or else a sentence that says so."""
    for place, line in enumerate(report):
        if line.introduces and len(line.text) < 60 and outcome_of(lowered(line.text)) == "open":
            section = list(takewhile(lambda below: not below.is_heading or below.is_item, report[place + 1 :]))
            items = [below for below in section if below.is_item] or [below for below in section if _tells(below.text)]
            if listed := _joined(items):
                return place, listed
    prose = (line for line in reversed(report) if not line.introduces and not line.is_item)
    said = (one.strip() for line in prose for one in sentences(line.text))
    return len(report), next(filter(_says_open, said), "")


def _says_open(sentence: str) -> bool:
    return outcome_of(lowered(sentence)) in ("open", "blocked") and not sentence.endswith(("?", "？"))


def _conclusion(report: list[_Line], remaining: str) -> str:
    def told(line: _Line) -> str:
        said = (sentence.strip() for sentence in sentences(line.text))
        return " ".join(one for one in said if one != remaining and (line.is_item or _tells(one)))

    # A report often opens with its reasoning, and sums up further down.
    sums_up = (place for place, line in enumerate(report) if not line.is_item and _sums_up(told(line)))
    kept = (
        line._replace(text=told(line)) for line in report[next(sums_up, 0) :][:_REPORTED_LINES] if not line.is_heading
    )
    return _joined([line for line in kept if line.text])


def _sums_up(text: str) -> bool:
    plain = lowered(text)
    return bool(outcome_of(plain) or cues.CAUSE(plain) or cues.SUMMARY(plain))


def _joined(lines: list[_Line]) -> str:
    """Join lines into one. What introduced a block of code or a table goes with it."""
    parts = []
    for line, following in zip_longest(lines, lines[1:]):
        if not line.introduces or (following and following.is_item):
            parts.append(line.text if line.text[-1] in ".!:;。！：；" else f"{line.text};")
        elif line.is_item or cues.DEED(lowered(line.text)) or cues.CAUSE(lowered(line.text)):
            parts.append(f"{line.text.rstrip(':：')}.")
    return " ".join(parts).rstrip(";")
