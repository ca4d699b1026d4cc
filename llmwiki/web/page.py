"""The routes behind the page's views. They are private, and change with the page."""

import json
import posixpath
from collections import Counter
from collections.abc import Callable, Sequence
from datetime import date
from functools import wraps
from typing import Any

from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import BaseRoute, Route

from llmwiki import limits
from llmwiki.capture.forgetting import CLEAR_PHRASE
from llmwiki.config.keys import STRATEGIES
from llmwiki.errors import LlmwikiError
from llmwiki.index.vectors import backlog
from llmwiki.model import Note
from llmwiki.text.inert import readable
from llmwiki.vault import obsidian
from llmwiki.vault.dialect import plain_text
from llmwiki.vault.links import folded, title_of
from llmwiki.vault.parse import ParsedNote, parse_note
from llmwiki.vault.properties import split_properties
from llmwiki.vault.rendering import IMAGE_TYPES, Rendering, image_file
from llmwiki.web.background import BackgroundWork
from llmwiki.web.routing import json_route

Json = dict[str, Any]


def routes(service: BackgroundWork) -> list[BaseRoute]:
    shell, notes, memory = _Shell(service), _Notes(service), _Memory(service)
    reading: list[Callable[..., Json]] = [shell.state, shell.map, shell.card, shell.defaults]
    reading += [notes.folder, notes.find, notes.note, memory.status, memory.injections, memory.history, memory.diff]
    writing: list[Callable[..., Json]] = [memory.switch, memory.curate, memory.apply, memory.rollback, memory.clear]
    return [
        *(json_route(f"/{function.__name__}", _with_refusals(function)) for function in reading),
        *(json_route(f"/{function.__name__}", _with_refusals(function), "POST") for function in writing),
        Route("/image", notes.image),
    ]


def _with_refusals(function: Callable[..., Json]) -> Callable[..., Json]:
    """A conflict or a missing note is an outcome for the page to show. A browser would log a 4xx as a fault."""

    @wraps(function)
    def answer(**arguments: Any) -> Json:
        try:
            return function(**arguments)
        except LlmwikiError as refusal:
            return {"error": str(refusal)}

    return answer


class _Views:
    def __init__(self, service: BackgroundWork) -> None:
        self._service, self._wiki = service, service.wiki

    def _rows(self, sql: str, *arguments: Any) -> list[Any]:
        index = self._wiki._parts().index
        return index.read(lambda: index.catalogue.db.execute(sql, arguments).fetchall())


class _Shell(_Views):
    """The page as a whole, the map and the recall view."""

    def state(self) -> Json:
        return {**self._service.state(), "enabled": self._wiki._parts().settings["enabled"]}

    def map(self) -> Json:
        return self._service.map_view()

    def card(self, turn: str) -> Json:
        return dict(self._wiki._parts().storylines.card(turn))

    def defaults(self) -> Json:
        settings = self._wiki._parts().settings
        labels = self._rows("SELECT DISTINCT label FROM labels WHERE label GLOB 'project:*' ORDER BY 1")
        latest = "SELECT title FROM notes WHERE layer = 'note' AND visibility = 'shown' AND passages > 1"
        return {
            "budget": settings["context.token_budget"],
            "strategies": {name: name in settings["retrieve.strategies"] for name in STRATEGIES},
            "semantic": backlog.is_on(self._wiki._parts().index),
            "projects": [label.removeprefix("project:") for (label,) in labels],
            "examples": [title for (title,) in self._rows(f"{latest} ORDER BY day DESC, path LIMIT 3")],
        }


