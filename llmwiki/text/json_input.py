"""JSON from outside, read within the limits, with a cause that a person can act on."""

import json
import re
from typing import Any

from llmwiki import limits

_STRING = r'"(?:[^"\\]++|\\.)*+"?'


def parse_json(content: str | bytes) -> Any:
    """Raises ValueError with a one-line cause, which quotes none of the content."""
    try:
        text = content if isinstance(content, str) else content.decode(json.detect_encoding(content))
    except UnicodeDecodeError:
        raise ValueError("it is not UTF-8") from None
    # A value takes far more memory parsed than written. Taking out the strings is slow, so it is done last.
    if _values(text) > limits.JSON_VALUES and _values(re.sub(_STRING, "", text)) > limits.JSON_VALUES:
        raise ValueError(f"it has over {limits.JSON_VALUES:,} values")
    try:
        return json.loads(text, strict=False)
    except json.JSONDecodeError as error:
        raise ValueError(f"{error.msg.removesuffix(' at')} on line {error.lineno}") from None
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def _values(text: str) -> int:
    return sum(map(text.count, ",[{"))
