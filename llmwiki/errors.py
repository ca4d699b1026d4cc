"""One exception family. Each message names the cause and the fix, and can be shown as it is."""

import re

_CONTROL = r"[\x00-\x08\x0b-\x1f\x7f-\x9f]"


class LlmwikiError(Exception):
    """Base of every error that llmwiki raises on purpose."""

    def __str__(self) -> str:
        return escaped(super().__str__())


class InputError(LlmwikiError, ValueError):
    """An argument or query cannot be used."""


class SettingsError(LlmwikiError):
    """A setting is wrong, or its file cannot be read."""


class VaultError(LlmwikiError):
    """The vault, or a file in it, cannot be read or written."""


class NotFoundError(LlmwikiError, LookupError):
    """The note, turn or change that was named does not exist."""


class ConflictError(LlmwikiError):
    """A file has changed since the edit was worked out, so nothing was written."""


class StaleTextError(ConflictError):
    """A line has been reworded since it was shown. `current` is what it says now."""

    def __init__(self, path: str, current: str) -> None:
        super().__init__(f"This has changed in {path} since it was shown, so nothing was written.")
        self.current = current


class BusyError(LlmwikiError):
    """Another process holds a lock, or the work would not fit the caller's time."""


class ModelError(LlmwikiError):
    """The embedding model or its vectors cannot be used. The other strategies carry on."""


class LlmError(LlmwikiError):
    """The language model cannot be reached, or what it or an agent proposed cannot be used."""


class CapError(LlmError):
    """One more call to the language model would pass this run's cap on calls or tokens."""


class IncompleteError(LlmError):
    """The language model read only part of the prompt, or did not finish its reply."""


class DamagedDataError(LlmwikiError):
    """A file of our own cannot be used. The index answers this by rebuilding itself."""


class MemoryOffError(SettingsError):
    """The main switch is off."""


def escaped(text: str) -> str:
    """With the control characters that a terminal would obey spelled out. A file's name can hold any."""
    return text if text.isprintable() else re.sub(_CONTROL, lambda match: f"\\x{ord(match[0]):02x}", text)


def unescaped(text: str) -> str:
    return re.sub(r"\\x([0189][0-9a-f]|7f)", lambda match: chr(int(match[1], 16)), text)


def warn(message: str) -> None:
    """Tell the user something that does not stop the work, through the `llmwiki` logger."""
    import logging  # Costs a tenth of a recall, and most runs have nothing to say.

    logging.getLogger("llmwiki").warning(escaped(message))
