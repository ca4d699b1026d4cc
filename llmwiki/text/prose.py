"""Keep what a speaker said in their own voice, and leave out code, logs and whatever they quoted or pasted."""

import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from llmwiki.text import cues
from llmwiki.text.wrappers import ASKED, REFUSED

# People type a few paragraphs. Prose that runs on for longer was pasted, and only its opening is theirs.
_TYPED_CHARS = 2500


_BLOCK = re.compile(r"""\s*(?:(`{3,}|~{3,}|"{3})|<([A-Za-z][\w-]*)[^<>]*>|(<!--))""")
_MACHINE_LINE = cues.Cue(r"""
    ^(?: {4}|\t)|^\s*(?:[>$#%|{}\[@+]|//|/\*|--|PS [A-Z]:|\d{4}-\d\d-\d\d|\d\d:\d\d|at \S+ \(|File "|Traceback)
    ^\W*(?:ERROR|WARN(?:ING)?|INFO|DEBUG|FATAL|NOTICE|npm (?:ERR|WARN|warn)|hint:|warning:|error:|fatal:|remote:)
    ^\S*(?:Error|Exception|Warning):|^\s*Caused by:|^\S+:\d+:|[;{}]\s*$
    ^\s*(?:git|npm|pnpm|yarn|pip|docker|kubectl|cargo) (?:commit|install|run|add|apply|checkout|push)\b[^,]*$
    ^\s*(?:sudo|echo|curl|grep|cat|ls|cd|rm) [^,]*$
""")
_QUOTATION = re.compile(r"""`[^`\n]+`|(?<![A-Za-z0-9])"[^"]*"?|“[^”]*”?|[「『][^」』]*.?|(?<!\w)'[^'\n]+'(?!\w)""")
_NOT_A_STOP = r"(?:(?<=\be\.g)|(?<=\bi\.e)|(?<=\bvs))\.|(?<= )(?:!!|\?\?)(?= \w)"  # Abbreviations and operators.
# Unlike a note, a prompt often starts its sentences in lower case.
_SENTENCE = re.compile(rf"(?:[^\n.!?。！？]++|[.!?](?![\s.!?]|$)|{_NOT_A_STOP})+[.!?。！？]*")
_BULLET = re.compile(r"^\s*(?:[-*•]|\d+\))?\s+")


class Sentence(NamedTuple):
    """`plain` has the length of `text`. It is in lower case, with quotations and code blanked out."""

    text: str
    plain: str

    def part(self, start: int, end: int | None = None) -> "Sentence":
        return Sentence(self.text[start:end], self.plain[start:end])

    def without(self, pattern: re.Pattern[str]) -> "Sentence":
        rest = self
        while (match := pattern.search(rest.plain)) and match[0]:
            start, end = match.span()
            rest = Sentence(rest.text[:start] + rest.text[end:], rest.plain[:start] + rest.plain[end:])
        return rest


def lowered(text: str) -> str:
    """Lower the ASCII letters alone, so that the length stays, and make apostrophes and spaces plain."""
    if text.isascii():
        return text.lower().replace("\t", " ")
    text = text.encode(errors="surrogatepass").lower().decode(errors="surrogatepass")
    return text.replace("’", "'").replace("‘", "'").replace("\u00a0", " ").replace("\t", " ")


def folded(text: str) -> str:
    """Take out the differences that a faithful copy may have: case, spacing, emphasis and quotation marks."""
    return " ".join(re.sub(r"\*\*|['’]s\b|[`\"'‘’“”\\]", "", unicodedata.normalize("NFKC", text)).casefold().split())


def own_sentences(message: str) -> list[Sentence]:
    text = _typed(message)
    whole = Sentence(text, _QUOTATION.sub(lambda quoted: "§" * len(quoted[0]), lowered(text)))
    return [whole.part(*match.span()).without(_BULLET) for match in _SENTENCE.finditer(whole.plain) if match[0].strip()]


def pasted_and_typed(message: str) -> tuple[str, str]:
    """Split a message into what the speaker pasted or quoted, and what they typed themselves."""
    typed = _typed(message)
    return "\n".join(line for line in message.splitlines() if line.strip().replace("**", "") not in typed), typed


def _typed(message: str) -> str:
    kept: list[str] = []
    size, introduced = 0, False
    for line in _outside_blocks(message):
        if line is None:
            introduced = False  # The block was the paste, so the speaker is back.
        elif line.strip() and not introduced and not _MACHINE_LINE(line[:_TYPED_CHARS]):
            size += len(line)
            if size > _TYPED_CHARS:
                return kept[0] if kept else ""
            kept.append(line.strip())
            plain = lowered(kept[-1])
            introduced = bool(cues.INTRODUCES_PASTE(plain)) and not cues.INTRODUCES_OWN_LIST(plain)
        elif line.startswith("#") and kept[:1] == kept:
            introduced = True  # A heading at the top opens a document.
    return "\n".join(kept).replace("**", "")


def _outside_blocks(message: str) -> Iterator[str | None]:
    """Lines, with None in place of each fenced or tagged block, and of what the user replies to."""
    closer = ""
    for line in message.removeprefix("\ufeff").splitlines():
        if closer:
            closer = "" if closer in line else closer
        elif block := _BLOCK.match(line):
            closer = block[1] or ("-->" if block[3] else f"</{block[2]}")
            closer = "" if closer in line[block.end() :] else closer
            yield None
        elif line.startswith((f"[{ASKED}", f"[{REFUSED}")):
            yield None
        elif line.count("```") == 1:
            yield line.partition("```")[0]
            closer = "```"
            yield None
        else:
            yield line
