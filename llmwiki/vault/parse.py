"""Parse a file once into everything that the index needs."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from itertools import accumulate
from typing import Any

from llmwiki import limits
from llmwiki.model import Trait
from llmwiki.text import citations
from llmwiki.text.dates import written_day, written_span
from llmwiki.text.inert import inert_message, readable, restored
from llmwiki.text.json_input import parse_json
from llmwiki.text.secrets.private import private_depth
from llmwiki.text.sentences import shortened
from llmwiki.vault.formats import exports, memo_pages, mode_notes, owners, rounds
from llmwiki.vault.formats.authoring import is_untouched
from llmwiki.vault.formats.chronicle import FOOTER_MARK, TURN_ID, Chronicle, is_chronicle
from llmwiki.vault.layout import Layout
from llmwiki.vault.markdown import inline
from llmwiki.vault.markdown.body import Piece, read_body
from llmwiki.vault.markdown.encoded import without_encoded
from llmwiki.vault.markdown.links import normalised, title_of
from llmwiki.vault.markdown.properties import first_text, is_withheld, scalars, split_properties, texts, values
from llmwiki.vault.messages import message_pieces
from llmwiki.vault.obsidian import Obsidian
from llmwiki.vault.storage import synced

_DATE_KEYS = (
    "date", "created", "date created", "created_at", "day", "updated", "modified", "date modified", "published",
)  # fmt: skip
# Properties that file a note and say nothing about its subject.
_BOOKKEEPING = {
    "id", "llmwiki", "kind", "type", "source", "title", "name", "aliases", "cssclasses", "cssclass", "permalink",
    "publish", "recall", "ai-first", "confidence", "session", "turn", "host", "tools", "project", "date", "created",
    "updated", "modified", "supersedes", "cover", "image", "tags", "excalidraw-plugin", "llmwiki-document",
}  # fmt: skip
# Day, month and year in any order and language, unlike a year alone or a day of an earlier century.
_MEANT_AS_DAY = re.compile(r"(?!1[0-8]\d\d-)(?:\d{1,4}\W{1,2}\w+\W{1,2}|[^\W\d]+\W{1,2}\d\d?\W{1,2})\d{1,4}(?!\d)")
_DRAWING_BANNER = r"(?m)^==⚠.*EXCALIDRAW VIEW.*"
_DRAWING_PART = r"(?m)^##? (Excalidraw Data|Text Elements|Element Links|Embedded [Ff]iles|Drawing)[ \t]*$"


@dataclass
class ParsedNote:
    path: str
    title: str
    layer: str = "note"
    visibility: str = "shown"  # shown, hidden (excluded or a template) or withheld (`recall: false`)
    properties: dict[str, Any] = field(default_factory=dict)
    fields: list[inline.Field] = field(default_factory=list)  # Dataview's.
    tags: list[str] = field(default_factory=list)
    aliases: list[str] = field(default_factory=list)
    links: list[str] = field(default_factory=list)
    supersedes: list[str] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    days: list[date] = field(default_factory=list)
    expires: date | None = None
    owner: str = ""  # Of all but its turns and memos.
    traces: list[str] = field(default_factory=list)  # The projects that a damaged file may be of.
    facts: str = ""  # The properties as a line of text.
    pieces: list[Piece] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    turn_id: str = ""  # Of the turn that a round, or what was distilled from one, is part of.

    def properties_and_fields(self) -> dict[str, Any]:
        """A key that is given more than once has a list."""
        merged = dict(self.properties)
        for key, value, _ in self.fields:
            earlier = merged.get(key, [])
            merged[key] = [*(earlier if isinstance(earlier, list) else [earlier]), value] if key in merged else value
        return merged


def parse_note(path: str, text: str, obsidian: Obsidian) -> ParsedNote:
    note = ParsedNote(path, title_of(path))
    if path.lower().endswith(".canvas"):
        _read_canvas(note, text)
    else:
        _read_file(note, text, obsidian)
    if synced.is_conflict_copy(path):
        _keep_only_turns(note, text)
    if note.layer == "note" and (span := written_span(path)) and not _named_day(path, obsidian):
        note.days.insert(0, span.first)
        note.labels.append(f"span:{span.first}/{span.last}")
    _assign_owners(note, obsidian, is_ours="llmwiki" in note.properties or FOOTER_MARK in text)
    _keep_within_limits(note)
    note.problems, note.tags = list(dict.fromkeys(note.problems)), list(dict.fromkeys(note.tags))
    # With each tag's parents, so that searching for `a` finds `a/b`.
    tags = {tag.rsplit("/", up)[0] for tag in note.tags for up in range(min(tag.count("/"), 20) + 1)}
    note.labels += [f"kind:{note.layer}", *(f"tag:{tag}" for tag in sorted(tags))]
    if obsidian.hides(path, text) or synced.is_backup(path) or mode_notes.named(path):
        note.visibility = "hidden"
    return note


def parse_turns(path: str, text: str, obsidian: Obsidian) -> tuple[bool, Chronicle | rounds.RawRound | None]:
    """Whether recall may show a file, and the turns in it. No Markdown is parsed for this."""
    properties, body, _ = split_properties(text)
    day = _chronicle_day(path, properties, body, obsidian)
    is_shown = not is_withheld(properties) and not obsidian.hides(path, text)
    return is_shown, Chronicle(text, path, day) if day else rounds.read_round(path, text)


def owner_within(note: ParsedNote, own: str | None) -> str:
    """A turn or a memo has an owner of its own, unless the user has moved it into a journal or the summary."""
    if own is None or (note.owner == owners.JOURNAL and note.layer != "chronicle"):
        return note.owner
    return "" if title_of(note.path) == "summary" else own


def drawing_text(note: ParsedNote, body: str) -> str:
    """Reduce an Excalidraw drawing to what is written in and beside it. Any other note's body is returned as it is."""
    if "excalidraw-plugin" not in note.properties and not note.path.lower().endswith(".excalidraw.md"):
        return body
    own, *rest = re.split(_DRAWING_PART, re.sub(_DRAWING_BANNER, "", body))
    if own.count("%%") % 2:  # The plugin may fold all of its data into a comment.
        own = own.rstrip().removesuffix("%%")
    parts = [(name, text.rstrip().removesuffix("%%")) for name, text in zip(rest[::2], rest[1::2], strict=True)]
    labels = "".join(text for name, text in parts if name == "Text Elements")
    links = "".join(text for name, text in parts if name.startswith(("Element", "Embedded")))
    # One label says little, so they form one paragraph. In a comment, links count and are not shown.
    return "\n\n".join([own, re.sub(r"(?m) \^\S+$\n*", "\n", labels), f"%%\n{links}\n%%"])


