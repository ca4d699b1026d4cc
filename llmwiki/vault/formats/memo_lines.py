"""A memo as it stands on a page: a list item, and a comment at the page's end with its other fields.

    - Holds last 4 minutes. ([[chronicle/daily/2026-03-25#^TURN|2026-03-25]]) ^m1-e9081a2b3c4d
    %%memo 1a2b3c4d {"kind": "decision", "subject": "Seat holds", ...}%%

After the format's version, the block id has a hash of the project, and then the memo's id. A copy of a vault writes
only to its own pages, so it changes another's memo by writing a later version under the same id.
"""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import fields as dataclass_fields
from dataclasses import replace
from datetime import datetime
from functools import lru_cache
from hashlib import sha256
from typing import Any, NamedTuple
from unicodedata import normalize

from llmwiki.model import MEMO_KINDS, Memo, Turn
from llmwiki.text.dates import written_day
from llmwiki.text.inert import JOINER, inert, readable
from llmwiki.vault.formats.chronicle import TURN_ID

HEADINGS = dict(zip(MEMO_KINDS, ("Rules", "Decisions", "Pitfalls", "How to", "Facts", "Hand-offs"), strict=True))
PAGE_KIND = "memos"
GENERATED = " %%auto%%"  # Ends a line of links between pages, which llmwiki keeps up to date.
BLOCK_ID = re.compile(r"\^m1-([0-9a-f]{4})([0-9a-f]{8})\b")
FIELDS = re.compile(r"\s*%%memo ([0-9a-f]{8})\s([^%]*)%{0,2}\s*")
_BULLET = re.compile(r" {0,1}(?:[-*+]|\d+[.)])\s+(?:\[.\] )?(?=\S)")
CODE_SPAN = r"(?<!`)(?P<ticks>`+)(?!`).+?(?<!`)(?P=ticks)(?!`)"
_CITATION = r"\s*\((?:\[\[[^\[\]]*\]\]|\d{4}-\d\d-\d\d)(?:, \[\[[^\[\]]*\]\])*(?:; [^()]*)?\)"
_CODE_OR_LINK = rf"{CODE_SPAN}|\[\[(?:[^\[\]|]+\|)?(?P<label>[^\[\]]+)\]\]"
# Each ends where a joiner goes: links and tags, which `inert` leaves live.
_LIVE = rf"{CODE_SPAN}|(?P<mark>\[(?=\[)|\](?=[(\]])|(?<![^\W_])#(?=[^\s{JOINER}]))"
_OPENS_BLOCK = r"[#>]|```|~~~|[-+*_](?:\s|$)|\d+[.)]\s|\[.\]"
_OWN_MARKS = r"(?<=\^)(?=[mfi]1-)|(?<=%)(?=%)"  # Also in code, since lines are read without a Markdown parser.
_ON_REQUEST, _OF_REPOSITORY = "from a paste or a web page", "from the repository"
_OF_VERSION = {"changed": float, "over": tuple, "shared_words": int, "is_restored": bool, "origin": str}
_DEFAULTS = {field.name: field.default for field in dataclass_fields(Memo)}


class Version(NamedTuple):
    """A memo as one line has it. Of several with one id, the one that was `changed` last counts."""

    memo: Memo
    changed: float = 0
    over: tuple[str, ...] = ()  # The seals of the wordings that it has taken the place of.
    shared_words: int = 0  # How many of its words its turns had. Fewer after a correction there, and it ends.
    is_restored: bool = False
    owner: str = ""  # A label of `owners`.
    line: str = ""  # What finds it on its page: its block id, or else its whole first line.
    is_hand_edited: bool = False  # The line is not as llmwiki left it.
    origin: str = ""  # The copy of the vault that first wrote the memo, unless that was the main one.

    def as_json(self) -> str:
        return json.dumps([_unusual_fields(self.memo), *self[1:]])

    @classmethod
    @lru_cache(4096)  # A worker reads a project's rules for each request.
    def from_json(cls, stored: str) -> "Version":
        fields, changed, over, *rest = json.loads(stored)
        return cls(Memo.from_dict(fields), changed, tuple(over), *rest)


def short_hash(*parts: str, digits: int = 8) -> str:
    return sha256("\0".join(parts).encode(errors="replace")).hexdigest()[:digits]


def scope_of(project: str | None) -> str:
    return short_hash(project or "", digits=4)


def seal_of(text: str) -> str:
    """Hash a memo's words. Spaces and accents that are stored another way are no change that a person made."""
    return short_hash(*normalize("NFC", text).split(), digits=6)


def as_text(statement: str) -> str:
    """Write Markdown that shows a statement, in a list item, and does nothing else."""
    text = re.sub(_LIVE, lambda match: match[0] + JOINER if match["mark"] else match[0], inert(statement))
    text = re.sub(_OWN_MARKS, JOINER, text)
    return JOINER + text if re.match(_OPENS_BLOCK, text) else text


def plain_text(markdown: str) -> str:
    """Read an item as one line, with each link's label in its place."""
    return " ".join(readable(re.sub(_CODE_OR_LINK, lambda match: match["label"] or match[0], markdown)).split())


def link(path: str, label: str, block: str = "") -> str:
    return f"[[{path.removesuffix('.md')}{block and f'#^{block}'}|{label}]]"


def block_of(memo: Memo) -> str:
    return f"m1-{scope_of(memo.project)}{memo.id}"


