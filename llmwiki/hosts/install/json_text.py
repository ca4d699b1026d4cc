"""Give a JSON text a new value, and keep the spelling and layout of every part that has not changed."""

import json
import re
from typing import Any, NamedTuple

_DECODER = json.JSONDecoder()
_OPENING = re.compile(r'(\s*)(?:("(?:[^"\\]|\\.)*")\s*:\s*)?')
_SPACE = re.compile(r"\s*")


class _Member(NamedTuple):
    space: str
    label: str  # The key and its colon. Empty in a list.
    key: str | None
    source: str
    value: Any


def rewritten(text: str, value: Any) -> str:
    source = text.strip()
    if not source:
        return _spelled(value, "\n", "  ") + "\n"
    indent = re.search(r"\n([ \t]+)", source)
    before, _, after = text.partition(source)
    return before + _patched(source, value, "\n", indent[1] if indent else "  ") + after


def _patched(source: str, new: Any, space: str, indent: str) -> str:
    old = json.loads(source)
    if old == new:
        return source
    if not (old and new and type(old) is type(new) and isinstance(old, dict | list)):
        return _spelled(new, space, indent)
    members = _members(source)
    if isinstance(new, dict):
        last = {member.key: member for member in members}  # Of a repeated key, only the last counts.
        kept = [(one, new[one.key] if last[one.key] is one else one.value) for one in members if one.key in new]
        added = [(f"{json.dumps(key)}: ", value) for key, value in new.items() if key not in old]
    else:
        kept, added = _paired(members, new)
    parts = [one.space + one.label + _patched(one.source, value, one.space, indent) for one, value in kept]
    parts += [members[-1].space + label + _spelled(value, members[-1].space, indent) for label, value in added]
    return source[0] + ",".join(parts) + source[len(source[:-1].rstrip()) :]


def _paired(members: list[_Member], new: list[Any]) -> tuple[list[tuple[_Member, Any]], list[tuple[str, Any]]]:
    """Each value with the member that it was, passing over removed ones, and then the values that are new."""
    kept: list[tuple[_Member, Any]] = []
    for position, member in enumerate(members):
        if len(kept) < len(new):
            value = new[len(kept)]
            if value == member.value or all(value != later.value for later in members[position:]):
                kept.append((member, value))
    return kept, [("", value) for value in new[len(kept) :]]


def _members(source: str) -> list[_Member]:
    members, at = [], 1
    while at < len(source) and (opening := _OPENING.match(source, at)):
        value, end = _DECODER.raw_decode(source, opening.end())
        key = json.loads(opening[2]) if opening[2] else None
        members.append(_Member(opening[1], opening[0].lstrip(), key, source[opening.end() : end], value))
        at = (space.end() if (space := _SPACE.match(source, end)) else end) + 1
    return members


def _spelled(value: Any, space: str, indent: str) -> str:
    """`space` is what comes before the value's member: a line break and a margin, unless it is all on one line."""
    if "\n" not in space:
        return json.dumps(value, ensure_ascii=False)
    return json.dumps(value, ensure_ascii=False, indent=indent).replace("\n", space[space.rindex("\n") :])
