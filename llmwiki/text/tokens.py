"""Count tokens: exactly with tiktoken, or by an estimate that errs high."""

import os
import re
import threading
from collections.abc import Callable
from functools import cache
from hashlib import sha1
from pathlib import Path
from typing import TYPE_CHECKING

from llmwiki import limits

if TYPE_CHECKING:
    from tiktoken import Encoding

Counter = Callable[[str], int]

# tiktoken names its cached copy after this address.
_VOCABULARY_URL = "https://openaipublic.blob.core.windows.net/encodings/cl100k_base.tiktoken"
VOCABULARY_FILE = sha1(_VOCABULARY_URL.encode(), usedforsecurity=False).hexdigest()
_FOLDER_VARIABLE = "TIKTOKEN_CACHE_DIR"
_loaded: list["Encoding"] = []


def estimate(text: str) -> int:
    """A count at or above cl100k_base's on prose, code, identifiers and every script."""
    pieces = _estimate_pattern().findall(text)
    return len(pieces) + len(text.encode(errors="replace")) - len(text) - len(re.findall("[а-яё]", text))


@cache
def _estimate_pattern() -> re.Pattern[str]:
    # About one token per syllable. Anything else is one per byte, which no tokenizer can exceed.
    return re.compile(
        r" ?[b-df-hj-np-tv-zB-DF-HJ-NP-TV-Z]?[aeiou]{1,2}[b-df-hj-np-tv-z]?| ?[a-zA-Zа-я]|[0-9]{1,3}|(?s:.)"
    )


def has_vocabulary(cache_root: Path, download: bool) -> bool:
    folder = _folder(cache_root)
    if download and not (folder / VOCABULARY_FILE).is_file():
        _load(folder)
    return bool(_loaded) or (folder / VOCABULARY_FILE).is_file()


def exact_counter(cache_root: Path) -> Counter:
    """It loads the vocabulary on first use, and estimates if that has gone."""

    @cache
    def encoding() -> "Encoding | None":
        if not _loaded and has_vocabulary(cache_root, download=False):
            _load(_folder(cache_root))
        return _loaded[0] if _loaded else None

    return lambda text: len(loaded.encode_ordinary(text)) if (loaded := encoding()) else estimate(text)


def _folder(cache_root: Path) -> Path:
    return Path(os.environ.get(_FOLDER_VARIABLE) or cache_root / "tiktoken")


def _load(folder: Path) -> None:
    import tiktoken

    def load() -> None:
        try:
            _loaded.append(tiktoken.get_encoding("cl100k_base"))
        except (OSError, ValueError):  # Offline, or the file fails its hash.
            return

    # tiktoken takes its folder only from the environment, and downloads with no timeout.
    was_unset = not os.environ.get(_FOLDER_VARIABLE)
    os.environ[_FOLDER_VARIABLE] = str(folder)
    loader = threading.Thread(target=load, daemon=True)
    loader.start()
    loader.join(limits.DOWNLOAD_SECONDS)
    if was_unset:
        del os.environ[_FOLDER_VARIABLE]
