"""How a hook finds a running `llmwiki serve`, and has it do a prompt's recall."""

import json
import os
import time
from contextlib import closing, suppress
from pathlib import Path

from llmwiki import __version__, limits
from llmwiki.config.settings import Settings
from llmwiki.events import HostLimits, Prompt
from llmwiki.files import load_json, save_json

ROUTE = "/hook"
# A server that was killed leaves its notice behind, and by then the port may be another program's.
_FRESH_SECONDS = 2


def announce(settings: Settings, host: str, port: int, token: str) -> None:
    """Call this more often than the notice goes stale."""
    notice = {"host": host, "port": port, "token": token}
    with suppress(OSError):  # Then hooks do their own work.
        if load_json(_notice(settings)) == notice:
            os.utime(_notice(settings))
        else:
            save_json(_notice(settings), notice)


def withdraw(settings: Settings) -> None:
    with suppress(OSError):
        _notice(settings).unlink()


def fingerprint(settings: Settings) -> str:
    """A server answers only a hook that shares this, because the result would otherwise differ."""
    return f"{__version__} {time.strftime('%z')} {settings.fingerprint()}"


def prompt(settings: Settings, event: Prompt, host: HostLimits) -> str | None:
    """The server's text to inject. None if there is no server, or it will not or cannot answer in time."""
    try:
        is_fresh = abs(time.time() - _notice(settings).stat().st_mtime) < _FRESH_SECONDS
    except OSError:
        return None
    if not is_fresh or not (notice := load_json(_notice(settings))):
        return None
    from http.client import HTTPConnection, HTTPException

    request = {"event": event, "host": host, "fingerprint": fingerprint(settings)}
    body = json.dumps(request, default=os.path.abspath)
    try:
        with closing(HTTPConnection(notice["host"], notice["port"], limits.SERVED_HOOK_SECONDS)) as connection:
            connection.request("POST", ROUTE, body.encode(), {"Authorization": f"Bearer {notice['token']}"})
            text: str | None = json.load(connection.getresponse()).get("text")
    except (OSError, HTTPException, ValueError):
        return None
    return text


def _notice(settings: Settings) -> Path:
    return settings.vault_cache / "server.json"
