"""OpenCode: one file in its folder of plugins. The plugin adds the MCP server, so no settings are edited."""

import json
import re
import shutil
from pathlib import Path

from llmwiki.errors import SettingsError
from llmwiki.hosts.install.documents import content_of
from llmwiki.hosts.install.plan import Launch, OwnFileEdit, folder_from
from llmwiki.model import Edit

_SOURCE = Path(__file__).with_name("plugin.js")
_MARK = b"// llmwiki for OpenCode."
_LAUNCH = re.compile(rb"(?m)(?<=^const LAUNCH = ).*")


def install(launch: Launch) -> list[Edit]:
    before, described = content_of(_plugin()), json.dumps(launch._asdict()).encode()
    if before and _MARK not in before:
        raise SettingsError(f"{_plugin()} is left as it is, because it is another plugin. Rename it, and try again.")
    after = _LAUNCH.sub(lambda _: described, _SOURCE.read_bytes())
    return [] if before == after else [OwnFileEdit(str(_plugin()), before, after)]


def uninstall() -> list[Edit]:
    return [OwnFileEdit(str(_plugin()), ours, None)] if (ours := _ours()) else []


def installed() -> Launch | None:
    if not (ours := _ours()):
        return None
    try:
        fields = json.loads(_LAUNCH.findall(ours)[0])
        return Launch(tuple(fields["command"]), fields["vault"])
    except (ValueError, LookupError, TypeError):
        raise SettingsError(f"{_plugin()} is damaged. Run `llmwiki install opencode`.") from None


def is_present() -> bool:
    return _plugin().parents[1].is_dir() or bool(shutil.which("opencode"))


def transcripts() -> list[Path]:
    return sorted((folder_from("XDG_DATA_HOME") or Path.home() / ".local/share").glob("opencode/opencode*.db"))


def _ours() -> bytes | None:
    return content if (content := content_of(_plugin())) and _MARK in content else None


def _plugin() -> Path:
    return (folder_from("XDG_CONFIG_HOME") or Path.home() / ".config") / "opencode" / "plugins" / "llmwiki.js"