def _read_file(note: ParsedNote, text: str, obsidian: Obsidian) -> None:
    if text.count("\n") > limits.NOTE_LINES:
        note.problems.append(f"over {limits.NOTE_LINES:,} lines, and the rest are not read; split it")
        text = "\n".join(text.split("\n", limits.NOTE_LINES)[:-1])
    note.properties, body, problem = split_properties(text)
    note.problems += [problem] if problem else []
    note.days += filter(None, [_named_day(note.path, obsidian)])
    _read_properties(note, obsidian.layout)
    if day := _chronicle_day(note.path, note.properties, body, obsidian):
        _read_chronicle(note, Chronicle(body, note.path, day))
        return
    _recover_owner(note, text, obsidian)
    if found := rounds.read_round(note.path, text):
        _read_round(note, found)
        return
    if memo_pages.may_hold_memos(note.path, text):
        _read_memos(note, text)
    else:
        note.pieces = _read_markdown(note, drawing_text(note, body))
    if note.fields and "llmwiki" not in note.properties:  # An agent's text may not name, date or withhold a note.
        _read_filing(note, _as_properties(note.fields))


def _named_day(path: str, obsidian: Obsidian) -> date | None:
    return obsidian.daily_note_day(path) or written_day(title_of(path)) or written_day(path)


