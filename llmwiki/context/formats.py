"""Write chosen passages as Markdown, XML or JSON: one citation per note, its passages in reading order."""

import html
import json
import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from llmwiki.model import Hit
from llmwiki.text import citations


def render(hits: Sequence[Hit], style: str) -> str:
    notes = [list(group) for _, group in groupby(hits, key=lambda hit: hit.path)]
    return "".join({"markdown": _markdown, "xml": _xml, "json": _json}[style](notes))


def lead_in(previous: Hit | None, hit: Hit) -> tuple[str, int]:
    """The Markdown before a passage, and its tokens. An hour of conversation is cited once, with its gaps marked."""
    if previous and previous.heading == hit.heading:
        return "", 0
    in_conversation = previous and hit._passage.layer == "chronicle" and previous.turn_id and hit.turn_id
    if previous and in_conversation and previous.heading[:2] == hit.heading[:2]:
        return ("", 0) if previous._passage.id + 1 == hit._passage.id else (citations.GAP, citations.GAP_TOKENS)
    return citations.heading_line(hit.heading), hit._passage.heading_tokens


def _markdown(notes: list[list[Hit]]) -> Iterator[str]:
    yield citations.OPENING
    for hits in notes:
        yield citations.source_line(hits[0].path, hits[0].date)
        for previous, hit in zip([None, *hits], hits, strict=False):
            yield lead_in(previous, hit)[0]
            yield citations.passage_lines(hit.text)
    yield citations.CLOSING


def _xml(notes: list[list[Hit]]) -> Iterator[str]:
    yield f'<{citations.TAG} notice="{citations.NOTICE}">\n'
    for hits in notes:
        yield f'<note path="{_escaped(hits[0].path)}" date="{hits[0].date}">\n'
        for hit in hits:
            heading = f' heading="{_escaped(hit.heading)}"' if hit.heading else ""
            yield f"<passage{heading}>{_escaped(hit.text, quote=False)}</passage>\n"
        yield "</note>\n"
    yield citations.CLOSING


def _escaped(text: str, quote: bool = True) -> str:
    """XML has no way to write most control characters, which pasted terminal output is full of."""
    return html.escape(re.sub("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]", " ", text), quote)


def _json(notes: list[list[Hit]]) -> Iterator[str]:
    cited = [
        {
            "path": hits[0].path,
            "date": hits[0].date,
            "passages": [{"heading": hit.heading, "text": hit.text} for hit in hits],
        }
        for hits in notes
    ]
    yield json.dumps({citations.TAG: citations.NOTICE, "notes": cited}, ensure_ascii=False, separators=(",", ":"))
