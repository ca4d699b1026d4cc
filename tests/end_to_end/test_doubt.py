"""Neither damage, a partial sync nor a folder that is gone opens a closed project."""

import json
import os
import random
import re
import shutil
import subprocess
from contextlib import closing
from datetime import datetime, timedelta

import pytest

from llmwiki import Wiki
from llmwiki.config.settings import Settings, user_file
from llmwiki.conversations.situation import situate
from llmwiki.errors import LlmwikiError
from llmwiki.notes import reading, saving
from llmwiki.opening import OpenVault
from llmwiki.projects import managing
from llmwiki.projects.places import git_head, project_id
from llmwiki.projects.registry import identify
from llmwiki.sources.documents import reader
from llmwiki.text.secrets.scrub import Scrubber
from tests.cli.test_projects import mode_of
from tests.hosts.test_hook import Host
from tests.support.invented_transcripts import claude_record, lines
from tests.support.repositories import git, repository
from tests.support.tiers import seeds

pytestmark = pytest.mark.process

ASKED = "Which host runs the staging deploy in acme?"
TOOLS = [{"name": "Bash", "arguments": {"command": "deploy quokka"}, "result": "staging deploy host quokka"}]


@pytest.fixture(autouse=True)
def documents_in_process(monkeypatch):
    """What the reader's child process would do. These tests are about where a document goes."""
    monkeypatch.setattr(reader.DocumentReader, "read", lambda _, path, told: reader._storable(path, Scrubber(()), told))


def opened(vault):
    return OpenVault(Settings({"vault.path": vault}), None)


def set_mode(vault, project, mode):
    with closing(opened(vault)) as one:
        assert managing.set_mode(one, project, mode)[1] == mode


def given(vault, project="ferry"):
    """All that an agent of the project gets by asking, and by reading each file and turn."""
    with Wiki(vault) as wiki:
        said = [wiki.start_conversation("new", project=project), wiki.before_turn(ASKED, "new", project=project)]
        names = [*(turn.id for turn in wiki.turns()), *(str(one.relative_to(vault)) for one in vault.rglob("*.md"))]
    scope = situate(one := opened(vault), None, project).scope(asked=ASKED)
    for name in names:
        try:
            said.append(reading.read(one, name, scope=scope))
        except LlmwikiError as refusal:
            said.append(refusal)
    one.close()
    return str(said)


def fill(vault, folder):
    (folder / "plan.txt").write_text("The staging deploy host is quokka, by the plan.")
    with Wiki(vault) as wiki:
        answer = "The staging deploy runs there.\n\nWe decided to use quokka as its host."
        for minutes, user in ((9, "We decided to run the staging deploy on quokka."), (8, "Is the quokka host up?")):
            wiki.capture(user, answer, "s", datetime.now() - timedelta(minutes=minutes), project=folder, tools=TOOLS)
        wiki.save("Hosts", "The staging deploy host is quokka.", project=folder)
        wiki.ingest(folder / "plan.txt", project=folder)
        wiki.curate(apply=True)
        wiki.save("Ferries", "The staging deploy host of the timetable is wombat.")


