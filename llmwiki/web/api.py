"""The public JSON API. docs/http.md describes it."""

from dataclasses import asdict
from datetime import datetime
from typing import Any

from starlette.routing import BaseRoute

from llmwiki.storylines.views import view
from llmwiki.web.routing import json_route
from llmwiki.wiki import Wiki

Json = dict[str, Any]


def routes(wiki: Wiki) -> list[BaseRoute]:
    def recall(
        query: str,
        budget: int | None = None,
        strategies: list[str] | None = None,
        now: datetime | None = None,
        project: str | None = None,
    ) -> Json:
        return wiki.recall(query, budget, strategies, now, project=project).as_dict()

    def search(query: str, top_k: int | None = None, now: datetime | None = None) -> Json:
        return {"hits": [hit.as_dict() for hit in wiki.search(query, top_k, now)]}

    def capture(
        user: str,
        assistant: str,
        session: str | None = None,
        when: datetime | None = None,
        project: str | None = None,
    ) -> Json:
        turn = wiki.capture(user, assistant, session, when, project=project)
        return {"id": turn and turn.id, "path": turn and turn.path}

    def save(
        title: str, body: str, kind: str = "concept", tags: tuple[str, ...] = (), supersedes: str | None = None
    ) -> Json:
        return {"path": wiki.save(title, body, kind, tags, supersedes)}

    def forget(target: str) -> Json:
        return wiki.forget(target).as_dict()

    def note(path: str) -> Json:
        return asdict(wiki.note(path))

    def storylines() -> Json:
        return view(wiki.storylines())

    def stats() -> Json:
        return wiki.stats()

    return [
        *(json_route(f"/{call.__name__}", call, "POST") for call in (recall, search, capture, save, forget)),
        *(json_route(f"/{call.__name__}", call) for call in (note, storylines, stats)),
    ]
