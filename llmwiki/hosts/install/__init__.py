"""Connect agents to llmwiki. The `setup` module in each host's folder plans the edits, and `applying` makes them."""

from importlib import import_module
from pathlib import Path
from typing import cast

from llmwiki.hosts.install.plan import Host

HOSTS = tuple(sorted(setup.parent.name.replace("_", "-") for setup in Path(__file__).parents[1].glob("*/setup.py")))


def host_named(name: str) -> Host:
    return cast(Host, import_module(f"llmwiki.hosts.{name.replace('-', '_')}.setup"))
