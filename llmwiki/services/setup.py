"""Make a vault, and see and change the settings. None of this needs a vault that can be opened."""

from pathlib import Path
from typing import Any

from llmwiki.config.keys import KEYS, variable
from llmwiki.config.settings import VAULT_FILE, Settings, user_file
from llmwiki.errors import InputError, SettingsError
from llmwiki.vault.layout import lay_template

__all__ = ["VAULT_FILE", "Settings", "change_setting", "init", "settings_of", "switch", "user_file"]


def settings_of(path: str | None, must_exist: bool = False) -> Settings:
    settings = Settings({"vault.path": path})
    if must_exist:
        settings.require_vault()
    return settings


def init(path: str | None) -> tuple[Path, list[str]]:
    """Returns the vault's place, and what was added to it."""
    root = settings_of(path).vault
    return root, lay_template(root)


def change_setting(path: str | None, key: str, value: Any, in_vault: bool) -> Path:
    """Returns the file that was changed."""
    from llmwiki.config.editing import set_in_file

    if in_vault and KEYS[key].private:
        raise InputError(f"A vault cannot set {key}. Leave out --in-vault.")
    file = settings_of(path, must_exist=bool(path)).vault / VAULT_FILE if in_vault else user_file()
    if in_vault and file.is_symlink():
        raise InputError(f"{file} is a symlink, which may lead out of the vault. Edit its target yourself.")
    try:
        set_in_file(file, key, value)
    except OSError as error:
        raise SettingsError(f"Cannot write to {file}: {error.strerror}. Make it writable.") from None
    return file


def switch(settings: Settings, on: bool) -> None:
    """Change `enabled` in the file that decides it, so that hooks and other commands follow."""
    if (source := settings.sources["enabled"]) == variable("enabled"):
        raise SettingsError(f"{source} is set, and overrules the switch. Unset it, and start the server again.")
    in_vault = source == str(settings.vault / VAULT_FILE)
    change_setting(str(settings.vault), "enabled", on, in_vault)
