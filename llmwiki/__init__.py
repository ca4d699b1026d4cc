"""Long-term memory for AI agents, kept as plain Markdown in an Obsidian vault.

The names exported here are the whole public Python API. Submodules are private.
"""

from llmwiki.errors import (
    BusyError,
    ConflictError,
    InputError,
    LlmError,
    LlmwikiError,
    NotFoundError,
    SettingsError,
    VaultError,
)
from llmwiki.model import Change, Context, Curation, Hit, Note, Proposal, Turn
from llmwiki.storylines.values import Storyline
from llmwiki.wiki import Wiki

__version__ = "0.1.0"
__all__ = [
    "BusyError",
    "Change",
    "ConflictError",
    "Context",
    "Curation",
    "Hit",
    "InputError",
    "LlmError",
    "LlmwikiError",
    "NotFoundError",
    "Note",
    "Proposal",
    "SettingsError",
    "Storyline",
    "Turn",
    "VaultError",
    "Wiki",
]
