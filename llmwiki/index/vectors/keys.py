"""What is embedded for a passage, and the key of its vector. A file's name is no part of either."""

import re
from hashlib import blake2b

_SPEAKER = re.compile(r"\A(?:User|Assistant):\s")


def embedded_text(heading: str, text: str, layer: str) -> str:
    """A chronicle's heading is only a time of day."""
    return _SPEAKER.sub("", text) if layer == "chronicle" or not heading else f"{heading}: {text}"


def vector_key(text: str) -> int:
    return int.from_bytes(blake2b(text.encode(errors="replace"), digest_size=8).digest(), signed=True)
