"""Name the project that a folder belongs to. This runs in the prompt hook, so it reads git's files itself."""

import hashlib
import os
import re
from pathlib import Path

from llmwiki.files import ENCODING
from llmwiki.model import Project


def project_id(named: Project) -> str | None:
    """`name@hash` for a folder, the same in every clone and worktree of its repository. A name stands for itself."""
    if not (folder := project_folder(named)):
        return os.fspath(named or "").strip().lower() or None
    if git_dir := _git_dir(folder):
        return _repository_id(_common(git_dir))
    return None if folder in (_real("~"), folder.parent) else _id(folder.name, os.path.normcase(folder))


def project_folder(named: Project) -> Path | None:
    text = os.fspath(named or "").strip()
    return _real(text.replace("\0", "")) if text and (not isinstance(named, str) or _is_folder(text)) else None


def project_name(project: str) -> str:
    return project.rpartition("@")[0] or project


def is_project(project: str | None, wanted: str) -> bool:
    """A name alone means every project of that name."""
    return bool(project) and wanted.lower() in (str(project).lower(), project_name(str(project)).lower())


def git_head(folder: Path) -> tuple[str | None, str | None]:
    """The branch and the commit that a folder has checked out."""
    if not (git_dir := _git_dir(folder)):
        return None, None
    head, branch = _read(git_dir / "HEAD"), None
    if reference := re.fullmatch(r"ref: (refs/heads/(\S+))", head):
        packed = re.search(rf"^(\w+) {re.escape(reference[1])}$", _read(_common(git_dir) / "packed-refs"), re.M)
        head = _read(_common(git_dir) / reference[1]) or (packed[1] if packed else "")
        branch = None if reference[2] == ".invalid" else reference[2]  # A reftable repository keeps it elsewhere.
    return branch, head if re.fullmatch("[0-9a-f]{40,64}", head) else None


def _is_folder(text: str) -> bool:
    has_separator = "/" in text or os.sep in text
    return os.path.isabs(text) or text.startswith((".", "~", "/")) or (has_separator and os.path.exists(text))


def _git_dir(folder: Path) -> Path | None:
    home = _real("~")
    for parent in (folder, *folder.parents):
        # A repository of dotfiles does not make one project of everything under the home folder.
        if parent in (home, parent.parent):
            break
        if os.path.isdir(parent / ".git"):
            return parent / ".git"
        if (pointer := _read(parent / ".git")).startswith("gitdir:"):
            return parent / pointer.removeprefix("gitdir:").strip()
    return None


def _common(git_dir: Path) -> Path:
    """What a worktree shares with its repository."""
    return _real(git_dir / _read(git_dir / "commondir"))


def _repository_id(git_dir: Path) -> str:
    if origin := _origin(git_dir):
        return _id(origin.rpartition("/")[2], origin)
    name = git_dir.parent.name if git_dir.name.startswith(".") else git_dir.name.removesuffix(".git")
    return _id(name, os.path.normcase(git_dir))


def _origin(git_dir: Path) -> str:
    """The origin remote as `host/path`, whichever way its address is spelled."""
    section = r'^\s*\[(?i:remote)\s+"origin"\](?:(?!^\s*\[)[\s\S])*?'
    found = re.search(
        rf'{section}^\s*(?i:url)\s*=[ \t]*"?([^"\r\n]+?)"?(?:\s+[#;].*|\s*)$', _read(git_dir / "config"), re.M
    )
    if not found:
        return ""
    url = found[1].removeprefix("file://")
    remote = re.match(r"[\w+]+://(?:[^/]*@)?([^/]+?)(?::\d*)?/(.*)", url) or re.match(
        r"(?:[^/]*@)?([^/:]{2,}):(.*)", url
    )
    if remote:
        return f"{remote[1]}/{remote[2].strip('/')}".lower().removesuffix(".git")
    return _real(git_dir.parent / url).as_posix().removesuffix(".git").rstrip("/")


def _id(name: str, identity: str) -> str:
    digest = hashlib.sha256(identity.encode(errors="backslashreplace")).hexdigest()
    label = re.sub(r"[^\w.-]+", "-", name.lower()).strip("-") or "project"
    return f"{label}@{digest[:6]}"


def _real(path: str | Path) -> Path:
    return Path(os.path.realpath(os.path.expanduser(path)))


def _read(path: Path) -> str:
    try:
        return path.read_text(ENCODING, errors="surrogateescape").strip()
    except OSError:
        return ""
