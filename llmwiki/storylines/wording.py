"""Make a node of a turn: its type, how it left the work, and a label in the speakers' own words."""

import re
from collections.abc import Callable

from llmwiki.model import Node, Turn
from llmwiki.storylines import cues
from llmwiki.text.inert import readable
from llmwiki.text.languages import topic_words
from llmwiki.text.sentences import sentences, shortened
from llmwiki.text.terms import is_unspaced

LABEL_CHARS = 72
_CUE_CHARS = 400  # People say what they want, and agents what they did, at the start.
_CODE_BLOCK = re.compile(r"^[ \t]*(```|~~~).*?(?:^[ \t]*\1|\Z)", re.MULTILINE | re.DOTALL)
_MARKUP = re.compile(r"`+|\*\*|^[ \t]*(?:[#>*-]+|\d+\.)[ \t]+", re.MULTILINE)
# Chat is often typed without capitals, which the usual sentence rule needs.
_LOWER_CASE_END = re.compile(r"(?<=\w{2}[.!?])(?<!\bvs\.)(?<!\betc\.)\s+|(?<=\?\?)\s+")
_LOWER_CASE_I = re.compile(r"(?<!\S)i(?=['’](?:m|d|ve|ll)\b| (?:am|have|had|need|want|like|think|wrote|was)\b)")
_CLAUSE_END = re.compile(r"[,;:] | [-–—] | (?:but|because|so|and) |[，；：]")
_PREAMBLE = re.compile(
    r"""(?:(?:ok(?:ay)?|k|so|and|but|also|oh|ah+|hm+|ugh|yes|yeah|yep|no(?=,)|well|now|wow|hey|hi|noted(?=[,:])|hypothetically|btw|please|pls|just
    |actually|finally|quick\ one|next\ up(?:\ is)?|by\ the\ way|(?:can|could|would)\ you|let'?s|help\ me
    |i(?:'d|\ would)\ like\ (?:you\ )?to|i\ (?:want|need)\ (?:you\ )?to)[,:!]?\s+
    |(?:好的?|行|嗯|对了|记一下)，|请|帮我)+""",
    re.IGNORECASE | re.VERBOSE,
)


def node_of(turn: Turn, checksum: int, scrub: Callable[[str], str]) -> Node:
    """Chronicles may be older than a privacy pattern, or written by hand, so whatever is kept is scrubbed again."""
    prompt, answer = _openings(turn)
    kind = _type(prompt, answer)
    session, project = (name and shortened(readable(scrub(name)), 200) for name in (turn.session, turn.project))
    outcome = _outcome(kind, prompt, answer, turn.assistant)
    remark = kind == "question" and (_is_chore(prompt) or _is_small_talk(prompt, answer))
    return Node(turn.id, turn.when, kind, outcome, _label(turn, kind, scrub), session, project, checksum, remark)


def type_of(turn: Turn) -> str:
    return _type(*_openings(turn))


