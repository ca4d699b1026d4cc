"""`llmwiki hook`: the outer edge. Whatever happens inside, it ends by its deadline, with exit code 0."""

import io
import os
import sys
import threading
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NoReturn

from llmwiki import limits, services
from llmwiki.errors import LlmwikiError, escaped

if TYPE_CHECKING:
    from llmwiki.hosts.dispatch import HookEvent

_TOO_SLOW = "The deadline passed. Run `llmwiki index`, then `llmwiki doctor`."
_NO_EVENT = "The deadline passed before standard input closed. The host must send one event and then close it."
# A host shows nothing at the others, such as the end of a conversation.
_SEEN_EVENTS = ("SessionStart", "UserPromptSubmit", "PostToolUse", "PostToolUseFailure", "Stop")
_SHOWN_CAUSE_CHARS = 500


def run(arguments: Sequence[str]) -> NoReturn:
    started, entry, output = time.monotonic(), {"host": None, "event": None}, list[str]()
    events: list[HookEvent] = []
    try:
        warnings = sys.stderr = io.StringIO()  # Some hosts show standard error to the user, or to the model.
        worker = threading.Thread(target=_work, args=(arguments, entry, events, output), daemon=True)
        worker.start()
        worker.join(limits.PROMPT_HOOK_SECONDS)
        worker.join(limits.STOP_HOOK_SECONDS - limits.PROMPT_HOOK_SECONDS if entry["event"] == "Stop" else 0)
        result: dict[str, Any] = dict(entry)
        if worker.is_alive():
            result |= {"outcome": "failed", "cause": _TOO_SLOW if entry["event"] else _NO_EVENT}
        # A project that is off leaves no trace, and a routine tool call does not find out whose it is.
        is_traceless = result.get("is_off") or result["outcome"] in ("off", "routine")
        if result["outcome"] == "failed":
            output = [
                _failure_notice(event, _option(arguments, "--vault"), result) for event in events if not is_traceless
            ]
        sys.stdout.write("".join(output))
        sys.stdout.flush()
        # A warning about a skipped note names it, and `health` lists those.
        if notices := [line for line in warnings.getvalue().splitlines() if not line.startswith("Skipped ")]:
            result.setdefault("cause", notices[0][:500])
        result["ms"] = round(1000 * (time.monotonic() - started))
        if not is_traceless:
            services.diagnostics.log_event(_option(arguments, "--vault"), result)
    finally:
        os._exit(0)  # A worker that is stuck must not hold the process.


def _work(arguments: Sequence[str], entry: dict[str, Any], events: list["HookEvent"], output: list[str]) -> None:
    try:
        from llmwiki.hosts import dispatch

        payload = os.fsencode(arguments[-1]) if arguments[-1].lstrip().startswith("{") else _stdin()
        event = dispatch.read_event(payload, _option(arguments, "--host"))
        entry.update(host=event.host, event=event.name)
        events.append(event)
        reply = dispatch.answer(event, _option(arguments, "--vault"), lambda: entry.update(is_off=True))
        output.append(reply.output)
        entry.update(outcome=reply.outcome, served=reply.served)
    except LlmwikiError as error:
        entry.update(outcome="failed", cause=str(error))
    except BaseException as error:  # noqa: BLE001
        entry.update(outcome="failed", cause=_without_content(error))


def _failure_notice(event: "HookEvent", vault: str | None, result: dict[str, Any]) -> str:
    """Once for each conversation and cause. The hook's log remembers that, as the state may be what is broken."""
    cause = result["cause"]
    mark = services.diagnostics.failure_mark(event.fields.get("session_id"), cause)
    if event.name not in _SEEN_EVENTS or services.diagnostics.was_told(vault, mark):
        return ""
    result["told"] = mark
    advice = "" if "llmwiki doctor" in cause else " `llmwiki doctor` explains it."
    return event.reply("", f"llmwiki: memory is failing. {escaped(cause[:_SHOWN_CAUSE_CHARS])}{advice}")


def _stdin() -> bytes:
    payload = sys.stdin.buffer.read(limits.EVENT_BYTES + 1)
    if len(payload) > limits.EVENT_BYTES:
        raise LlmwikiError(f"The event is over the {limits.EVENT_BYTES // 2**20} MiB limit, and was ignored.")
    return payload


def _option(arguments: Sequence[str], name: str) -> str | None:
    """Neither click nor argparse will do: they are slow to load, and exit with 2, which rejects the prompt."""
    words = [
        part for argument in arguments for part in (argument.split("=", 1) if argument[:2] == "--" else [argument])
    ]
    return words[words.index(name) + 1] if name in words[:-1] else None


def _without_content(error: BaseException) -> str:
    """An unforeseen error's message could quote a note, so only its kind and place are told."""
    import traceback

    frame = traceback.extract_tb(error.__traceback__)[-1]
    reason = f" ({error.strerror})" if isinstance(error, OSError) else ""
    return f"{type(error).__name__}{reason} at {os.path.basename(frame.filename)}:{frame.lineno}. Please report this."
