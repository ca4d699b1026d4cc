"""Which notes an agent chose to read. Being injected earns nothing, or what is recalled would feed on itself."""

from datetime import date
from pathlib import Path

from llmwiki.index import scratch

_HALF_LIFE_DAYS = 14
_MOST_NOTES = 200


class Reads:
    def __init__(self, vault_cache: Path) -> None:
        self._path = vault_cache / "reads.json"

    def add(self, path: str, today: date) -> None:
        counts = self._counts(today)
        counts[path] = counts.get(path, 0) + 1
        kept = sorted(counts, key=lambda note: (-counts[note], note))[:_MOST_NOTES]
        scratch.save(self._path, {"day": today.toordinal(), "counts": {note: counts[note] for note in kept}})

    def interest(self, today: date) -> tuple[tuple[str, float], ...]:
        """Notes with a number from 0 to 1, which grows with each read and fades with each day."""
        return tuple((path, count / (1 + count)) for path, count in self._counts(today).items())

    def _counts(self, today: date) -> dict[str, float]:
        stored = scratch.load(self._path)
        age = max(today.toordinal() - stored.get("day", 0), 0)
        return {path: count * 0.5 ** (age / _HALF_LIFE_DAYS) for path, count in stored.get("counts", {}).items()}
