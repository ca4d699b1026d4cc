"""Connect agents to llmwiki. Each host's module plans the edits, and `applying` makes them."""

from importlib import import_module
from typing import cast

from llmwiki.hosts.install.plan import Host

HOSTS = ("claude-code", "codex", "dsh", "cursor", "claude-desktop")


def host_named(name: str) -> Host:
    return cast(Host, import_module(f"{__name__}.{name.replace('-', '_')}"))
