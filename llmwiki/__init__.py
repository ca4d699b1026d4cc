"""Long-term memory for AI agents, kept as plain Markdown in an Obsidian vault.

The names exported here are the whole public Python API. Submodules are private.
"""

from llmwiki.errors import InputError, LlmwikiError, NotFoundError, SettingsError, VaultError
from llmwiki.model import Context, Hit, Note
from llmwiki.wiki import Wiki

__version__ = "0.1.0"
__all__ = [
    "Context",
    "Hit",
    "InputError",
    "LlmwikiError",
    "NotFoundError",
    "Note",
    "SettingsError",
    "VaultError",
    "Wiki",
]
