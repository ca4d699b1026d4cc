"""Answer one event of the hook contract that Claude Code, Codex and dsh share."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from llmwiki.errors import InputError
from llmwiki.hosts import rendezvous
from llmwiki.sources.wrappers import typed_text
from llmwiki.text.json_input import parse_json
from llmwiki.vault.projects import project_id
from llmwiki.wiki import Wiki

if TYPE_CHECKING:
    from llmwiki.model import Exchange


class HostLimits(NamedTuple):
    """How much a host takes before it spills the text to a file."""

    bytes: int | None = None
    tokens: int | None = None
    briefing_bytes: int | None = None


_ROOM = {"claude-code": HostLimits(9_900, None, 9_900), "codex": HostLimits(9_000, 2_400, 6_000), "dsh": HostLimits()}
_TRANSCRIPT_LAG_SECONDS = 1.5


class Event(NamedTuple):
    name: str
    host: str
    fields: dict[str, Any]

    def text(self, key: str) -> str | None:
        value = self.fields.get(key)
        if value is not None and not isinstance(value, str | int):
            raise InputError(f"The event's {key} must be text, not {type(value).__name__}.")
        return None if value in (None, "") else str(value)


class HookReply(NamedTuple):
    outcome: str  # injected, silent, captured, dropped or ignored
    context: str = ""
    served: bool = False  # A running `llmwiki serve` did the work.


def read_event(payload: bytes, host: str | None) -> Event:
    try:
        fields = parse_json(payload)
    except ValueError as cause:
        raise InputError(f"The event on standard input is not JSON ({cause}). Run `llmwiki install HOST`.") from None
    if isinstance(fields, dict) and fields.get("type") == "agent-turn-complete":  # Codex's older `notify`.
        names = {"session_id": "thread-id", "turn_id": "turn-id", "last_assistant_message": "last-assistant-message"}
        prompt = next(reversed(_listed(fields, "input-messages")), "")
        fields |= {ours: fields.get(theirs) for ours, theirs in names.items()} | {
            "hook_event_name": "Stop",
            "prompt": prompt,
        }
    if not isinstance(fields, dict) or not isinstance(name := fields.get("hook_event_name"), str):
        raise InputError("The event on standard input has no hook_event_name. Run `llmwiki install HOST`.")
    known = next((known for known in _HANDLERS if known.lower() == name.strip().lower()), "other")
    return Event(known, host or ("codex" if "turn_id" in fields else "claude-code"), fields)


def answer(event: Event, open_wiki: Callable[[], Wiki]) -> HookReply:
    # A subagent's prompts are the main agent's words, not the user's.
    if event.name not in _HANDLERS or event.fields.get("agent_id"):
        return HookReply("ignored")
    with open_wiki() as wiki:
        return _HANDLERS[event.name](event, wiki, _ROOM.get(event.host, _ROOM["claude-code"]))


def _session_start(event: Event, wiki: Wiki, room: HostLimits) -> HookReply:
    resumed = event.text("source") in ("resume", "fork")
    text = wiki.start_conversation(event.text("session_id"), resumed=resumed, max_bytes=room.briefing_bytes)
    return HookReply("injected" if text else "silent", text)


def _prompt(event: Event, wiki: Wiki, room: HostLimits) -> HookReply:
    if "prompt" not in event.fields:
        raise InputError("The UserPromptSubmit event has no prompt.")
    arguments: dict[str, Any] = {
        "prompt": typed_text(event.text("prompt") or ""),
        "session": event.text("session_id"),
        "turn": event.text("turn_id"),
        "project": project_id(_folder(event)),
        "max_tokens": room.tokens,
        "max_bytes": room.bytes,
    }
    served = rendezvous.before_turn(wiki._parts().settings, arguments)
    text = wiki.before_turn(**arguments).text if served is None else served
    return HookReply("injected" if text else "silent", text, served is not None)


def _stop(event: Event, wiki: Wiki, room: HostLimits) -> HookReply:
    from llmwiki.agent import after
    from llmwiki.model import Exchange

    said = event.text("last_assistant_message")
    logged = _logged_turn(event, wait=said is None)
    prompt, tools = typed_text(event.text("prompt") or ""), _listed(event.fields, "tools")
    exchange = Exchange(prompt, said or "", event.text("session_id"), None, _folder(event), event.host, tools)
    return HookReply("captured" if after.answer(wiki._parts(), exchange, event.text("turn_id"), logged) else "dropped")


def _compact(event: Event, wiki: Wiki, room: HostLimits) -> HookReply:
    from llmwiki.agent.before import forget_injections

    forget_injections(wiki._parts(), event.text("session_id"))
    return HookReply("silent")


def _listed(fields: dict[str, Any], key: str) -> list[Any]:
    if not isinstance(value := fields.get(key) or [], list):
        raise InputError(f"The event's {key} must be a list, not {type(value).__name__}.")
    return value


def _folder(event: Event) -> Path | None:
    return Path(folder) if (folder := event.text("cwd")) else None


def _logged_turn(event: Event, wait: bool) -> "Exchange | None":
    """The transcript's last turn. It lags, so if the event has no answer, give the answer a moment to arrive."""
    if not (path := event.text("transcript_path")):
        return None
    from llmwiki.sources import last_exchange

    until = time.monotonic() + _TRANSCRIPT_LAG_SECONDS * wait
    while not ((logged := last_exchange(Path(path).expanduser())) and logged.assistant) and time.monotonic() < until:
        time.sleep(0.1)
    return logged


_HANDLERS = {"SessionStart": _session_start, "UserPromptSubmit": _prompt, "Stop": _stop, "PreCompact": _compact}
