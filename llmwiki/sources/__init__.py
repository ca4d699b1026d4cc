"""Read the conversations that agents log and chat services export. A format is known by its content."""

from llmwiki.sources.tail import last_exchange

__all__ = ["last_exchange"]
