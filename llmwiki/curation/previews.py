"""A preview that comes back to be applied. It may be from anywhere, so nothing in it is taken on trust."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from llmwiki import limits
from llmwiki.curation import lines
from llmwiki.curation.distilling import distilled_path
from llmwiki.curation.editing import HEADINGS
from llmwiki.curation.notes import is_curated
from llmwiki.curation.runs import are_texts
from llmwiki.errors import InputError
from llmwiki.model import PREVIEW_FORMAT, Curation, Proposal
from llmwiki.text.inert import readable
from llmwiki.vault.authoring import file_name, property_lines, sealed
from llmwiki.vault.links import title_of
from llmwiki.vault.properties import split_properties, texts
from llmwiki.vault.rounds import round_path
from llmwiki.vault.writer import Writer

DISTILLED = "distilled"
_TURN_ID = re.compile(r"[A-Za-z0-9-]{1,100}")


class Basis(NamedTuple):
    """What a preview rests on, and what applying it settles."""

    files: dict[str, str]  # A hash of each file that it changes, as it was.
    turns: list[str]
    finished: dict[str, list[str]]
    rounds: list[str]  # Those that the model was asked to distil.


def checked(preview: Curation | Mapping[str, Any], writer: Writer) -> Curation:
    data: Any = preview.as_dict() if isinstance(preview, Curation) else preview
    version = data.get("version") if isinstance(data, Mapping) else None
    if isinstance(version, int) and version > PREVIEW_FORMAT:
        raise InputError(f"The preview was saved by a newer llmwiki (format {version}). Upgrade llmwiki.")
    _require(version == PREVIEW_FORMAT, "it has no version")
    try:
        basis = Basis(**data["basis"])
        lists = [list(basis.files.values()), basis.turns, basis.rounds, data["rejected"], *basis.finished.values()]
        _require(all(map(are_texts, lists)), "a list holds something other than text")
        names = [
            *basis.turns,
            *basis.rounds,
            *basis.finished,
            *(run for runs in basis.finished.values() for run in runs),
        ]
        _require(all(map(_TURN_ID.fullmatch, names)), "an id is not one")
        proposals = tuple(_proposal(Proposal(**fields), writer) for fields in data["proposals"])
        counts = {name: int(data[name]) for name in ("turns", "pending", "calls", "tokens")}
    except InputError:
        raise
    except (KeyError, TypeError, AttributeError, ValueError, OverflowError):
        raise _refusal("a field is missing or of the wrong type") from None
    return Curation(proposals, "", **counts, rejected=tuple(data["rejected"]), change=None, _basis=basis._asdict())


def chosen(proposals: tuple[Proposal, ...], only: Iterable[int] | None) -> tuple[Proposal, ...]:
    if only is None:
        return proposals
    if isinstance(only, str) or not isinstance(only, Iterable):
        raise InputError("only must be a list of the proposals' numbers, such as [1, 3].")
    wanted, numbers = list(only), [proposal.number for proposal in proposals]
    if unknown := [number for number in wanted if number not in numbers]:
        raise InputError(f"There is no proposal {unknown[0]!r}: the preview has {len(proposals)}.")
    return tuple(proposal for proposal in proposals if proposal.number in wanted)


def document(proposal: Proposal, writer: Writer) -> bytes | None:
    """A distilled document, made afresh from its summary and its round. None if the round is gone."""
    source = round_path(proposal.turn_id)
    if (content := writer.read(source)) is None:
        return None
    properties = split_properties(content.decode("utf-8-sig", "replace").replace("\r\n", "\n"))[0]
    kept = {key: writer.scrub(readable("".join(texts(properties, key)))) for key in ("title", "created", "project")}
    links = {"turn": proposal.turn_id, "source": f"[[{source.removesuffix('.md')}]]"}
    return sealed(property_lines({"kind": DISTILLED, **kept, **links}), f"\n> {lines.as_text(proposal.statement)}\n")


def _proposal(proposal: Proposal, writer: Writer) -> Proposal:
    number, kind, statement, turn_id, path, source, replaces, until, links = vars(proposal).values()
    _require(isinstance(number, int) and kind in (*HEADINGS, DISTILLED), "a proposal's number or kind is wrong")
    _require(
        _TURN_ID.fullmatch(turn_id) and re.fullmatch(r"(\d{4}-\d\d-\d\d)?", until), f"proposal {number} is damaged"
    )
    _require(are_texts(replaces) and are_texts(links) and are_texts([source]), f"proposal {number} is damaged")
    allowed = path == distilled_path(turn_id) if kind == DISTILLED else _is_note_path(path, writer)
    _require(allowed, f"proposal {number} is for a path outside the curated folders, or one that no note may have")
    statement, *replaces = (lines.one_line(writer.scrub(lines.one_line(text))) for text in [statement, *replaces])
    _require(0 < len(statement) <= limits.MESSAGE_BYTES, f"proposal {number} is empty or too long")
    return Proposal(number, kind, statement, turn_id, path, source, tuple(replaces), until, tuple(links))


def _is_note_path(path: str, writer: Writer) -> bool:
    if not is_curated(path) or not path.isprintable() or any(part[:1] in "." for part in re.split(r"[/\\]", path)):
        return False
    real, name = writer.target(path), re.sub(r" \d+$", "", title_of(path))
    may_be_new = path.count("/") == 1 and file_name(name) == name and writer.scrub(name) == name
    return is_curated(real.relative_to(writer.root).as_posix()) and (may_be_new or real.is_file())


def _require(condition: object, fault: str) -> None:
    if not condition:
        raise _refusal(fault)


def _refusal(fault: str) -> InputError:
    return InputError(f"The preview cannot be applied: {fault}. Make a new one with `llmwiki curate --save FILE`.")