def item_line(memo: Memo, cited: Sequence[Turn] = (), linkable: Collection[str] = ()) -> str:
    """Write a memo's list item, with links to its turns. A link can point into those whose ids are `linkable`."""
    links = [
        link(turn.path, str(turn.when.date() if number == 1 else number), turn.id if turn.id in linkable else "")
        for number, turn in enumerate(reversed(cited), 1)  # The latest has the last word.
    ]
    remarks = [
        f"until {memo.until}" if memo.until else "",
        "in every project" if memo.everywhere else "",
        _ON_REQUEST if memo.on_request else "",
        _OF_REPOSITORY if memo.is_from_repository else "",
    ]
    citation = "; ".join(filter(None, [", ".join(links) or memo.day, *remarks]))
    return f"- {as_text(memo.text)} ({citation}) ^{block_of(memo)}"


def fields_line(version: Version) -> str:
    """Write the comment. Whatever Obsidian or a plugin could act on is escaped, as JSON allows."""
    memo = version.memo
    stored = {name: value for name, value in _unusual_fields(memo).items() if name not in ("id", "text", "path")}
    stored |= {name: getattr(version, name) for name in _OF_VERSION if getattr(version, name)}
    stored["seal"] = seal_of(memo.text)

    def escaped(string: re.Match[str]) -> str:
        return re.sub(r"[%<\[#`$^\x7f-\x9f\u2028\u2029]", lambda mark: f"\\u{ord(mark[0]):04x}", string[0])

    content = re.sub(r'"(?:[^"\\]|\\.)*"', escaped, json.dumps(stored, ensure_ascii=False))
    return f"%%memo {memo.id} {content}%%"


def items(lines: Sequence[str]) -> Iterator[tuple[range, str]]:
    """Find each list item with the lines that go on under it, and the heading above it."""
    heading, number = "", 0
    while number < len(lines):
        start, line, number = number, lines[number], number + 1
        if re.match(r"#{1,6} ", line):
            heading = line.strip("#: \t")
        elif _BULLET.match(line) or BLOCK_ID.search(line):
            while number < len(lines) and _goes_on(lines[start:number], lines[number]):
                number += 1
            yield range(start, number), heading


def item_text(lines: Sequence[str]) -> str:
    text = " ".join([lines[0].rstrip(), *map(str.strip, lines[1:])])
    return text[bullet.end() :] if (bullet := _BULLET.match(text)) else text


def read_item(source: str, block: re.Match[str], stored: str, blank: Memo) -> Version:
    """Read an item with its comment. If that is damaged, `changed` is 0, and `blank` has what the page tells."""
    source = source.replace("\xa0", " ")
    citation = ["", *re.findall(_CITATION, source[: block.start()])][-1]
    words = "".join(source.rsplit(citation, 1)) if citation else source
    memo = replace(blank, id=block[2], text=plain_text(BLOCK_ID.sub("", words)))
    try:
        version, seal = _with_fields(memo, json.loads(stored))
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        day = re.search(r"[(|](\d{4}-\d\d-\d\d)", citation)
        turns = tuple(dict.fromkeys(TURN_ID.findall(citation + stored)))
        memo = replace(memo, turns=turns, when=day_start(day and day[1]), on_request=_ON_REQUEST in citation)
        memo = replace(memo, author="repository") if _OF_REPOSITORY in citation else memo
        version, seal = Version(memo, is_hand_edited=True), seal_of(memo.text)
    memo = version.memo
    if citation:  # The last day is in sight, so a person may have changed it.
        until = re.search(r"; until ([^;)]+)", citation)
        memo = replace(memo, until=(written_day(until[1]) or memo.until) if until else None)
    if seal == seal_of(memo.text):
        return version._replace(memo=memo, line=block[0])
    return version._replace(memo=reworded(memo, memo.text), line=block[0], is_hand_edited=True)


def reworded(memo: Memo, text: str) -> Memo:
    """Give a memo the user's own wording, for which no quotation has to vouch."""
    return replace(memo, text=text, edited=True, on_request=False, quote="")


def day_start(day: str | None) -> datetime:
    try:
        return datetime.fromisoformat(day or "")
    except ValueError:
        return datetime(1970, 1, 3)  # Windows has no local time before 1970.


def _goes_on(item: Sequence[str], line: str) -> bool:
    """Tell whether a line is indented under an item, or is the rest of one that a person has broken in two."""
    if not line.strip() or line.lstrip().startswith(("%%", "#")) or _BULLET.match(line):
        return False
    has_id = any(BLOCK_ID.search(above) for above in item)
    return not (has_id and BLOCK_ID.search(line)) and (line[0] in " \t" or not has_id)


def _unusual_fields(memo: Memo) -> dict[str, Any]:
    return {name: value for name, value in memo.as_dict().items() if getattr(memo, name) != _DEFAULTS[name]}


def _with_fields(memo: Memo, stored: dict[str, Any]) -> tuple[Version, str]:
    known = {name: value for name, value in stored.items() if name in _DEFAULTS}
    memo = Memo.from_dict(known | {"id": memo.id, "text": memo.text, "path": memo.path})
    lists = memo.turns + memo.files + memo.asks + memo.replaces
    texts = (memo.subject, memo.author, memo.quote, memo.ended, memo.heir, memo.project or "", *lists)
    of_version = {name: form(stored[name]) for name, form in _OF_VERSION.items() if name in stored}
    if memo.kind not in MEMO_KINDS or not all(isinstance(text, str) for text in (*texts, *of_version.get("over", ()))):
        raise ValueError("A field has a value of another type.")
    return Version(replace(memo, when=memo.when.replace(tzinfo=None)), **of_version), stored["seal"]
