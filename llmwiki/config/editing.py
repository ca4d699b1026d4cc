"""Change one setting in a file, keeping its comments and order."""

import io
import os
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError

from llmwiki.config.keys import KEYS
from llmwiki.config.settings import checked
from llmwiki.errors import InputError, SettingsError


def set_in_file(path: Path, key: str, typed: Any) -> None:
    if key not in KEYS:
        raise InputError(f"There is no setting {key}. `llmwiki config` lists them.")
    value = checked(key, typed, "the command")
    if key in ("vault.path", "cache.dir") and value:
        value = os.path.abspath(os.path.expanduser(value))
    yaml = YAML()
    yaml.preserve_quotes = True
    try:
        tree = yaml.load(path) if path.exists() else None
    except YAMLError:
        raise SettingsError(f"{path} is not valid YAML. Correct or remove it first.") from None
    output = io.StringIO()
    if tree is None:
        tree = {}
        # A file of comments alone loads as nothing, so they are carried over as text.
        output.write(path.read_text("utf-8-sig").rstrip() + "\n" if path.exists() else "")
    if not isinstance(tree, dict):
        raise SettingsError(f"{path} must hold `key: value` lines. Correct or remove it first.")
    *sections, name = [key] if key in tree else key.split(".")
    branch = tree
    for section in sections:
        if not isinstance(branch.get(section), dict):
            branch[section] = {}
        branch = branch[section]
    branch[name] = list(value) if isinstance(value, tuple) else value
    yaml.dump(tree, output)

    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    draft.touch(0o600)  # It may hold an API key.
    draft.write_text(output.getvalue(), "utf-8")
    draft.replace(path)
