"""Our entry in a host's table of MCP servers."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from llmwiki.hosts.install.documents import Document, mentions_us
from llmwiki.hosts.install.plan import Launch, recognised
from llmwiki.hosts.install.restoring import restoring
from llmwiki.model import Edit

_NAME = "llmwiki"


class ServerTable:
    """`file` finds the host's settings, and `more` holds the fields that this host wants in an entry."""

    def __init__(self, file: Callable[[], Path], table: str = "mcpServers", **more: str | list[str]) -> None:
        self._file, self._table, self._more = file, table, more

    def add(self, launch: Launch, document: Document | None = None) -> list[Edit]:
        """Give the `document` if it has other changes, so that the file gets one edit."""
        document = document or Document(self._file())
        command, *arguments = launch.words("mcp")
        entry: dict[str, Any] = {"command": command, "args": arguments, **self._more}
        with document.changing(self._table) as servers:
            if _NAME not in servers:
                servers[_NAME] = entry
            elif _launch(servers[_NAME]):
                for name, wanted in self._more.items():
                    if isinstance(wanted, list) and isinstance(present := servers[_NAME].get(name), list):
                        entry[name] = [*present, *(item for item in wanted if item not in present)]
                servers[_NAME].update(entry)  # What the user added, such as `env`, stays.
            else:
                raise document.refusal(f"its server {_NAME} runs another command", "Rename or remove that entry")
        return document.edits()

    def remove(self, document: Document | None = None) -> list[Edit]:
        if not mentions_us(self._file()):
            return []
        document = document or Document(self._file())
        with document.changing(self._table) as servers:
            if _launch(servers.get(_NAME)):
                del servers[_NAME]
        return restoring(document, self._table)

    def find(self) -> Launch | None:
        path = self._file()
        return _launch(Document(path).table(self._table).get(_NAME)) if mentions_us(path) else None


def _launch(entry: object) -> Launch | None:
    if not isinstance(entry, dict) or not isinstance(entry.get("args"), list):
        return None
    return recognised([str(word) for word in (entry.get("command"), *entry["args"])], "mcp")