def _chronicle_day(path: str, properties: Mapping[str, Any], body: str, obsidian: Obsidian) -> date | None:
    if not is_chronicle(path, body, obsidian.layout):
        return None
    written = [body[:40], *scalars([values(properties, key) for key in _DATE_KEYS])]
    return _named_day(path, obsidian) or next(filter(None, map(written_day, written)), None)


def _read_properties(note: ParsedNote, layout: Layout) -> None:
    properties = note.properties
    _read_filing(note, properties)
    note.title = restored(first_text(properties, "title") or note.title)
    items = (item for value in properties.values() for item in (value if isinstance(value, list) else [value]))
    note.links += filter(None, (inline.property_link(item) for item in items if isinstance(item, str)))
    # To YAML, a [[link]] without quotes is a list in a list.
    older = (name.strip() for name in scalars(values(properties, "supersedes")))
    note.supersedes = [inline.property_link(name) or normalised(name).partition("|")[0] for name in older if name]

    kinds = [kind.strip("[]").lower() for kind in texts(properties, "kind") or texts(properties, "type")]
    if "distilled" in kinds:
        note.layer, note.turn_id = "distilled", first_text(properties, "turn")
    elif layout.area(note.path) == "raw":
        note.layer = "raw"
    note.labels += [f"kind:{kind}" for kind in kinds or filter(None, [layout.kind(note.path)])]
    note.labels += [f"tool:{tool.lower()}" for tool in texts(properties, "tools")]
    facts = (
        f"{key}: {shortened(without_encoded(', '.join(scalars(value))), 400)}"
        for key, value in properties.items()
        if not _is_bookkeeping(key, value) and not isinstance(value, bool) and any(scalars(value))
    )
    note.facts = readable("\n".join(list(facts)[:30]))


def _is_bookkeeping(key: str, value: object) -> bool:
    """Tell whether a property only files a note, as `type: concept` does and `type: "[[Shrines]]"` does not."""
    return key.lower() in _BOOKKEEPING and not (key.lower() == "type" and "[[" in str(value))


def _read_filing(note: ParsedNote, properties: Mapping[str, Any]) -> None:
    """Read what names, dates or withholds a note. Inline fields can set this too, and nothing else."""
    tags = (tag.removeprefix("#").lower() for tag in texts(properties, "tags"))
    note.tags += [tag for tag in tags if len(tag.split()) == 1 and not tag.isdigit()]
    note.aliases = list(dict.fromkeys([*note.aliases, *texts(properties, "aliases")]))
    given = {key.lower() for key in properties}
    for key in filter(given.__contains__, ("expires", *_DATE_KEYS)):
        for value in scalars(values(properties, key)):
            day = written_day(value)
            if day and key == "expires":
                note.expires = note.expires or day
            elif day and day not in note.days:
                note.days.append(day)
            elif not day and (key == "expires" or _MEANT_AS_DAY.match(value)):
                note.problems.append(f"{key}: {value!r} is not a date, or could be two; write it as YYYY-MM-DD")
    if is_withheld(properties):
        note.visibility = "withheld"


def _as_properties(fields: list[inline.Field]) -> dict[str, list[str]]:
    """Gather the fields that are the whole note's. Unlike properties, they list names with commas."""
    properties: dict[str, list[str]] = {}
    for key, value in ((key.lower(), value) for key, value, of_note in fields if of_note):
        items = [name.strip(" []#") for name in value.split(",")] if key in ("alias", "aliases", "tags") else [value]
        properties.setdefault("aliases" if key == "alias" else key, []).extend(items)
    return properties


