"""Settings, weakest first: defaults, the user's file, the vault's file, the environment, arguments."""

import os
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Any

import platformdirs

from llmwiki import limits
from llmwiki.config.keys import KEYS, checked, variable
from llmwiki.errors import SettingsError, VaultError
from llmwiki.files import load_json, save_json

UNFINISHED_IMPORT = ".llmwiki-import"
VAULT_FILE = "llmwiki.yaml"
_LABEL = "vault.json"
_NOT_FOR_RECALL = ("vault.path", "cache.", "state.", "llm.", "curate.")


def user_file() -> Path:
    return platformdirs.user_config_path("llmwiki", appauthor=False) / "config.yaml"


def state_folder(chosen: str) -> Path:
    return Path(os.path.expanduser(chosen)).absolute() if chosen else platformdirs.user_state_path("llmwiki", False)


class Settings:
    """The values in force, by dotted key, and where each came from."""

    def __init__(self, arguments: Mapping[str, Any], vault_file: bool = True, lenient: bool = False) -> None:
        """Read the settings. If `lenient` and the vault is known, a broken file is kept as `fault` for later."""
        self.fault: SettingsError | None = None
        self._values = {name: key.default for name, key in KEYS.items()}
        self.sources = dict.fromkeys(KEYS, "default")
        self.unused: list[str] = []
        self._stamps: dict[Path, bytes | None] = {}
        if unknown := sorted(arguments.keys() - KEYS.keys()):
            raise SettingsError(f"There is no setting {unknown[0]}. `llmwiki config` lists them.")

        is_named = arguments.get("vault.path") or os.environ.get(variable("vault.path"))
        self._read(user_file(), self._set, lenient and bool(is_named))
        for key in KEYS:
            if value := os.environ.get(variable(key), "").strip():
                self._set(key, value, variable(key))
            if arguments.get(key) is not None:
                self._set(key, arguments[key], "arguments")
        self.vault = Path(os.path.realpath(os.path.expanduser(self["vault.path"])))
        self._vault_existed = self.vault.is_dir()
        if not vault_file:
            return
        own_file = self.vault / VAULT_FILE
        if self["vault.follow_symlinks"] or Path(os.path.realpath(own_file)).is_relative_to(self.vault):
            self._read(own_file, self._set_from_vault, lenient)
        else:
            self.unused.append(f"{own_file}: ignored, because it is a symlink that leads out of the vault")

    def __getitem__(self, key: str) -> Any:
        return self._values[key]

    def choose(self, key: str, argument: str, value: Any) -> Any:
        """Check an argument by its setting's rule, or return the setting if none was given."""
        return self[key] if value is None else checked(key, value, argument)

    def fingerprint(self) -> str:
        """Hash what shapes a recall. Two processes agree on it for as long as no settings file changes."""
        shaping = {key: value for key, value in self._values.items() if not key.startswith(_NOT_FOR_RECALL)}
        return sha256(ascii((shaping, self.vault_cache, self.vault_state, self._stamps)).encode()).hexdigest()

    def outdated(self) -> bool:
        edited = bool(self.fault) or any(_content(path) != content for path, content in self._stamps.items())
        return edited or self.vault.is_dir() != self._vault_existed

    def require_vault(self) -> None:
        """Raise unless the vault is usable. Only the default may be missing: another is likely mistyped."""
        if self.fault:
            raise self.fault
        if os.path.lexists(self.vault / UNFINISHED_IMPORT):
            raise VaultError(f"A backup is only partly imported into {self.vault}. Run `llmwiki backup import` again.")
        if self.vault.exists() and not self._vault_existed:
            raise VaultError(f"The vault {self.vault} is a file. Name the folder that holds your notes.")
        if not self._vault_existed and self.sources["vault.path"] != "default":
            raise VaultError(
                f"The vault {self.vault} does not exist (from {self.sources['vault.path']}). "
                "Check the path, or create it with `llmwiki init`."
            )

    @cached_property
    def cache_root(self) -> Path:
        chosen = self["cache.dir"]
        return Path(os.path.expanduser(chosen)).absolute() if chosen else platformdirs.user_cache_path("llmwiki", False)

    @cached_property
    def state_root(self) -> Path:
        return state_folder(self["state.dir"])

    @cached_property
    def vault_cache(self) -> Path:
        """This vault's own folder for derived data."""
        return self.cache_root / self._vault_folder

    @cached_property
    def vault_state(self) -> Path:
        return self.state_root / self._vault_folder

    def label_cache(self) -> None:
        """Record the vault's path in its cache folder, whose name is only a hash of it."""
        save_json(self.vault_cache / _LABEL, {"path": str(self.vault)})

    def other_vaults(self) -> Iterator[tuple[Path, Path, str | None]]:
        """Yield the cache folder and the state folder of each, and the vault's path if it is known."""
        own, homes = self.vault_cache.name, (self.vault_cache.parent, self.vault_state.parent)
        for name in sorted({folder.name for home in homes for folder in home.glob("[0-9a-f]" * len(own))} - {own}):
            yield homes[0] / name, homes[1] / name, load_json(homes[0] / name / _LABEL).get("path")

    @cached_property
    def _vault_folder(self) -> Path:
        return Path("vaults", sha256(os.fsencode(os.path.normcase(self.vault))).hexdigest()[:16])

    def _read(self, path: Path, take: Callable[[str, Any, str], None], lenient: bool) -> None:
        try:
            content = self._stamps[path] = _content(path)
            for key, value in _flatten(parsed(content, path) if content else {}):
                if key in KEYS:
                    take(key, value, str(path))
                elif any(known.startswith(f"{key}.") for known in KEYS):
                    raise SettingsError(f"{key} in {path} must hold indented settings, not {value!r}.")
                else:
                    self.unused.append(f"{key} in {path}: not used")
        except SettingsError as error:
            if not lenient:
                raise
            self.fault = error

    def _set(self, key: str, value: Any, source: str) -> None:
        value = checked_in(source, key, value)
        if key == "privacy.patterns":  # They add up.
            value = tuple(dict.fromkeys([*self[key], *value]))
        self._values[key], self.sources[key] = value, source

    def _set_from_vault(self, key: str, value: Any, source: str) -> None:
        """Override the user's file, but not the environment or an argument. Some settings it can only narrow."""
        if KEYS[key].private:
            self.unused.append(f"{key} in {source}: ignored, because only your own settings can set it")
            return
        value = checked_in(source, key, value)
        if narrow := KEYS[key].narrow:
            value = narrow(self[key], value)
        takes_effect = value != self[key] if narrow else self.sources[key] not in (variable(key), "arguments")
        if takes_effect:
            self._values[key], self.sources[key] = value, source


