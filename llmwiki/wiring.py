"""The parts that serve one vault under one set of settings. Those that write load on first use."""

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

from llmwiki.config.settings import Settings
from llmwiki.context.assembler import Packing, assemble
from llmwiki.context.cache import ContextCache
from llmwiki.errors import LlmwikiError, warn
from llmwiki.index import reports
from llmwiki.index.reads import Reads
from llmwiki.index.store import Index
from llmwiki.model import Context, Progress
from llmwiki.retrieval.retriever import Request, relevant
from llmwiki.vault.layout import JOURNAL

if TYPE_CHECKING:
    from llmwiki.capture.recorder import Recorder
    from llmwiki.storylines.updater import StorylineUpdater
    from llmwiki.vault.history import History
    from llmwiki.vault.writer import Writer


class Parts:
    def __init__(self, arguments: Mapping[str, Any], progress: Progress | None) -> None:
        self.settings = Settings(arguments)
        self.settings.require_vault()
        self.index = Index(self.settings, progress)
        self.cache = ContextCache(self.settings)
        self.reads = Reads(self.settings.vault_cache)

    @cached_property
    def writer(self) -> "Writer":
        from llmwiki.vault.writer import Writer

        return Writer(self.settings)

    @cached_property
    def recorder(self) -> "Recorder":
        from llmwiki.capture.recorder import Recorder

        return Recorder(self.writer)

    @cached_property
    def storylines(self) -> "StorylineUpdater":
        from llmwiki.storylines.updater import StorylineUpdater

        return StorylineUpdater(self.writer)

    @property
    def history(self) -> "History":
        from llmwiki.vault.history import History

        return History(self.writer.target)

    def recall(self, request: Request, packing: Packing, hurried: bool = False) -> Context:
        index = self.index

        def compute() -> Context:
            return assemble(relevant(index, request), packing, index.count_tokens)

        def cached() -> Context:
            return self.cache.get((index.generation, index.vectors.generation(), request, packing), compute)

        return index.read(cached, hurried) if self.settings["enabled"] else Context()

    def locate(self, reference: str) -> str:
        return self.index.read(lambda: reports.locate(self.index, reference))

    def finish_interrupted_write(self) -> None:
        """The one time that reading writes: half of a change would be worse to read than all of it."""
        if not (self.settings.vault / JOURNAL).is_file():
            return
        try:
            self.writer.finish_interrupted()
        except LlmwikiError as error:
            warn(f"An interrupted write could not be finished. {error}")