def _read_markdown(note: ParsedNote, text: str) -> list[Piece]:
    """The text's passages. Its links and tags are added to the note."""
    if len(note.pieces) > limits.NOTE_PASSAGES or not text.strip():
        return []
    body = read_body(without_encoded(text))
    note.fields += body.fields if note.layer == "note" else ()
    note.links += body.links
    note.tags += body.tags
    if body.too_deep:
        note.problems.append(f"nested deeper than {limits.MARKDOWN_DEPTH} levels; links below that are not read")
    pieces = body.pieces if readable(text) == text else [one._replace(text=readable(one.text)) for one in body.pieces]
    if not re.search("<(?i:private)", text):
        return pieces
    # Each passage is scrubbed alone, so one that starts inside `<private>` opens it again.
    depths = accumulate((piece.text for piece in pieces), private_depth, initial=0)
    return [piece._replace(text="<private>" * depth + piece.text) for piece, depth in zip(pieces, depths, strict=False)]


def _read_memos(note: ParsedNote, text: str) -> None:
    """Read the text around a note's memos, and then a passage for each."""
    page = memo_pages.read_page(note.path, text)
    note.problems += page.problems
    note.facts = "" if page.topic else note.facts
    ours = [line for line in text.split("\n") if "1-" in line or memo_pages.is_generated(line)]
    note.links += (target for line in ours for target in inline.links(line))
    note.pieces = [piece for piece in _read_markdown(note, page.rest) if piece.text not in piece.headings]
    see_also = tuple(inline.links(" ".join(filter(memo_pages.is_generated, ours))))[1:]  # Less the front page.
    has_subject = bool(page.topic and page.topic[1])
    for version in page.versions:
        memo = version.memo
        piece = Piece(
            memo.text,
            headings=(citations.memo_label(memo),),
            turn_id=next(iter(memo.turns), ""),
            project=memo.project or "",
            owner=version.owner,
            links=see_also if has_subject else (),
            traits=Trait.PASTED * memo.on_request | Trait.OF_REPOSITORY * memo.is_from_repository,
            memo=memo.id,
            day=memo.day,
            asks="\n".join(["", memo.subject * (not has_subject), *memo.asks, *memo.files]),
            blocks=(version.line[1:],) if version.line.startswith("^") else (),
        )
        note.pieces.append(piece)


def _read_round(note: ParsedNote, found: rounds.RawRound) -> None:
    note.layer, note.turn_id = "raw", found.turn.id
    if not found.stands_alone:  # Its title may be a copy of the prompt, which the chronicle has.
        note.title = title_of(note.path)
    for section in found.sections:
        if not re.match(r"#+ \d+\. \S*memory_", section):  # A call of our own tools only repeats what memory has.
            note.pieces += _read_markdown(note, section)


def _read_chronicle(note: ParsedNote, chronicle: Chronicle) -> None:
    note.layer, note.days, note.traces = "chronicle", [chronicle.day], chronicle.damaged_projects()
    if stray := chronicle.stray_footer():
        note.problems.append(
            f"the footer of turn {stray} ends no turn, so a merge may have spliced two; "
            "take each turn whole, from heading to footer, from the two versions that were merged"
        )
    for turn, _, ours, *_, stored in chronicle.records:
        for speaker, message, written in zip(("User", "Assistant"), (turn.user, turn.assistant), stored, strict=True):
            # Each message is parsed alone, so that a fence or comment left open ends with it.
            blocks = _read_markdown(note, inert_message(message, written) if ours else message)
            note.pieces += message_pieces(turn, speaker, blocks)
    note.pieces += _read_markdown(note, chronicle.other_text)


def _read_canvas(note: ParsedNote, text: str) -> None:
    try:
        nodes = parse_json(text.rstrip() or "{}").get("nodes", [])
        cards = [(node.get("type"), node.get("file"), node.get("text")) for node in exports.users_cards(nodes)]
    except (ValueError, AttributeError, TypeError) as error:
        cause = error if isinstance(error, ValueError) else "it has no list of nodes"
        note.problems.append(f"not a valid JSON Canvas ({cause}); its cards are ignored")
        return
    for kind, file, card_text in cards:
        if kind == "file" and isinstance(file, str):
            note.links.append(readable(file))
        elif kind == "text" and isinstance(card_text, str):
            note.pieces += _read_markdown(note, readable(card_text))


