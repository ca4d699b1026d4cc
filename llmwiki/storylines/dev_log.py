"""DEV_LOG.json, with a line for each storyline and each turn, so that a new turn changes few lines."""

import json
import threading
from collections.abc import Sequence
from hashlib import sha256
from typing import NamedTuple

from pydantic import ConfigDict, TypeAdapter

from llmwiki import limits
from llmwiki.errors import VaultError
from llmwiki.model import OUTCOMES, STATUSES, TYPES, Edit, Storyline
from llmwiki.vault.writer import Writer

PATH = "DEV_LOG.json"
FORMAT = 1
_SET_ASIDE = "DEV_LOG.damaged-{}.json"
_encode = json.JSONEncoder(ensure_ascii=False).encode
# Any limit on length also refuses half a character, which could not be written again.
_STORYLINES = TypeAdapter(list[Storyline], config=ConfigDict(extra="forbid", str_max_length=limits.DEV_LOG_BYTES))


class DevLogContents(NamedTuple):
    """`raw` is None without a file, and only a stamp for one too large. A damaged or newer one has no storylines."""

    raw: bytes | None = None
    storylines: Sequence[Storyline] = ()
    damaged: bool = False
    newer: bool = False


class DevLog:
    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._mutex = threading.Lock()
        self._contents = DevLogContents()
        self._texts: dict[str, tuple[Storyline, str]] = {}

    def read(self) -> DevLogContents:
        """The same object for as long as the file is the same."""
        with self._mutex:
            try:
                raw = self._stamp_if_too_large() or self._writer.read(PATH)
            except OSError as error:
                raise VaultError(f"Cannot read {error.filename}: {error.strerror}. Make it readable.") from None
            if raw != self._contents.raw:
                self._contents = DevLogContents() if raw is None else _parsed(raw)
            return self._contents

    def write(self, storylines: Sequence[Storyline], over: DevLogContents) -> DevLogContents:
        """Without storylines there is no file. The caller holds the vault's lock."""
        self._texts = {one.id: (one, self._text(one)) for one in storylines}
        listed = ",\n".join(text for _, text in self._texts.values())
        raw = f'{{"version": {FORMAT}, "storylines": [\n{listed}\n]}}\n'.encode() if storylines else None
        if len(raw or b"") > limits.DEV_LOG_BYTES:
            raise VaultError(
                f"{PATH} would pass its limit of {limits.DEV_LOG_BYTES // 2**20} MiB. Forget old chronicles."
            )
        with self._mutex:
            self._writer.write([Edit(PATH, over.raw, raw)])
            self._contents = DevLogContents(raw, storylines)
            return self._contents

    def set_aside(self, damaged: DevLogContents) -> str:
        """Returns its new name. It is renamed, since it may be too large to read. The caller holds the vault's lock."""
        name = _SET_ASIDE.format(sha256(damaged.raw or b"").hexdigest()[:8])
        self._writer.target(PATH).replace(self._writer.target(name))
        return name

    def remove_copies(self) -> None:
        for copy in self._writer.root.glob(_SET_ASIDE.format("[0-9a-f]" * 8)):
            copy.unlink()

    def _stamp_if_too_large(self) -> bytes | None:
        path = self._writer.target(PATH)
        if path.is_file() and (stat := path.stat()).st_size > limits.DEV_LOG_BYTES:
            return b"%d bytes at %d" % (stat.st_size, stat.st_mtime_ns)  # No JSON, so it reads as damaged.
        return None

    def _text(self, storyline: Storyline) -> str:
        known, text = self._texts.get(storyline.id, (None, ""))
        if known is storyline:
            return text
        head = _encode({name: value for name, value in vars(storyline).items() if name != "nodes"})
        nodes = ",\n    ".join(_encode(node._asdict() | {"when": node.when.isoformat()}) for node in storyline.nodes)
        return f'  {head[:-1]}, "nodes": [\n    {nodes}\n  ]}}'


def _parsed(raw: bytes) -> DevLogContents:
    try:
        document = json.loads(raw)
        if document["version"] > FORMAT:
            return DevLogContents(raw, newer=True)
        storylines = _STORYLINES.validate_python(document["storylines"])
        if document["version"] == FORMAT and all(map(_is_sound, storylines)) and _fit_together(storylines):
            return DevLogContents(raw, storylines)
    except (ValueError, TypeError, KeyError, RecursionError):
        pass
    return DevLogContents(raw, damaged=True)


def _is_sound(one: Storyline) -> bool:
    nodes = (
        node.type in TYPES and node.outcome in OUTCOMES and node.label and not node.when.tzinfo for node in one.nodes
    )
    return one.status in STATUSES and bool(one.nodes) and all(nodes)


def _fit_together(storylines: list[Storyline]) -> bool:
    """A bad merge can leave valid JSON that holds a turn twice, or a fork from nowhere."""
    homes: dict[str | None, str | None] = {None: None}
    for one in storylines:
        if homes[one.fork_from] != one.parent:
            return False
        homes.update(dict.fromkeys(one.turn_ids, one.id))
    turns = sum(len(one.nodes) for one in storylines)
    return len(homes) - 1 == turns and len({one.id for one in storylines}) == len(storylines)
