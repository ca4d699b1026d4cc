"""Name the project that a folder belongs to. This runs in the prompt hook, so it reads git's files itself."""

import hashlib
import os
import re
from pathlib import Path


def project_id(named: str | os.PathLike[str] | None) -> str | None:
    """`name@hash` for a folder, the same in every clone and worktree of its repository. A name stands for itself."""
    text = "" if named is None else os.fspath(named).strip()
    if not text:
        return None
    if isinstance(named, str) and not _is_folder(text):
        return text.lower()
    folder = _real(os.path.expanduser(text.replace("\0", "")))
    home = _real(os.path.expanduser("~"))
    for parent in (folder, *folder.parents):
        # A repository of dotfiles does not make one project of everything under the home folder.
        if parent in (home, parent.parent):
            break
        if git_dir := _common_git_dir(parent):
            return _repository_id(git_dir)
    return None if folder in (home, folder.parent) else _id(folder.name, os.path.normcase(folder))


def _is_folder(text: str) -> bool:
    has_separator = "/" in text or os.sep in text
    return os.path.isabs(text) or text.startswith((".", "~", "/")) or (has_separator and os.path.exists(text))


def _common_git_dir(folder: Path) -> Path | None:
    git_dir = folder / ".git"
    if not os.path.isdir(git_dir):
        pointer = _read(git_dir)
        if not pointer.startswith("gitdir:"):
            return None
        git_dir = folder / pointer.removeprefix("gitdir:").strip()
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
    return Path(os.path.realpath(path))


def _read(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig", errors="surrogateescape").strip()
    except OSError:
        return ""
