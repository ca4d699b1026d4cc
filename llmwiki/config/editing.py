"""Change one setting in a file, keeping its comments and order."""

import io
import os
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from llmwiki.config.keys import KEYS
from llmwiki.config.settings import parsed
from llmwiki.errors import InputError, SettingsError
from llmwiki.files import decode, write_atomically


def set_in_file(path: Path, key: str, typed: Any) -> None:
    if key not in KEYS:
        raise InputError(f"There is no setting {key}. `llmwiki config` lists them.")
    try:
        value = KEYS[key].parse(typed)
    except ValueError as expected:
        raise InputError(f"{key} must be {expected}, not {typed!r}.") from None
    if key in ("vault.path", "cache.dir") and value:
        value = os.path.abspath(os.path.expanduser(value))
    if key == "projects.modes":
        value = dict(value)
    content = path.read_bytes() if path.exists() else b""
    parsed(content, path)  # Refuses what is not a bounded mapping, and says why.
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, 4096
    try:
        source = decode(content).replace("\r\n", "\n")
        tree = yaml.load(source)
    except (YAMLError, ValueError):
        raise SettingsError(f"{path} is not valid YAML in UTF-8. Save it as UTF-8, or correct it first.") from None
    output = io.StringIO()
    if tree is None:
        tree = {}
        # A file of comments alone loads as nothing, so they are carried over as text.
        output.write(source.rstrip() + "\n" if source.strip() else "")
    *sections, name = [key] if _spelling(key, tree) in tree else key.split(".")
    branch = tree
    for section in sections:
        section = _spelling(section, branch)
        if not isinstance(branch.get(section), dict):
            branch[section] = {}
        branch = branch[section]
    branch[_spelling(name, branch)] = list(value) if isinstance(value, tuple) else value
    yaml.dump(tree, output)
    text = output.getvalue().replace("\n", "\r\n" if b"\r\n" in content else "\n")
    write_atomically(path, text.encode(), keep_mode=bool(content) and not KEYS[key].private)  # It may hold an API key.


def _spelling(name: str, branch: dict[Any, Any]) -> Any:
    """The name as the file writes it, since case is ignored when it is read."""
    return next((written for written in branch if str(written).strip().lower() == name), name)
