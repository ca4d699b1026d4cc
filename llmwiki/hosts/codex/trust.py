"""Codex runs a hook only if config.toml holds its hash, which `/hooks` writes. We read that, and never write it."""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from llmwiki.hosts.install import hooks

_HASHED = ("type", "command", "timeout", "async", "statusMessage", "additionalContextLimit")


def held_back(path: Path, states: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Each event whose hook of ours will not run, and why. `states` is the table `hooks.state`."""
    for event, groups, group, hook in hooks.entries(path):
        label = re.sub(r"(?<=.)(?=[A-Z])", "_", event).lower()
        place = f"{label}:{groups.index(group)}:{group.get('hooks', [hook]).index(hook)}"
        keys = (f"{folder / path.name}:{place}" for folder in (path.parent, path.parent.resolve()))
        state: Mapping[str, Any] = next((states[key] for key in keys if isinstance(states.get(key), dict)), {})
        if state.get("enabled") is False:
            yield event, "disabled"
        elif "trusted_hash" not in state:
            yield event, "not trusted"
        elif state["trusted_hash"] != _hash(label, group.get("matcher"), hook):
            yield event, "changed since you trusted it"


def _hash(label: str, matcher: str | None, hook: Mapping[str, Any]) -> str:
    handler = {"async": False} | {key: hook[key] for key in _HASHED if key in hook}
    identity = {"event_name": label, "hooks": [handler]} | ({} if matcher is None else {"matcher": matcher})
    spelled = json.dumps(identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return f"sha256:{hashlib.sha256(spelled.encode(errors='replace')).hexdigest()}"
