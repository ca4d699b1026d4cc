"""Take base64 and the like out of a text: it costs a token for every two characters, and tells a model nothing."""

import re
import string

_LINE, _RUN = 60, 200  # The narrowest that such data is wrapped, and the least that counts.
_ALPHABET = string.ascii_letters + string.digits + "+/_%-"
_MASK = bytes(ord("x" if chr(code) in _ALPHABET else " ") for code in range(256))
_ONE = f"[{_ALPHABET}]"
_RUNS = re.compile(
    rf"""(?<!{_ONE}){_ONE}{{{_LINE},}}+
    (?: (?: \n[\s>]{{0,20}}+{_ONE}{{{_LINE},}}+ )++ (?: \n[\s>]{{0,20}}+{_ONE}++(?===?$|\n\s*```|\n-----) )? )? =*+""",
    re.VERBOSE | re.MULTILINE,
)
_DIGESTS = re.compile(r"(?:[0-9a-f]{64}(?:[\s>]+|$))+")


def without_encoded(text: str) -> str:
    """Each run becomes an ellipsis."""
    if b"x" * _LINE not in text.encode(errors="replace").translate(_MASK):  # Many times as fast as the pattern.
        return text
    return _RUNS.sub(lambda run: "…" if _is_encoded(run[0]) else run[0], text)


def _is_encoded(run: str) -> bool:
    """Long paths and addresses have more separators, and a list of hashes is there to be looked up."""
    return len(run) >= _RUN and sum(map(run.count, "/_-")) < len(run) / 10 and not _DIGESTS.fullmatch(run)