def substance(text: str) -> int:
    """Roughly how many words of a text name its subject."""
    return sum((len(word) + 1) // 2 if is_unspaced(word) else 1 + ("_" in word) for word in topic_words(text))


def _openings(turn: Turn) -> list[str]:
    return [cues.folded(text[:_CUE_CHARS].strip()) for text in (turn.user, turn.assistant)]


def _type(prompt: str, answer: str) -> str:
    asked = cues.ASKING.search(prompt)
    # Deep in the answer to a question, "built" and "opened" tell a story.
    worked = cues.WORK_REPORT.search(answer[:120] if asked else answer) or (not asked and cues.DEED.match(answer))
    if (decided := cues.DECISION.search(prompt)) and not cues.UNDECIDED.search(prompt):
        is_quoted = prompt.count('"', 0, decided.start()) % 2
        if not is_quoted and not re.match(r"[^.!。，]*[?？]", prompt[decided.end() :]):
            return "decision"
    if (cues.TROUBLE.search(prompt) and (worked or not asked)) or (
        (worked or not asked) and cues.REPAIR.search(answer[:80])
    ):
        return "bugfix"
    if not asked and (cues.RESHAPING.search(prompt) or cues.RESHAPING.match(answer)):
        return "refactor"
    if not worked and cues.STUDY.search(prompt):
        return "research"
    return "feature" if worked or (not asked and cues.BUILDING.search(prompt[:40])) else "question"


def _is_chore(prompt: str) -> bool:
    request = _without_preamble(prompt)
    chore = cues.CHORE.match(request)
    return chore is not None and substance(request[chore.end() :]) < 2


def _is_small_talk(prompt: str, answer: str) -> bool:
    """Requests need no question mark, as in "tell me more", but they get an answer that says something."""
    if cues.ASKING.search(prompt):
        return False
    is_idle = not substance(prompt) or cues.SMALL_TALK.match(prompt)
    return (substance(answer) < 2 and substance(prompt) < 3) or (bool(is_idle) and len(answer) < _CUE_CHARS // 4)


def _outcome(kind: str, prompt: str, answer: str, whole_answer: str) -> str:
    is_work = kind not in ("question", "research")
    # In an explanation, "waiting for" and "finished" are about its subject. Only a short reply is about the work.
    report = answer if is_work or len(whole_answer) < _CUE_CHARS // 2 else ""
    if cues.STUCK.search(prompt) or cues.STUCK.search(report):
        return "blocked"
    if cues.UNFINISHED.search(prompt) or cues.UNFINISHED.search(report) or whole_answer.rstrip()[-1:] in "?？":
        return "open"
    if (cues.FINISHED.search(report) and not cues.SMALL_TALK.match(prompt)) or cues.CONFIRMED.search(prompt):
        return "done"
    if is_work and _is_delivered(prompt, answer):
        return "done"
    return "open" if is_work and kind != "decision" else ""


def _is_delivered(prompt: str, answer: str) -> bool:
    """A whole thing was ordered, and the answer opens by saying that it is there."""
    return bool(cues.COMMISSION.match(prompt) and cues.DELIVERY.match(answer))


def _label(turn: Turn, kind: str, scrub: Callable[[str], str]) -> str:
    """The prompt's first sentence that names a subject. For "ok, do it", the answer's."""
    asked = _statements(scrub(turn.user))
    if kind == "decision":
        asked.sort(key=lambda statement: not cues.DECISION.search(cues.folded(statement)))
    chosen = next((statement for statement in asked if substance(statement) >= 2), None)
    if kind == "decision" and asked and substance(asked[0]) and not cues.POINTER.search(cues.folded(asked[0])):
        chosen = asked[0]
    if chosen is None and kind in ("question", "research"):
        chosen = next(filter(substance, asked), None)
    if chosen is None:
        answered = _statements(scrub(turn.assistant))
        chosen = next((said for said in answered if substance(said) >= 2), None) or next(iter(asked + answered), "")
    return capitalised(_LOWER_CASE_I.sub("I", _fitted(chosen))) or kind.capitalize()


def _without_preamble(text: str) -> str:
    return text[preamble.end() :] if (preamble := _PREAMBLE.match(text)) else text


def _statements(text: str) -> list[str]:
    head = readable(text[: _CUE_CHARS * 5])
    prose = _MARKUP.sub("", _CODE_BLOCK.sub("", head).strip() or head)[:_CUE_CHARS]
    pieces = (" ".join(piece.split()) for sentence in sentences(prose) for piece in _LOWER_CASE_END.split(sentence))
    bare = map(_without_preamble, pieces)
    return [statement for piece in bare if (statement := piece.rstrip(".。!！:： "))]


def _fitted(statement: str) -> str:
    """A whole clause reads better than a sentence cut short. Ideographs are twice as wide as letters."""
    most = LABEL_CHARS // 2 if is_unspaced(statement[len(statement) // 2 :] or " ") else LABEL_CHARS
    if len(statement) <= most:
        return statement
    ends = [end.start() for end in _CLAUSE_END.finditer(statement, most * 2 // 5, most + 2) if end.start() <= most]
    return statement[: ends[-1]].rstrip(",") if ends else shortened(statement, LABEL_CHARS)


def capitalised(text: str) -> str:
    """Identifiers and paths keep their case."""
    return (
        text[0].upper() + text[1:] if re.match(r"[^\W\d_]+(?:['’]\w+)?,?(?: |$)", text) and text[:2].islower() else text
    )
