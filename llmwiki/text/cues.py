"""Patterns that hint at what a text does. `cues.NAME` joins the alternatives that all languages give under that name.

Each is matched against `prose.lowered` text. They compile on first use, because a hook needs few of them.
"""

import re
from collections.abc import Callable
from functools import cached_property

from llmwiki.text import languages
from llmwiki.text.sieves import sieve

_BULK_CHARS = 50_000  # A sieve takes about as long to make as so much takes to search.


class Cue:
    """One or more alternatives on each line. A space matches a space. In an f-string, a cue is one group."""

    def __init__(self, listing: str) -> None:
        self._source = "|".join(filter(None, map(str.strip, listing.split("\n"))))
        self._searched = 0

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        return re.compile(self._source, re.MULTILINE)

    @cached_property
    def _may_match(self) -> Callable[[str], bool]:
        return sieve(self._source)

    def __call__(self, text: str) -> re.Match[str] | None:
        self._searched += len(text)
        return self.pattern.search(text) if self._searched < _BULK_CHARS or self._may_match(text) else None

    def __str__(self) -> str:
        return f"(?:{self._source})"


def __getattr__(name: str) -> Cue:
    if not name.isupper() or not (listings := languages.given(name)):
        raise AttributeError(f"No language has a cue named {name}.")
    cue = globals()[name] = Cue("\n".join(listings))  # From now on, Python finds it without asking here.
    return cue
