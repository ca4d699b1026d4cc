"""Which project each of this machine's folders is."""

from collections.abc import Callable, Collection

from llmwiki.config.settings import Settings
from llmwiki.model import Project
from llmwiki.vault.projects import project_id


class ProjectRegistry:
    def __init__(self, settings: Settings, stored: Callable[[], Collection[str]]) -> None:
        """`stored` gives the ids that the vault's turns have."""
        self._settings, self._stored = settings, stored

    def identify(self, named: Project) -> str | None:
        """The id of a folder's project, or of a name. This writes nothing."""
        return project_id(named)

    def remember(self, named: Project) -> None:
        """Note what a folder is now, so that it is known again after a move or a change of remote."""
