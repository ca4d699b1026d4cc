"""The parts of Obsidian's own settings that decide what a note is: excluded, a template, a daily note."""

import json
import re
import unicodedata
from datetime import date, datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from llmwiki.errors import InputError, VaultError
from llmwiki.model import Problem

if TYPE_CHECKING:
    from llmwiki.text.patterns import UserPattern

_MOMENT = {"YYYY": "%Y", "YY": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m", "DDDD": "%j", "DD": "%d"}
_MOMENT |= {"Do": "%d", "D": "%d", "dddd": "%A", "ddd": "%a", "HH": "%H", "mm": "%M", "ss": "%S", "ww": "%U"}


class Obsidian:
    def __init__(self, root: Path) -> None:
        self.problems: list[Problem] = []
        self._root = root
        renamed = (path.parent for path in sorted(root.glob(".*/app.json")))
        self._folder = root / ".obsidian" if (root / ".obsidian").is_dir() else next(renamed, root / ".obsidian")

        filters = self._load("app.json").get("userIgnoreFilters")
        if self.problems:  # Reading on could inject notes that the user has excluded.
            raise VaultError(
                f"Cannot tell which notes are excluded: {root / self.problems[0].path} is "
                f"{self.problems[0].reason}. Correct or remove that file."
            )
        self._filters = [entry for entry in filters if isinstance(entry, str)] if isinstance(filters, list) else []
        daily = self._load("daily-notes.json")
        self._daily_folder = _path_setting(daily, "folder")
        self._daily_format = str(daily.get("format") or "")
        self._daily_template = _path_setting(daily, "template").removesuffix(".md")
        self._template_folders = [
            _path_setting(self._load("templates.json"), "folder"),
            _path_setting(self._load("plugins/templater-obsidian/data.json"), "templates_folder"),
        ]

    def fingerprint(self) -> str:
        daily = self._daily_folder, self._daily_format, self._daily_template
        return json.dumps([self._filters, daily, self._template_folders])

    def is_excluded(self, path: str) -> bool:
        prefixes, patterns = self._exclusions
        try:
            return _folded(path).startswith(prefixes) or any(pattern.matches(path) for pattern in patterns)
        except InputError as error:
            raise VaultError(f"{error} It is among Obsidian's excluded files, in app.json.") from None

    def is_template(self, path: str, text: str) -> bool:
        path = _folded(path)
        if path.removesuffix(".md") == self._daily_template:
            return True
        if any(folder and path.startswith(f"{folder}/") for folder in self._template_folders):
            return True
        # A vault that was shared without its settings still has its placeholders.
        return bool(re.search(r"\b_?templates/", path)) and ("{{" in text or "<%" in text)

    def daily_note_day(self, path: str) -> date | None:
        folder = f"{self._daily_folder}/".lstrip("/")
        if not self._daily_format or not _folded(path).startswith(folder):
            return None
        name = re.sub(r"(?<=\d)(?:st|nd|rd|th)\b", "", _folded(path)[len(folder) :].removesuffix(".md"))
        # strptime refuses a repeated field, as in YYYY/MM/YYYY-MM-DD, so try the last folders alone too.
        for start in range(self._daily_format.count("/") + 1):
            pattern = "/".join(self._strptime_format.split("/")[start:])
            try:
                day = datetime.strptime("/".join(name.split("/")[start:]), pattern).date()
            except (ValueError, re.error):
                continue
            return day if day.year > 1900 else None
        return None

    @cached_property
    def _strptime_format(self) -> str:
        tokens = r"\[([^\]]*)\]|" + "|".join(_MOMENT)
        return re.sub(tokens, lambda m: _MOMENT.get(m[0]) or m[1], self._daily_format.replace("%", "%%"))

    @cached_property
    def _exclusions(self) -> tuple[tuple[str, ...], list["UserPattern"]]:
        prefixes, patterns = [], []
        for entry in filter(None, map(str.strip, self._filters)):
            if len(entry) > 2 and entry[0] == entry[-1] == "/":
                from llmwiki.text.patterns import UserPattern

                try:
                    patterns.append(UserPattern(entry[1:-1]))
                except InputError as error:
                    raise VaultError(f"{error} It is among Obsidian's excluded files, in app.json.") from None
            else:
                prefixes.append(_folded(entry))
        return tuple(prefixes), patterns

    def _load(self, name: str) -> dict[str, Any]:
        path = self._folder / name
        try:
            settings = json.loads(path.read_bytes().strip() or b"{}") if path.is_file() else {}
        except (OSError, ValueError, RecursionError) as error:
            self.problems.append(Problem(path.relative_to(self._root).as_posix(), f"not valid JSON ({error})", False))
            return {}
        return settings if isinstance(settings, dict) else {}


def uri(root: Path, path: str) -> str:
    """The address that opens a note in Obsidian."""
    return f"obsidian://open?path={quote(str(root / path), safe='')}"


def _path_setting(settings: dict[str, Any], key: str) -> str:
    return _folded(str(settings.get(key) or "")).strip("/ ")


def _folded(path: str) -> str:
    return unicodedata.normalize("NFC", path).lower()