@pytest.fixture
def elsewhere(vault, tmp_path, monkeypatch):
    """Go to another machine, which a sync has brought some of the vault's Markdown."""

    def synced(is_carried=lambda path: True):
        for path in vault.rglob("*.md"):
            if is_carried(name := path.relative_to(vault).as_posix()):
                (copy := tmp_path / "synced" / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(path, copy)
        user_file().unlink(missing_ok=True)
        monkeypatch.setenv("LLMWIKI_STATE_DIR", str(tmp_path / "other"))
        return tmp_path / "synced"

    return synced


@pytest.fixture
def acme(tmp_path):
    return repository(tmp_path / "acme", "git@example.com:team/acme.git")


DAMAGE = {
    "a colon": lambda text: text.replace("---\n", "---\ntitle: Deployment: production\n", 1),
    "a blank first line": lambda text: f"\n{text}",
    "a line above": lambda text: f"To do\n\n{text}",
    "no opening": lambda text: text.removeprefix("---\n"),
    "no closing": lambda text: text.replace("\n---\n", "\n", 1),
    "an early closing": lambda text: text.replace("\nproject:", "\n---\nproject:", 1),
    "a conflict": lambda text: re.sub(
        "(?m)^project: .*\n", r"<<<<<<< HEAD\nproject: ferry\n=======\n\g<0>>>>>>>> b\n", text
    ),
    "a whole conflict": lambda text: f"<<<<<<< HEAD\n---\nproject: ferry\n---\nOurs.\n=======\n{text}>>>>>>> b\n",
    "a splice": lambda text: re.sub("(?m)^project: .*\n", r"project: ferry\n\g<0>project: trams\n", text),
    "a tab": lambda text: text.replace("\nproject:", "\n\tproject:"),
    "no space": lambda text: text.replace("\nproject: ", "\nproject:"),
    "a mistyped key": lambda text: text.replace("\nproject:", "\nporject:"),
    "a mistyped id": lambda text: re.sub("(?m)^(project: .*).\n", r"\1\n", text),
}
LOSS = {
    "no properties": lambda text: re.sub(r"(?s)\A---\n.*?\n---\n", "", text),
    "no project": lambda text: re.sub("(?m)^project: .*\n", "", text),
}
FOOTER_DAMAGE = {
    "no block id": lambda text: re.sub(r"(?m) \^2\S+$", "", text),
    "no mark": lambda text: text.replace("%%llmwiki 3%% ", ""),
    "words after it": lambda text: re.sub(r"(?m) \^2\S+$", r"\g<0> (checked)", text),
    "joined to the answer": lambda text: text.replace("\n\n%%llmwiki", " %%llmwiki"),
    "no separators": lambda text: text.replace(" · ", " "),
    "the last one deleted": lambda text: text[: text.rindex("%%llmwiki")],
    "no headings": lambda text: text.replace("\n## ", "\n"),
    "no speaker": lambda text: text.replace("**User:**", ""),
    "a gap in the answer": lambda text: text.replace("\n>\n", "\n\n"),
}


def damage(path, how):
    path.write_text(how(path.read_text("utf-8")), "utf-8")


@pytest.mark.parametrize(
    ("kind", "by_020"), [*((kind, True) for kind in DAMAGE), *((kind, False) for kind in (*LOSS, *FOOTER_DAMAGE))]
)
def test_damage_opens_nothing(vault, acme, kind, by_020):
    fill(vault, acme)
    set_mode(vault, acme, "private")
    for path in vault.rglob("*.md"):
        if by_020:
            damage(path, lambda text: re.sub("%%llmwiki project.*\n", "", text))
        if ("chronicle" in path.parts) == (kind in FOOTER_DAMAGE) and path.name != "Ferries.md":
            damage(path, (DAMAGE | LOSS | FOOTER_DAMAGE)[kind])
    assert "quokka" not in (said := given(vault)) and "wombat" in said
    assert "quokka" in given(vault, acme)


@pytest.mark.parametrize("seed", seeds(12))
def test_any_damage_and_any_partial_sync(vault, acme, elsewhere, seed):
    dice = random.Random(seed)
    steps = [lambda: fill(vault, acme), lambda: set_mode(vault, acme, "private")]
    for step in dice.sample(steps, 2):
        step()
    paths = sorted(path.relative_to(vault).as_posix() for path in vault.rglob("*.md"))
    marked = [path for path in paths if "modes/" in path or "private: " in (vault / path).read_text("utf-8")]
    carried = {dice.choice(marked), "concepts/Ferries.md", *dice.sample(paths, dice.randint(2, len(paths)))}
    copy = elsewhere(carried.__contains__)
    for path in sorted(carried - {"concepts/Ferries.md"}):
        kinds = list((FOOTER_DAMAGE if "chronicle" in path else DAMAGE | LOSS).values())
        for how in dice.sample(kinds, 1 if "chronicle" in path else dice.randint(0, 3)):
            damage(copy / path, how)
    assert "quokka" not in (said := given(copy)) and "wombat" in said


@pytest.mark.parametrize("folder", ["", "Memory"])
@pytest.mark.parametrize("when", ["before", "after", "by 0.2.0"])
def test_markdown_alone_carries_a_mode_and_its_end(vault, write, acme, elsewhere, when, folder):
    modes = {"projects": {"modes": {project_id(acme): "private"}}} if when == "by 0.2.0" else {}
    write({"llmwiki.yaml": json.dumps({"vault": {"folder": folder}})})
    if when == "before":
        set_mode(vault, acme, "private")
    fill(vault, acme)
    write({"llmwiki.yaml": json.dumps({"vault": {"folder": folder}} | modes)})
    if when == "after":
        set_mode(vault, acme, "private")
    with Wiki(vault) as wiki:
        wiki.capture("Which port does the timetable use?", "It uses 8080.", project="ferry")
    assert "quokka" not in given(copy := elsewhere()) and "quokka" in given(copy, acme)
    set_mode(vault, acme, "normal")
    assert "quokka" in given(elsewhere()) and "quokka" in given(vault)


@pytest.mark.parametrize("folder", ["", "Memory", "Notes/Memory", "Areas/Work/Memory", "A/B/C/D/Memory"])
def test_markdown_alone_keeps_a_project_off(cli, vault, write, acme, elsewhere, folder):
    write({"llmwiki.yaml": json.dumps({"vault": {"folder": folder}})})
    set_mode(vault, acme, "off")
    host = Host(lambda *given, **named: cli(*given, **named, vault=copy), "claude-code", acme)
    copy = elsewhere()
    talk(host)
    assert not (copy / "chronicle").exists()


def test_a_mode_that_was_set_by_hand_ends_by_hand(vault, acme, monkeypatch):
    monkeypatch.setenv("LLMWIKI_PROJECTS_MODES", "acme=private")
    fill(vault, acme)
    monkeypatch.delenv("LLMWIKI_PROJECTS_MODES")
    assert "quokka" not in given(vault)
    assert [one.mode for one in managing.known(opened(vault))] == ["private"]
    monkeypatch.setenv("LLMWIKI_PROJECTS_MODES", "acme=normal")
    assert "quokka" in given(vault)


def test_settings_with_conflict_markers_open_nothing(cli, vault, write, acme, tmp_path):
    fill(vault, acme)
    sides = "<<<<<<< HEAD\n    acme: private\n=======\n    tax: private\n>>>>>>> b\n"
    write({"llmwiki.yaml": f"projects:\n  modes:\n{sides}"})
    event = {"hook_event_name": "UserPromptSubmit", "session_id": "t", "prompt": ASKED, "cwd": str(tmp_path)}
    assert "quokka" not in cli("hook", stdin=json.dumps(event)).stdout
    assert "llmwiki.yaml" in cli("recall", ASKED, code=1).stderr


def talk(host, meanwhile=lambda: None):
    host.send("UserPromptSubmit", prompt="Which host runs the staging deploy?")
    meanwhile()
    host.send("Stop", last_assistant_message="The staging deploy host is quokka.")


def host_in(cli, folder):
    """Its process does not stand in the folder, which may go."""
    return Host(lambda *given, cwd, **named: cli(*given, **named), "claude-code", folder)


def stored(vault):
    with Wiki(vault) as wiki:
        return wiki.turns()


@pytest.mark.parametrize("mode", ["off", "private"])
def test_a_worktree_that_goes_in_mid_turn(cli, vault, acme, tmp_path, mode):
    set_mode(vault, acme, mode)
    git(acme, "worktree", "add", tree := tmp_path / "trees/retry")
    talk(host_in(cli, tree), lambda: git(acme, "worktree", "remove", tree))
    assert [mode_of(vault, turn.project) for turn in stored(vault)] == ["private"] * (mode == "private")
    assert "quokka" not in given(vault)


@pytest.mark.parametrize("mode", ["off", "private"])
@pytest.mark.parametrize("trace", ["was seen", "git's record", "its name", "its branch", "none"])
def test_a_worktree_that_went_before_the_import(cli, vault, acme, tmp_path, mode, trace):
    tree = tmp_path / "trees" / ("acme-2" if trace == "its name" else "retry")
    add = ["worktree", "add", *["--detach"] * (trace != "its branch"), tree]
    if trace == "was seen":
        git(acme, *add)
    set_mode(vault, acme, mode)
    if trace != "was seen":
        git(acme, *add)
    tree.rename(tmp_path / "bin") if trace == "git's record" else git(acme, "worktree", "remove", tree)
    said = (("user", "Which host runs the staging deploy?"), ("assistant", [{"type": "text", "text": "It is quokka."}]))
    (log := tmp_path / "s1.jsonl").write_bytes(lines(claude_record(*one, cwd=str(tree / "src")) for one in said))
    os.utime(log, (0, 0))
    cli("import", log)
    turns = stored(vault)
    assert [mode_of(vault, turn.project) for turn in turns] == ["private"] * (mode == "private" or trace == "none")
    assert all((turn.project == project_id(acme)) == (trace in ("was seen", "git's record")) for turn in turns)


def test_a_deleted_folder_is_normal_while_no_repository_is_closed(vault, acme, tmp_path):
    set_mode(vault, acme, "shared")
    assert mode_of(vault, tmp_path / "gone") == "normal"


@pytest.mark.parametrize("mode", ["off", "private"])
def test_a_closed_plain_folder_covers_subfolders_that_were_seen_before(cli, vault, tmp_path, mode):
    (inner := tmp_path / "acme/2025").mkdir(parents=True)
    talk(host_in(cli, inner))
    set_mode(vault, inner.parent, mode)
    assert mode_of(vault, inner) == mode_of(vault, stored(vault)[0].project) == mode
    set_mode(vault, inner.parent, "normal")
    assert mode_of(vault, inner) == "normal"


def test_a_plain_folder_covers_its_subfolders_only_if_it_is_closed(cli, vault, tmp_path, monkeypatch):
    for name in ("a", "b"):
        (tmp_path / "code" / name).mkdir(parents=True)
    talk(host_in(cli, tmp_path / "code"))
    assert len({identify(opened(vault), tmp_path / "code" / name) for name in ("", "a", "b")}) == 3
    monkeypatch.setenv("LLMWIKI_PROJECTS_MODES", "code=off")
    talk(host_in(cli, tmp_path / "code/a"))
    assert mode_of(vault, tmp_path / "code/a") == "off" and len(stored(vault)) == 1


@pytest.fixture
def reftable(tmp_path):
    if subprocess.run(["git", "init", "--ref-format=reftable", tmp_path / "acme"], capture_output=True).returncode:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Reftable repositories need git 2.45 or later.")
    git(tmp_path / "acme", "commit", "--allow-empty", "-m", "Start")
    return tmp_path / "acme"


def test_a_fork_of_an_off_reftable_repository_is_off(cli, vault, reftable, tmp_path):
    set_mode(vault, reftable, "off")
    git(tmp_path, "clone", "--ref-format=reftable", reftable, fork := tmp_path / "trial")
    git(fork, "remote", "set-url", "origin", "https://example.com/me/trial")
    talk(host_in(cli, fork))
    assert stored(vault) == []


def test_a_reftable_repository_gives_its_branch_and_commit_and_runs_nothing(cli, vault, reftable, tmp_path):
    git(reftable, "worktree", "add", "-b", "fix/retry", tree := tmp_path / "tree")
    git(tree, "commit", "--allow-empty", "-m", "More")
    head = subprocess.run(["git", "rev-parse", "HEAD"], cwd=tree, capture_output=True, text=True).stdout.strip()
    git(reftable, "remote", "add", "origin", "ssh://example.invalid/acme")
    for key in ("core.fsmonitor", "core.pager", "pager.log", "gpg.program", "core.sshCommand"):
        git(reftable, "config", key, f"touch {(tmp_path / 'ran').as_posix()}")
    talk(host_in(cli, tree))
    [turn] = stored(vault)
    assert turn.branch == "fix/retry" and head.startswith(turn.commit) and git_head(reftable)[1] not in (head, None)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(("option", "day", "outside"), [("--until", 2, "quokka"), ("--since", 3, "zeppelin")])
def test_an_exported_map_quotes_nothing_from_outside_its_days(cli, wiki, option, day, outside):
    prompts = ("Add retries to the invoice export for zeppelin", "We decided to retry the invoice export on quokka")
    for number, prompt in enumerate(prompts):
        when = datetime(2026, 3, 2, 23, 58) + timedelta(minutes=4 * number)
        wiki.capture(prompt, "The invoice export now retries.", "s", when, project="ferry")
    assert len(wiki.storylines()) == 1
    for output in (["--html", "-"], ["--canvas", "-"], ["--json"]):
        text = cli("map", option, f"2026-03-0{day}", *output).stdout
        assert outside not in text and "invoice" in text


def test_a_note_of_release_0_2_0_stays_private_while_the_history_has_its_project(vault, acme, monkeypatch):
    with Wiki(vault) as wiki, monkeypatch.context() as as_in_0_2_0:
        as_in_0_2_0.setattr(saving, "owner_comment", lambda *_: "")
        path = vault / wiki.save("Hosts", "The staging deploy host is quokka.", project=acme)
        wiki.forget(wiki.save("Ferries", "The timetable is kept by acme.", project=acme))
    path.with_name("Ferries.md").write_text("The staging deploy host of the timetable is wombat.")
    set_mode(vault, acme, "private")
    damage(path, LOSS["no properties"])
    assert "quokka" not in (said := given(vault)) and "wombat" in said
    assert "quokka" in given(vault, acme)
    path.rename(path.with_name("Shared hosts.md"))
    assert "quokka" in given(vault)