def _keep_only_turns(note: ParsedNote, text: str) -> None:
    """Hide all of a conflict copy but its turns. Nobody can tell which of two versions of the rest holds."""
    if note.layer == "chronicle":
        note.pieces, note.facts = [piece for piece in note.pieces if piece.turn_id], ""
        note.problems.append("a conflict copy; only the turns that no other file holds are recalled from it")
    elif not ((found := rounds.read_round(note.path, text)) and found.stands_alone):
        note.visibility, note.supersedes = "hidden", []
        note.problems.append("a conflict copy, which is not recalled; merge it into the original, and delete it")


def _recover_owner(note: ParsedNote, text: str, obsidian: Obsidian) -> None:
    """Find a note's project and turn in what is left of it, so that damage does not widen who sees it."""
    if is_untouched(text):
        return
    note.traces = owners.in_our_lines(text) if "llmwiki" in text else []
    note.traces += owners.in_damaged_properties(text)
    if note.traces and not texts(note.properties, "project"):
        note.properties["project"] = note.traces[0]
    area = obsidian.layout.area(note.path)
    if area not in ("", "raw", "distilled") and not texts(note.properties, "project"):
        note.traces = obsidian.former_owners(note.path)
    is_of_turn = area in ("raw", "distilled") and TURN_ID.fullmatch(title_of(note.path))
    may_stand_alone = note.traces and "\n## Question" in text
    if is_of_turn and not may_stand_alone:  # It is then seen only with its turn.
        note.turn_id = note.properties["turn"] = title_of(note.path)
        note.layer = area


def _assign_owners(note: ParsedNote, obsidian: Obsidian, is_ours: bool) -> None:
    """Decide whose the note is. Each of its passages is theirs too, unless it is of a turn or a memo."""
    stated = texts(note.properties, "project") + ([] if is_ours else _as_properties(note.fields).get("project", []))
    project, *others = [owners.name_in(value) for value in stated] or [""]
    written, turn_id = first_text(note.properties, "project"), first_text(note.properties, "turn")
    is_typed = project and not is_ours and "@" not in project
    note.owner = owners.TYPED + project.lower() if is_typed else owners.of_project(project)
    note.owner = owners.with_traces(note.owner, [*note.traces, *others])
    if note.layer not in ("raw", "distilled") and obsidian.is_journal(note.path, note.layer == "chronicle"):
        note.owner = owners.JOURNAL
    for position, piece in enumerate(note.pieces):
        if piece.owner is None:
            note.pieces[position] = piece._replace(owner=note.owner, project=written, turn_id=turn_id)
        elif (owner := owner_within(note, piece.owner)) != piece.owner:
            note.pieces[position] = piece._replace(owner=owner)


def _keep_within_limits(note: ParsedNote) -> None:
    if len(note.pieces) > limits.NOTE_PASSAGES:
        note.problems.append(f"over {limits.NOTE_PASSAGES:,} passages, and the rest are not read; split it")
        del note.pieces[limits.NOTE_PASSAGES :]
    if len(note.fields) > limits.NOTE_FIELDS:
        note.problems.append(f"over {limits.NOTE_FIELDS:,} inline fields, and the rest count only as text; split it")
        del note.fields[limits.NOTE_FIELDS :]
    if len(note.links) + len(note.tags) > limits.NOTE_LINKS:
        note.problems.append(f"over {limits.NOTE_LINKS:,} links and tags, and the rest count only as text; split it")
        del note.links[limits.NOTE_LINKS :], note.tags[limits.NOTE_LINKS :]
        kept = set(note.links)
        note.pieces = [piece._replace(links=tuple(filter(kept.__contains__, piece.links))) for piece in note.pieces]
