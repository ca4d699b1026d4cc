"""Which turns the vault holds. The cache folder remembers that for each chronicle, so only changed ones are parsed."""

import time
from contextlib import suppress
from zlib import crc32

from llmwiki.config.settings import Settings
from llmwiki.index import scratch
from llmwiki.model import Progress, Turn
from llmwiki.vault.scan import is_settled
from llmwiki.vault.turns import chronicle_stamps, read_chronicle


class Roster:
    """A look at the chronicles. `checksums` has each turn's id, in the order of the files."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._cache = settings.vault_cache / "storylines.json"
        remembered = scratch.load(self._cache)
        self._settled: dict[str, str] = remembered.get("stamps", {})
        self._files: dict[str, dict[str, int]] = remembered.get("turns", {})
        self._stamps: dict[str, str] | None = None
        self._parsed: dict[str, dict[str, Turn]] = {}
        self._paths: dict[str, str] = {}
        self.checksums: dict[str, int] = {}

    def refresh(self, progress: Progress | None = None) -> None:
        started, stamps = time.time(), chronicle_stamps(self._settings)
        stale = [path for path in stamps if stamps[path] != self._settled.get(path) or path not in self._files]
        if not stale and stamps == self._stamps:
            return
        for done, path in enumerate(stale, 1):
            self._files[path] = {identity: _checksum(turn) for identity, turn in self._parse(path).items()}
            if progress:
                progress("Reading chronicles", done, len(stale))
        # Without its ending, a day's first file sorts before its second.
        self._files = {path: self._files[path] for path in sorted(stamps, key=lambda path: path[:-3])}
        self.checksums = {identity: sum_ for turns in self._files.values() for identity, sum_ in turns.items()}
        self._paths = {identity: path for path, turns in self._files.items() for identity in turns}
        self._stamps = stamps
        # A file without turns may be unreadable, which is to be said each time.
        settled = {path: stamp for path, stamp in stamps.items() if self._files[path] and is_settled(stamp, started)}
        if settled != self._settled:
            self._settled = settled
            with suppress(OSError):
                scratch.save(self._cache, {"stamps": settled, "turns": {path: self._files[path] for path in settled}})

    def is_outdated(self) -> bool:
        return chronicle_stamps(self._settings) != self._stamps

    def turn(self, identity: str) -> Turn | None:
        """None if it has gone since the last look."""
        path = self._paths[identity]
        return (self._parsed[path] if path in self._parsed else self._parse(path)).get(identity)

    def close(self) -> None:
        """Let go of the text that was read."""
        self._parsed = {}

    def _parse(self, path: str) -> dict[str, Turn]:
        chronicle = read_chronicle(self._settings.vault, path)
        self._parsed[path] = {record.turn.id: record.turn for record in chronicle.records} if chronicle else {}
        return self._parsed[path]


def _checksum(turn: Turn) -> int:
    said = f"{turn.when}\0{turn.session}\0{turn.project}\0{turn.user}\0{turn.assistant}"
    return crc32(said.encode(errors="replace"))
