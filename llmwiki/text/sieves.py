"""Rule out a large pattern quickly. `re` tries each alternative at each place, but Rust's engine reads a text once."""

from collections.abc import Callable
from re import _parser  # type: ignore[attr-defined]
from typing import Any

# Beyond ASCII, the two engines disagree on what a letter or a space is, so there everything passes.
_SIGNS = {
    "CATEGORY_WORD": "[[:word:][:^ascii:]]",
    "CATEGORY_NOT_WORD": "[[:^word:]]",
    "CATEGORY_DIGIT": "[[:digit:][:^ascii:]]",
    "CATEGORY_SPACE": "[[:^graph:]]",
    "AT_BEGINNING": "^",
    "AT_BEGINNING_STRING": r"\A",
    "AT_END": "$",
}


def sieve(source: str) -> Callable[[str], bool]:
    """Make a test that passes every text in which a multi-line pattern is found, and few others."""
    from pydantic_core import SchemaValidator, core_schema  # It has that engine. Few hooks read enough to need it.

    validator = SchemaValidator(core_schema.str_schema(pattern=f"(?m){_loosened(_parser.parse(source))}"))
    return lambda text: validator.isinstance_python(text.encode(errors="replace"))


def _loosened(parts: Any) -> str:
    return "".join(_part(str(kind), value) for kind, value in parts)


def _part(kind: str, value: Any) -> str:
    """Write a part of a parsed pattern for Rust. What that lacks, such as a look-ahead, is no longer required."""
    match kind, value:
        case "LITERAL", code:
            return f"\\U{code:08x}"
        case "RANGE", (low, high):
            return f"[\\U{low:08x}-\\U{high:08x}]"
        case "IN", [(first, _), *_] if str(first) != "NEGATE":
            return f"[{_loosened(value)}]"
        case "BRANCH", (_, branches):
            return f"(?:{'|'.join(map(_loosened, branches))})"
        case "SUBPATTERN", (_, 0, 0, inner):  # A group that sets no flags.
            return _loosened(inner)
        case "MAX_REPEAT" | "MIN_REPEAT", (least, most, inner):
            return f"(?:{_loosened(inner)}){{{min(least, 1)},{1 if most == 1 else ''}}}"
        case "CATEGORY", category:
            return _SIGNS.get(str(category), r"[\s\S]")
        case "AT" | "ASSERT" | "ASSERT_NOT", _:
            return _SIGNS.get(str(value), "")
    return "(?s:.*)"
