"""Take base64 and the like out of a text: it costs a token for every two characters, and tells a model nothing."""

import re
import string

_LINE, _RUN = 60, 200  # The narrowest that such data is wrapped, and the least that counts.
_ALPHABET = string.ascii_letters + string.digits + "+/_%-"
_MASK = bytes(ord("x" if chr(code) in _ALPHABET else " ") for code in range(256))
_ONE = f"[{_ALPHABET}]"
_RUNS = re.compile(
    rf"""{_ONE}{{{_LINE},}}+
    (?: (?>(?: \n[\s>]{{0,20}}+{_ONE}{{{_LINE},}}+ )+)
        (?: \n[\s>]{{0,20}}+{_ONE}++(?===?$|\n\s*```|\n-----) )? )? =*+""",
    re.VERBOSE | re.MULTILINE,
)
_DIGESTS = re.compile(r"(?:[0-9a-f]{64}(?:[\s>]+|$))+")


def without_encoded(text: str) -> str:
    """Replace each run of encoded data with an ellipsis."""
    # Finding where one may start in a mask of the text is many times as fast as a search for the pattern.
    mask, parts, end = text.encode("ascii", "replace").translate(_MASK), [], 0
    while (start := mask.find(b"x" * _LINE, end)) >= 0 and (run := _RUNS.match(text, start)):
        parts += [text[end:start], "…" if _is_encoded(run[0]) else run[0]]
        end = run.end()
    return "".join([*parts, text[end:]])


def _is_encoded(run: str) -> bool:
    """Tell data from long paths, which have more separators, and from a list of hashes, which gets looked up."""
    return len(run) >= _RUN and sum(map(run.count, "/_-")) < len(run) / 10 and not _DIGESTS.fullmatch(run)
