"""Load a feature on first use, so that a front end does not pay for the others."""

from importlib import import_module
from typing import Any


class _Module:
    """Unlike `importlib.util.LazyLoader` in Python 3.11, this is safe to share between threads."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        return getattr(import_module(f"llmwiki.{self._name}"), attribute)


def lazily(*names: str) -> list[Any]:
    return list(map(_Module, names))
