"""The vault as a person looks through it: folders, notes as HTML, and what agents were given lately."""

import posixpath
from collections import Counter
from datetime import date
from pathlib import Path
from typing import Any

from llmwiki import limits
from llmwiki.config.keys import STRATEGIES
from llmwiki.index import reports
from llmwiki.index.scope import EVERYTHING
from llmwiki.index.snapshot import Snapshot
from llmwiki.index.vectors import backlog
from llmwiki.services import recall
from llmwiki.services.opening import OpenVault
from llmwiki.text.inert import readable
from llmwiki.text.sentences import shortened
from llmwiki.vault import obsidian
from llmwiki.vault.dialect import plain_text
from llmwiki.vault.links import folded, link_name, title_of
from llmwiki.vault.parse import ParsedNote, parse_note
from llmwiki.vault.properties import split_properties
from llmwiki.vault.rendering import IMAGE_TYPES, Rendering, image_file

Json = dict[str, Any]
_CUT_SHORT = "this note is too long to show in full; open it in Obsidian for the rest"


def recall_defaults(vault: OpenVault) -> Json:
    return {
        "budget": vault.settings["context.token_budget"],
        "strategies": {name: name in vault.settings["retrieve.strategies"] for name in STRATEGIES},
        "semantic": backlog.is_on(vault.index),
        "projects": vault.index.read(EVERYTHING, reports.projects),
        "examples": vault.index.peek(EVERYTHING, lambda snapshot: reports.latest_titles(snapshot, 3)),
    }


def folder(vault: OpenVault, path: str = "") -> Json:
    """What lies directly in a folder. Each folder comes with the number of notes under it."""
    prefix = f"{path}/" if path else ""
    paths = vault.index.read(EVERYTHING, lambda snapshot: reports.note_paths(snapshot, prefix))
    below = sorted((one.removeprefix(prefix) for one in paths), key=lambda one: folded(one)[:-3].split("/"))
    folders = Counter(name.partition("/")[0] for name in below if "/" in name)
    return {
        "folders": [{"path": prefix + name, "name": name, "notes": count} for name, count in folders.items()],
        "notes": [_listed(prefix + name) for name in below if "/" not in name],
    }


def find(vault: OpenVault, query: str) -> Json:
    """Notes whose path holds every word, which finds a name that is half typed, then those that a search finds."""
    if not (words := folded(query).split()[: limits.QUERY_WORDS]):
        return {"notes": []}
    paths = vault.index.read(EVERYTHING, reports.note_paths)
    named = [path for path in paths if all(map(folded(path).__contains__, words))]
    named.sort(key=lambda path: (-sum(map(folded(title_of(path)).__contains__, words)), len(title_of(path)), path))
    found = {path: _listed(path) for path in named[: limits.FOUND_NOTES]}
    for hit in recall.search(vault, query, limits.FOUND_NOTES, strategies=["keyword"], all=True, by_turn=False):
        place = {"text": plain_text(hit.text), "heading": hit.heading, "turn_id": hit.turn_id}
        found.setdefault(hit.path, _listed(hit.path) | {"title": hit.title} | place)
    return {"notes": list(found.values())}


def note(vault: OpenVault, path: str) -> Json:
    def rendered(snapshot: Snapshot) -> Json:
        found = reports.note(snapshot, vault.settings, path)
        parsed = parse_note(found.path, found.text, obsidian.Obsidian(vault.settings))
        body = split_properties(found.text)[1]
        rendering = Rendering(vault.root, found.path, snapshot.named)
        properties = [(readable(name), rendering.property_values(value)) for name, value in found.properties.items()]
        return {
            **_listed(found.path),
            "title": found.title,
            "html": rendering.note(parsed, body[: limits.RENDERED_CHARS]),
            "properties": [(name, values) for name, values in properties if values and name.lower() != "tags"],
            "tags": found.tags,
            "backlinks": list(map(_listed, found.backlinks)),
            "obsidian": obsidian.uri(vault.root, found.path),
            "retired": _why_not_recalled(snapshot, parsed),
            "problems": parsed.problems + ([_CUT_SHORT] if len(body) > limits.RENDERED_CHARS else []),
        }

    return vault.index.read(EVERYTHING, rendered)


def image(vault: OpenVault, path: str) -> tuple[Path, str] | None:
    """An image's file and media type."""
    is_listed = path in vault.index.read(EVERYTHING, lambda snapshot: snapshot.named(link_name(path)))
    return (file, IMAGE_TYPES[file.suffix.lower()]) if is_listed and (file := image_file(vault.root, path)) else None


def injections(vault: OpenVault) -> Json:
    """A round's file is named by its turn's id, so it comes with the turn's prompt."""
    recent = [one for one in vault.state.injections() if one.text or one.sources][:20]
    names = [title_of(path) for one in recent for path in one.sources]
    turns = vault.index.turns.read(EVERYTHING, lambda table: table.all(names))
    titles = {turn.id: shortened(turn.user, limits.TITLE_CHARS) for turn in turns}
    listed = [one._asdict() | {"titles": {path: titles.get(title_of(path)) for path in one.sources}} for one in recent]
    return {"injections": listed}


def _why_not_recalled(snapshot: Snapshot, parsed: ParsedNote) -> str | None:
    if parsed.visibility != "shown":
        return "Excluded or a template" if parsed.visibility == "hidden" else "Withheld"
    if parsed.expires and parsed.expires < date.today():
        return "Expired"
    return "Superseded" if reports.is_retired(snapshot, parsed.path) else None


def _listed(path: str) -> Json:
    return {"path": path, "title": title_of(path), "folder": posixpath.dirname(path)}
