"""What the index knows about one note's links, and about the vault's size and health."""

from collections import defaultdict
from typing import TYPE_CHECKING, Any

from llmwiki.errors import NotFoundError
from llmwiki.index.store import Index
from llmwiki.model import Note
from llmwiki.text.terms import name_key
from llmwiki.vault.obsidian import Obsidian
from llmwiki.vault.scan import PARSED, read_note

if TYPE_CHECKING:
    import networkx

_LINKS = "links JOIN notes s ON s.id = source LEFT JOIN files t ON t.id = target WHERE relation = 'link'"


def locate(index: Index, reference: str) -> str:
    """The path of the note that a path, link, id, title or alias names."""
    wanted = reference.strip()
    if wanted.startswith("[[") and wanted.endswith("]]"):
        wanted = wanted[2:-2].partition("|")[0].partition("#")[0].strip()
    wanted = wanted.replace("\\", "/").encode(errors="replace").decode()
    sql = "SELECT path FROM labels JOIN notes ON id = note WHERE label = ? ORDER BY path"
    path = index.catalogue.locate(wanted)
    if not path and "/" not in wanted and not wanted.lower().endswith(".md") and name_key(wanted):
        path = next(iter(index.catalogue.column(sql, f"name:{name_key(wanted)}")), None)
    if not path or not path.lower().endswith(PARSED):
        raise NotFoundError(f"There is no note {reference!r} in {index.root}. `llmwiki search` finds paths.")
    return path


def note(index: Index, reference: str) -> Note:
    from llmwiki.vault.parse import parse_note

    path = locate(index, reference)
    text = read_note(index.root / path)
    parsed = parse_note(path, text, Obsidian(index.root))

    def linked(column: str, condition: str) -> list[str]:
        identity = "(SELECT id FROM files WHERE path = ?)"
        sql = f"SELECT DISTINCT {column} FROM {_LINKS} AND {condition} = {identity} ORDER BY 1"
        return index.catalogue.column(sql, path)

    links, backlinks = linked("t.path", "target != source AND source"), linked("s.path", "target != source AND target")
    unresolved = linked("written", "target IS NULL AND source")
    return Note(path, parsed.title, text, parsed.properties, parsed.tags, parsed.aliases, links, backlinks, unresolved)


def link_graph(index: Index) -> "networkx.Graph[str]":
    """Visible notes and the links between them, in either direction."""
    import networkx

    graph: networkx.Graph[str] = networkx.Graph()
    graph.add_nodes_from(index.catalogue.column("SELECT path FROM notes WHERE visibility != 'hidden' ORDER BY path"))
    edges = index.catalogue.db.execute(
        f"SELECT DISTINCT s.path, t.path FROM {_LINKS} AND target != source ORDER BY 1, 2"
    )
    graph.add_edges_from(edge for edge in edges if edge[0] in graph and edge[1] in graph)
    return graph


def graph(index: Index, start: str | None, end: str | None, depth: int) -> dict[str, Any]:
    """Clusters of the vault, the surroundings of one note, or the shortest path between two."""
    import networkx

    links = link_graph(index)
    if start is None:
        linked = links.subgraph(path for path, degree in links.degree if degree).copy()
        communities = networkx.community.louvain_communities(linked, seed=0) if linked else []
        clusters = [sorted(members, key=lambda path: (-links.degree[path], path)) for members in communities]
        return {"clusters": sorted(clusters, key=lambda members: (-len(members), members))}
    first = note(index, start)
    links.add_node(first.path)
    if end is None:
        distances = networkx.single_source_shortest_path_length(links, first.path, depth)
        found = {"links": first.links, "backlinks": first.backlinks, "unresolved": first.unresolved}
        return {"note": first.path, **found, "neighbours": {path: hops for path, hops in distances.items() if hops}}
    links.add_node(last := locate(index, end))
    return {
        "path": networkx.shortest_path(links, first.path, last) if networkx.has_path(links, first.path, last) else []
    }


def health(index: Index) -> dict[str, Any]:
    import networkx

    catalogue = index.catalogue
    problems = catalogue.problems() + Obsidian(index.root).problems
    sql = f"SELECT DISTINCT s.path, written FROM {_LINKS} AND target IS NULL AND visibility != 'hidden' ORDER BY 1, 2"
    dead = catalogue.db.execute(sql).fetchall()
    problems += [
        (path, f"the link [[{target}]] leads outside the vault, and is not followed", False)  # type: ignore[misc]
        for path, target in dead
        if target.count("../") > path.count("/")
    ]
    curated = set(catalogue.column("SELECT path FROM notes WHERE layer = 'note' AND visibility = 'shown'"))
    owners = defaultdict(list)
    for own_id, path in catalogue.db.execute("SELECT own_id, path FROM notes WHERE own_id != '' AND passages > 0"):
        owners[own_id].append(path)
    return {
        "skipped": [{"path": path, "reason": reason} for path, reason, skipped in problems if skipped],
        "warnings": [{"path": path, "reason": reason} for path, reason, skipped in problems if not skipped],
        "dead_links": [{"path": path, "target": target} for path, target in dead],
        "orphans": [path for path in networkx.isolates(link_graph(index)) if path in curated],
        "duplicate_ids": [{"id": key, "paths": sorted(paths)} for key, paths in owners.items() if len(paths) > 1],
    }


def stats(index: Index) -> dict[str, Any]:
    catalogue = index.catalogue
    layers = dict(catalogue.db.execute("SELECT layer, count(*) FROM notes WHERE visibility != 'hidden' GROUP BY 1"))
    counts = {
        "excluded": "SELECT count(*) FROM notes WHERE visibility = 'hidden'",
        "passages": "SELECT coalesce(sum(passages), 0) FROM notes",
        "links": "SELECT count(*) FROM (SELECT DISTINCT source, target FROM links WHERE target != source)",
    }
    return {
        "vault": str(index.root),
        "notes": sum(layers.values()),
        "layers": layers,
        **{name: catalogue.column(sql)[0] for name, sql in counts.items()},
        "skipped": sum(problem.skipped for problem in catalogue.problems()),
        "engine": "memory" if index.in_memory else "tantivy",
        "tokenizer": "cl100k_base" if index.counts_exactly else "estimate",
        "index": None if index.in_memory else str(index.folder),
    }