def checked_in(source: str | Path, key: str, value: Any) -> Any:
    return checked(key, value, f"{key} in {source}", SettingsError)


def value_in_file(path: Path, key: str) -> Any:
    """Read a key from one file alone, or else return its default."""
    written = dict(_flatten(parsed(_content(path) or b"", path)))
    return checked_in(path, key, written[key]) if key in written else KEYS[key].default


def _content(path: Path) -> bytes | None:
    try:
        if not path.is_file():
            return None
        with path.open("rb") as file:
            return file.read(limits.YAML_BYTES + 1)
    except OSError as error:
        raise SettingsError(f"Cannot read {path}: {error.strerror}. Check its permissions.") from None


def parsed(content: bytes, path: Path) -> Mapping[str, Any]:
    from llmwiki.config.safe_yaml import load_mapping

    try:
        return load_mapping(content.replace(":\xa0".encode(), b": "))  # As it is when pasted from a web page.
    except ValueError as error:
        raise SettingsError(f"Cannot read the settings in {path}: {error}. {_likely_fix(content, error)}.") from None


def _likely_fix(content: bytes, error: ValueError) -> str:
    if "UTF-8" in str(error):
        return "Save it as UTF-8"
    if b"\t" in content or "\xa0".encode() in content:
        return "Use plain spaces, not tabs or no-break spaces"
    if "escape" in str(error) or "hex" in str(error):
        return "Put text with backslashes in single quotes"
    return "Correct or remove the file"


def _flatten(tree: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in tree.items():
        key = prefix + name.strip().lower()
        if isinstance(value, dict) and key not in KEYS:
            yield from _flatten(value, f"{key}.")
        elif value not in (None, "") or (key, value) == ("vault.folder", ""):
            # An empty vault.path would mean the working folder, but an empty vault.folder means the root.
            yield key, value
