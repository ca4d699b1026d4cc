"""Our entry in a host's table of MCP servers."""

from pathlib import Path

from llmwiki.hosts.install.documents import Document, mentions_us
from llmwiki.hosts.install.plan import Launch, recognised
from llmwiki.model import Edit

_NAME = "llmwiki"


def add(path: Path, launch: Launch, table: str = "mcpServers", **more: str) -> list[Edit]:
    document = Document(path)
    command, *arguments = launch.words("mcp")
    entry = {**more, "command": command, "args": arguments}
    with document.changing(table) as servers:
        if _NAME not in servers:
            servers[_NAME] = entry
        elif _launch(servers[_NAME]):
            servers[_NAME].update(entry)  # What the user added, such as `env`, stays.
        else:
            raise document.refusal(f"its server {_NAME} runs another command", "Rename or remove that entry")
    return document.edits()


def remove(path: Path, table: str = "mcpServers") -> list[Edit]:
    document = Document(path)
    with document.changing(table) as servers:
        if _launch(servers.get(_NAME)):
            del servers[_NAME]
    return document.edits()


def find(path: Path, table: str = "mcpServers") -> Launch | None:
    return _launch(Document(path).table(table).get(_NAME)) if mentions_us(path) else None


def _launch(entry: object) -> Launch | None:
    if not isinstance(entry, dict) or not isinstance(entry.get("args"), list):
        return None
    return recognised([str(word) for word in (entry.get("command"), *entry["args"])], "mcp")
