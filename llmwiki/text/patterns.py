"""Regular expressions that users write, run with a limit on time."""

import math
import re
import time
from collections.abc import Callable
from typing import Any, TypeVar

import regex

from llmwiki import limits
from llmwiki.errors import InputError

T = TypeVar("T")

# It can use up the memory well within the time. Neither Obsidian's expressions nor Python's have it.
_RECURSION = r"(?<!\\)(?:\\\\)*+\(\?(?:R|[+-]?\d|&|P[>&])"
_NARROWING = ", or narrow a search with path:FOLDER"


class UserPattern:
    """All calls on one instance share one allowance of time."""

    def __init__(self, source: str, ignore_case: bool = True) -> None:
        self._name = f"/{source[:60]}/"
        self._seconds_left: float = limits.REGEX_SECONDS
        if len(source) > limits.REGEX_CHARS or _repeats(source) > limits.REGEX_REPEATS:
            raise InputError(f"The regular expression {self._name} is too large. Use a simpler one.")
        if re.search(_RECURSION, source):
            raise InputError(f"The regular expression {self._name} calls itself or a group. Use a simpler one.")
        try:
            self._pattern = regex.compile(source, regex.MULTILINE | (regex.IGNORECASE if ignore_case else 0))
        except (regex.error, ValueError, KeyError, RecursionError) as error:
            raise InputError(f"The regular expression {self._name} is not valid: {error}.") from None

    def matches(self, text: str) -> bool:
        return self._timed(self._pattern.search, text, advice=_NARROWING) is not None

    def replace(self, text: str, replacement: str) -> str:
        return self._timed(self._pattern.sub, lambda match: replacement if match[0] else "", text)

    def _timed(self, method: Callable[..., T], *arguments: Any, advice: str = "") -> T:
        started = time.monotonic()
        try:
            return method(*arguments, timeout=max(self._seconds_left, 0.001))
        except TimeoutError:
            raise InputError(
                f"The regular expression {self._name} took over {limits.REGEX_SECONDS} s. Use a simpler one{advice}."
            ) from None
        finally:
            self._seconds_left -= time.monotonic() - started


def _repeats(source: str) -> int:
    """The compiler unrolls counted repeats, and no timeout covers that."""
    nested = [int(count) or 1 for count in re.findall(r"(?<=[)}])\{(\d+)", source)]
    return math.prod(nested) * max(map(int, re.findall(r"\{(\d+)", source)), default=1)
