"""Save a curated note. No existing file is ever touched, not even one that the new note supersedes."""

import os
import re
from collections.abc import Iterable, Sequence
from datetime import date, datetime
from typing import NamedTuple

from llmwiki import limits
from llmwiki.errors import InputError
from llmwiki.model import KIND_FOLDERS, Edit
from llmwiki.text.dates import written_day
from llmwiki.text.inert import inert
from llmwiki.text.sentences import shortened, size
from llmwiki.vault.authoring import free_path, property_lines, sealed
from llmwiki.vault.layout import kind_of_folder
from llmwiki.vault.properties import split_properties
from llmwiki.vault.writer import Writer

_TITLE_CHARS = 2000
_NOT_FOR_AGENTS = {"supersedes", "project"}  # They hide other notes, and open this one to other projects.


class Draft(NamedTuple):
    title: str
    body: str
    kind: str = "concept"
    tags: str | Iterable[str] = ()
    supersedes: Sequence[str] = ()  # Vault paths.
    expires: date | str | None = None
    project: str | None = None
    source: str = "user"
    by_agent: bool = False


def save(writer: Writer, draft: Draft) -> str:
    draft = _checked(draft)
    title = " ".join(writer.scrub(draft.title).split())[:_TITLE_CHARS]
    folder = writer.layout.place(KIND_FOLDERS[draft.kind])
    writer.target(folder)  # Refuse a symlink before making the lock.
    with writer.locked():
        path = free_path(writer, folder, title)
        writer.change(f"Save {shortened(title, 80)}", [Edit(path, None, _note(writer, draft._replace(title=title)))])
    return path


def _checked(draft: Draft) -> Draft:
    if not isinstance(draft.title, str) or not draft.title.strip():
        raise InputError("A note needs a title, as text.")
    if not isinstance(draft.body, str):
        raise InputError(f"The body must be text, not {type(draft.body).__name__}.")
    if size(draft.body) > limits.MESSAGE_BYTES:
        raise InputError(
            f"The body is over the {limits.MESSAGE_BYTES // 2**20} MiB limit. Split it into several notes."
        )
    kind = str(draft.kind).strip().lower()
    known = kind if kind in KIND_FOLDERS else kind_of_folder(kind.rstrip("/")) or kind.removesuffix("s")
    if known not in KIND_FOLDERS:
        raise InputError(f"kind must be one of {', '.join(KIND_FOLDERS)}, not {draft.kind!r}.")
    expires = written_day(str(draft.expires)) if draft.expires else None
    if draft.expires and not expires:
        raise InputError(f"expires must be a date such as 2026-03-02, not {draft.expires!r}.")
    tags = draft.tags.split(",") if isinstance(draft.tags, str) else draft.tags or ()
    return draft._replace(kind=known, expires=expires, tags=list(map(str, tags)))


def _note(writer: Writer, draft: Draft) -> bytes:
    text = writer.scrub(draft.body).removeprefix("\ufeff").replace("\r\n", "\n")
    text = inert(text.removesuffix("\n") + "\n")
    # Properties that the body brings stay as they were typed, and win over ours.
    own, body, _ = split_properties(text)
    typed = text[: len(text) - len(body)].partition("\n")[2].rstrip().removesuffix("---")
    if not own or "llmwiki" in own or typed.lstrip().startswith("{") or typed.startswith(" "):
        own, typed, body = {}, "", text
    tags = ("-".join(writer.scrub(tag).replace("#", " ").split()) for tag in draft.tags)
    now = datetime.now().replace(microsecond=0)
    ours = {
        "id": f"{now:%Y%m%d}-{os.urandom(4).hex()}",
        "title": draft.title,
        "kind": draft.kind,
        "tags": list(dict.fromkeys(filter(None, tags))),
        "source": writer.scrub(str(draft.source)),
        "created": now.isoformat(),
        "project": writer.scrub(draft.project or ""),
        "supersedes": [_link(path) for path in draft.supersedes],
        "expires": draft.expires,
    }
    brought = {key.lower() for key in own}
    if draft.by_agent and (reserved := sorted(brought & _NOT_FOR_AGENTS)):
        raise InputError(f"The content's properties cannot set {reserved[0]}. Leave it out, or pass it as an argument.")
    if twice := [key for key in ("tags", "supersedes", "expires") if key in brought and ours[key]]:
        raise InputError(f"{twice[0]} is given both as an argument and in the body's properties. Give it once.")
    return sealed(property_lines({key: ours[key] for key in ours if key not in brought}) + typed, body)


def _link(path: str) -> str:
    return path if re.search(r"[#|\[\]]", path) else f"[[{path.removesuffix('.md')}]]"
