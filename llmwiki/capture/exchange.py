"""A turn as it arrives from a caller, and as it may be stored: checked, scrubbed and bounded."""

import json
import os
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any

from llmwiki import limits
from llmwiki.errors import InputError
from llmwiki.model import Exchange, ToolCall, Turn, local_time
from llmwiki.text.inert import readable
from llmwiki.text.scrub import Scrubber
from llmwiki.text.sentences import shortened, size
from llmwiki.vault.chronicle import content_key, quoted, turn_id
from llmwiki.vault.projects import project_id

_LABEL_CHARS = 200


def cleaned(exchange: Exchange, scrub: Scrubber) -> tuple[Turn, list[ToolCall]]:
    _check(exchange)
    user, assistant = (_message(scrub(text)) for text in (exchange.user, exchange.assistant))
    labels = exchange.session, project_id(exchange.project), exchange.host
    session, project, host = (scrub(label or "")[:_LABEL_CHARS] or None for label in labels)
    when = local_time(exchange.when).replace(microsecond=0)
    turn = Turn(turn_id(when, content_key(session, user, assistant)), when, session, user, assistant, project, host)
    calls = [_call(call, scrub) for call in list(exchange.tools)[: limits.TOOL_CALLS + 1]]
    if len(calls) > limits.TOOL_CALLS:
        calls[-1] = ToolCall("more", "", f"[cut by llmwiki: only the first {limits.TOOL_CALLS} calls are kept]")
    return turn, calls


def _check(exchange: Exchange) -> None:
    expected: dict[str, tuple[Any, str]] = {
        **dict.fromkeys(["user", "assistant"], (str, "text")),
        **dict.fromkeys(["session", "host"], (str | None, "text")),
        "project": (str | os.PathLike | None, "a folder or a name"),
        "when": (datetime | None, "a datetime"),
        "tools": (Iterable, "a list"),
    }
    for name, (kind, wording) in expected.items():
        if not isinstance(value := getattr(exchange, name), kind):
            raise InputError(f"{name} must be {wording}, not {type(value).__name__}.")
    if exchange.when and not 1970 <= exchange.when.year <= 2099:
        raise InputError(f"when must be between 1970 and 2099, not {exchange.when:%Y-%m-%d}.")


def _call(call: Mapping[str, Any], scrub: Scrubber) -> ToolCall:
    if not isinstance(call, Mapping) or not isinstance(call.get("name"), str):
        raise InputError('Each tool call needs a name, as in {"name": "Bash", "arguments": "ls", "result": "..."}.')
    texts = (_as_text(call.get(key), scrub) for key in ("arguments", "result"))
    arguments, result = (_cut(scrub(text), limits.TOOL_BYTES) for text in texts)
    return ToolCall(shortened(readable(scrub(call["name"])), 80) or "tool", arguments.strip("\n"), result.strip("\n"))


def _as_text(value: Any, scrub: Scrubber) -> str:
    """Arguments become `name: value` lines, which read better than JSON, and hide no secret behind an escape."""

    def plain(item: Any) -> str:
        try:
            return (
                item if isinstance(item, str) else json.dumps(_scrubbed(item, scrub), ensure_ascii=False, default=str)
            )
        except (TypeError, ValueError, RecursionError) as error:
            raise InputError(f"A tool's arguments and result must be text or JSON data ({error}).") from None

    if isinstance(value, Mapping):
        return "\n".join(f"{name}: {plain(item)}" for name, item in value.items())
    return "" if value is None else plain(value)


def _scrubbed(data: Any, scrub: Scrubber) -> Any:
    """Nested strings are scrubbed before JSON escapes the line breaks and quotes that give a secret away."""
    if isinstance(data, Mapping):
        return {name: _scrubbed(item, scrub) for name, item in data.items()}
    if isinstance(data, list | tuple):
        return [_scrubbed(item, scrub) for item in data]
    return scrub(data) if isinstance(data, str) else data


def _message(text: str) -> str:
    most = limits.MESSAGE_BYTES
    # Text that is all control characters grows several times over when stored, and a turn must fit in a note.
    while size(text) > limits.NOTE_BYTES // 20 and size(quoted(_cut(text, most))) > limits.NOTE_BYTES * 0.45:
        most //= 2
    return _cut(text, most)


def _cut(text: str, most: int) -> str:
    if size(text) <= most:
        return text
    kept = text[: len(text.encode(errors="replace")[:most].decode(errors="ignore"))]
    return f"{kept}\n[cut by llmwiki: {len(text) - len(kept):,} more characters]"