class _Notes(_Views):
    def folder(self, path: str = "") -> Json:
        """What lies directly in a folder. Each folder comes with the number of notes under it."""
        prefix = f"{path}/" if path else ""
        rows = self._rows("SELECT path FROM notes WHERE substr(path, 1, length(?1)) = ?1", prefix)
        below = [found.removeprefix(prefix) for (found,) in rows]
        below.sort(key=lambda name: folded(name).removesuffix(".md").split("/"))
        folders = Counter(name.partition("/")[0] for name in below if "/" in name)
        return {
            "folders": [{"path": prefix + name, "name": name, "notes": count} for name, count in folders.items()],
            "notes": [_listed(prefix + name) for name in below if "/" not in name],
        }

    def find(self, query: str) -> Json:
        """Notes whose path holds every word, which finds a name that is half typed, then those that a search finds."""
        words = folded(query).split()[: limits.QUERY_WORDS]
        paths = (path for (path,) in self._rows("SELECT path FROM notes"))
        named = [path for path in paths if all(map(folded(path).__contains__, words))] if words else []
        named.sort(key=lambda path: (-sum(map(folded(title_of(path)).__contains__, words)), len(title_of(path)), path))
        found = {path: _listed(path) for path in named[: limits.FOUND_NOTES]}
        for hit in self._wiki.search(query, limits.FOUND_NOTES, strategies=["keyword"], all=True) if words else []:
            place = {"text": plain_text(hit.text), "heading": hit.heading, "turn_id": hit.turn_id}
            found.setdefault(hit.path, _listed(hit.path) | {"title": hit.title} | place)
        return {"notes": list(found.values())}

    def note(self, path: str) -> Json:
        note, index, root = self._wiki.note(path), self._wiki._parts().index, self._wiki.path

        def named(name: str) -> Sequence[str]:
            return index.peek(lambda: index.catalogue.named(name))

        parsed = parse_note(note.path, note.text, obsidian.Obsidian(root))
        body = split_properties(note.text)[1]
        rendering = Rendering(root, note.path, named)
        properties = [(readable(name), rendering.property_values(value)) for name, value in note.properties.items()]
        return {
            **_listed(note.path),
            "title": note.title,
            "html": rendering.note(parsed, body[: limits.RENDERED_CHARS]),
            "properties": [(name, values) for name, values in properties if values and name.lower() != "tags"],
            "tags": note.tags,
            "backlinks": list(map(_listed, note.backlinks)),
            "obsidian": obsidian.uri(root, note.path),
            "retired": self._why_not_recalled(note, parsed),
            "problems": parsed.problems + [_CUT_SHORT] * (len(body) > limits.RENDERED_CHARS),
        }

    def image(self, request: Request) -> Response:
        path = request.query_params.get("path", "")
        if self._rows("SELECT 1 FROM files WHERE path = ?", path) and (file := image_file(self._wiki.path, path)):
            headers = {"X-Content-Type-Options": "nosniff"}  # Whatever the file holds, it is only ever an image.
            return FileResponse(file, media_type=IMAGE_TYPES[file.suffix.lower()], headers=headers)
        return JSONResponse({"error": "The vault has no such image."}, 404)

    def _why_not_recalled(self, note: Note, parsed: ParsedNote) -> str | None:
        if parsed.visibility != "shown":
            return "Excluded or a template" if parsed.visibility == "hidden" else "Withheld"
        if parsed.expires and parsed.expires < date.today():
            return "Expired"
        index = self._wiki._parts().index
        ids = {identity for (identity,) in self._rows("SELECT id FROM files WHERE path = ?", note.path)}
        return "Superseded" if ids & index.peek(lambda: index.catalogue.retired(date.today())) else None


_CUT_SHORT = "this note is too long to show in full; open it in Obsidian for the rest"


def _listed(path: str) -> Json:
    return {"path": path, "title": title_of(path), "folder": posixpath.dirname(path)}


class _Memory(_Views):
    def status(self) -> Json:
        return self._wiki.stats() | {"history": self._wiki._parts().settings["history.enabled"]}

    def injections(self) -> Json:
        """A round's file is named by its turn's id, so it comes with its title."""
        injections = self._service.injections()
        paths = [path for one in injections for path in one["sources"] if path.startswith(("raw/", "distilled/"))]
        sql = "SELECT path, title FROM notes WHERE path IN (SELECT value FROM json_each(?))"
        titles = dict(self._rows(sql, json.dumps(paths))) if paths else {}
        return {
            "injections": [one | {"titles": {path: titles.get(path) for path in one["sources"]}} for one in injections]
        }

    def history(self, limit: int) -> Json:
        return {"changes": [change.as_dict() for change in self._wiki.history(max(limit, 0))]}

    def diff(self, change: str) -> Json:
        return {"diff": readable(self._wiki.diff(change))}

    def switch(self, on: bool) -> Json:
        self._service.switch(on)
        return {"enabled": self._wiki._parts().settings["enabled"]}

    def curate(self) -> Json:
        """A preview by rules. The page never starts a call to a paid model."""
        return self._wiki.curate().as_dict()

    def apply(self, preview: dict[str, Any], only: list[int], dry_run: bool = False) -> Json:
        return self._wiki.apply_curation(preview, only, dry_run=dry_run).as_dict()

    def rollback(self, change: str) -> Json:
        return self._wiki.rollback(change).as_dict()

    def clear(self, confirm: str | None = None) -> Json:
        """Without the phrase, only what would go."""
        return self._wiki.clear(confirm).as_dict() | {"phrase": CLEAR_PHRASE}
