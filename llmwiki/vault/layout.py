"""The folders of a vault that llmwiki writes to, and the template that lays them down."""

from hashlib import sha256
from pathlib import Path

from llmwiki.model import KIND_FOLDERS

STATE = ".llmwiki"
JOURNAL = f"{STATE}/pending/journal.json"
TOMBSTONES = f"{STATE}/forgotten"
RUNS = f"{STATE}/curation"
DISTILLED_MARKS = f"{STATE}/distilled"


def tombstone(turn_id: str) -> str:
    """An empty file that marks a turn as forgotten. One file each, so that synced vaults merge without conflict."""
    return f"{TOMBSTONES}/{turn_id}"


def conversation_tombstone(session: str) -> str:
    """The same for every turn of a conversation, even one that is yet to come."""
    return tombstone("conversation-" + sha256(session.encode(errors="replace")).hexdigest()[:24])


def kind_of_folder(path: str) -> str | None:
    folder = path.lower().partition("/")[0]
    return next((kind for kind, name in KIND_FOLDERS.items() if name == folder), None)


def template_folder() -> Path:
    """A wheel has the template inside the package; a checkout has it alongside."""
    package = Path(__file__).parents[1]
    return next(path for base in (package, package.parent) if (path := base / "vault-template").is_dir())


def lay_template(root: Path) -> list[str]:
    """Create whatever the template has and the vault lacks. Returns the new paths."""
    template = template_folder()
    root.mkdir(parents=True, exist_ok=True)
    created = []
    for source in sorted(template.rglob("*")):
        path = source.relative_to(template)
        target = root / path
        leaves_vault = not target.resolve().is_relative_to(root.resolve())
        if source.name == ".gitkeep" or target.exists() or target.is_symlink() or leaves_vault:
            continue
        if source.is_dir():
            target.mkdir()
        else:
            with target.open("xb") as file:
                file.write(source.read_bytes())
        created.append(path.as_posix() + ("/" if source.is_dir() else ""))
    return created
