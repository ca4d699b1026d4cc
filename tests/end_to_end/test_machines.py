"""Two copies of a vault, under real git or a file sync."""

import json
import os
import re
import shutil
from datetime import datetime
from pathlib import Path

import pytest

from llmwiki import Wiki
from llmwiki.config.settings import user_file
from llmwiki.errors import BusyError
from llmwiki.vault.storage.writer import Writer
from tests.support.repositories import git

pytestmark = pytest.mark.process

DAY = "chronicle/daily/2026-03-02.md"
RELEASE = Path(__file__).parents[1] / "data/releases/0.1.0/vault"
SHARED = "Running them.\n\n```\n12 passed\n```\n\n"


@pytest.fixture
def on(tmp_path, monkeypatch):
    """Open a vault under the cache and state folders of a named machine."""

    def opened(machine, folder):
        for kind in ("CACHE", "STATE"):
            monkeypatch.setenv(f"LLMWIKI_{kind}_DIR", str(tmp_path / machine / kind))
        return Wiki(folder)

    return opened


def work(wiki, session, minute=0, prompt="run the tests", day=2):
    with wiki:
        turn = wiki.capture(
            prompt, f"{SHARED}Done on {session}.", session, datetime(2026, 3, day, 18, minute), project="ferry"
        )
        assert turn.id in {node.id for one in wiki.storylines() for node in one.nodes}
    return turn


def commit(folder):
    git(folder, "add", "-A")
    git(folder, "commit", "--allow-empty", "-m", f"Work in {folder.name}")


def merge(first, second):
    """Fails if git finds a conflict."""
    commit(first)
    commit(second)
    git(first, "pull", "--no-rebase", "--no-edit", second)
    git(second, "pull", "--no-rebase", "--no-edit", first)


def cloned(vault):
    git(vault, "init")
    commit(vault)
    git(vault.parent, "clone", vault, "clone")
    return vault.parent / "clone"


def visible(folder):
    files = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {path: (folder / path).read_bytes() for path in files if not path.parts[0].startswith(".")}


def assert_whole(wiki, turns):
    with wiki:
        assert set(turns) <= set(wiki.turns())
        assert {turn.id for turn in wiki.turns()} == {node.id for one in wiki.storylines() for node in one.nodes}
        assert wiki.health()["warnings"] == []


@pytest.mark.parametrize(
    ("start", "other"), [("a turn", "b"), ("a turn", "a"), ("init", "b"), ("0.1.0", "b"), ("0.1.0", "a"), ("bare", "b")]
)
def test_two_clones_merge(start, other, on, cli, vault):
    on("a", vault).close()
    turns = [work(on("a", vault), "first")] if start == "a turn" else []
    if start == "init":
        cli("init")
    if start == "0.1.0":
        shutil.copytree(RELEASE, vault, dirs_exist_ok=True)
    clone = cloned(vault)
    for minute in (1, 2):
        turns += [work(on(other, clone), "laptop", minute), work(on("a", vault), "desk", minute)]
        merge(vault, clone)
    assert turns[-1].path == DAY and turns[-2].path.startswith("chronicle/daily/2026-03-02 copy-")
    assert_whole(on("a", vault), turns)
    assert_whole(on(other, clone), turns)
    with on(other, clone) as wiki:
        assert turns[-4].id in {hit.turn_id for hit in wiki.search("laptop", since="2026-03-02", until="2026-03-02")}


@pytest.mark.parametrize("skipped", [(), (".*",)], ids=["all files", "no hidden ones"])
def test_a_file_sync_sees_no_file_changed_on_both_sides(skipped, on, vault, tmp_path):
    turns = [work(on("a", vault), "first")]
    copy = shutil.copytree(vault, tmp_path / "copy", ignore=shutil.ignore_patterns(*skipped))
    before = visible(vault).items()
    turns += [work(on("a", vault), "desk", 1), work(on("b", copy), "laptop", 1)]
    turns += [work(on("b", copy), "laptop", day=3), work(on("a", vault), "desk", day=3)]
    here, there = (dict(visible(folder).items() - before) for folder in (vault, copy))
    assert there and not here.keys() & there.keys()
    for path, content in there.items():
        (vault / path).write_bytes(content)
    assert_whole(on("a", vault), turns)


@pytest.mark.parametrize(
    "name", ["2026-03-02 (conflicted copy 2026-03-04)", "2026-03-02.sync-conflict-20260304-101500-ABC"]
)
def test_copies_that_could_not_know_of_each_other_lose_nothing_and_then_agree(name, on, vault, tmp_path):
    (copy := tmp_path / "copy").mkdir()
    turns = [work(on("a", vault), "desk"), work(on("b", copy), "laptop")]
    shutil.copy(copy / DAY, vault / f"chronicle/daily/{name}.md")
    for source, target in ((copy, vault), (vault, copy)):
        shutil.copytree(source / ".llmwiki/main", target / ".llmwiki/main", dirs_exist_ok=True)
    work(on("a", vault), "laptop")  # It is there already, in the conflict copy.
    with on("a", vault) as wiki:
        assert [(turn.id, turn.when) for turn in wiki.turns()] == [(turn.id, turn.when) for turn in turns]
    later = {work(on("a", vault), "desk", 5).path, work(on("b", copy), "laptop", 5).path}
    assert DAY in later and len(later) == 2


def test_one_machine_keeps_the_plain_names(on, cli, vault, tmp_path):
    paths = [work(on("a", vault), "desk").path]
    shutil.rmtree(tmp_path / "a")
    paths.append(work(on("a", vault), "desk", 1).path)
    paths.append(work(on("another state folder", vault), "desk", 2).path)
    vault.rename(moved := tmp_path / "moved")
    on("a", moved).close()
    cli("init")
    work(on("a", vault), "another vault in the old place")
    paths.append(work(on("a", moved), "desk", 3).path)
    shutil.rmtree(moved / ".llmwiki")
    paths.append(work(on("a", moved), "desk", 4).path)
    cli("backup", "export", tmp_path / "backup.zip", vault=moved)
    on("new", moved).close()
    cli("backup", "import", tmp_path / "backup.zip", vault=tmp_path / "restored")
    paths.append(work(on("new", tmp_path / "restored"), "desk", 5).path)
    assert set(paths) == {DAY} and not (moved / ".gitattributes").exists()


def test_another_copy_can_become_the_main_one(on, cli, vault):
    work(on("a", vault), "desk")
    clone = cloned(vault)
    cli("init", vault=clone)
    assert work(on("b", clone), "laptop", 1).path != DAY
    cli("init", "--main", vault=clone)
    merge(vault, clone)
    assert work(on("b", clone), "laptop", 2).path == DAY != work(on("a", vault), "desk", 2).path


def test_taking_over_says_so_and_adds_no_templates(on, cli, vault):
    work(on("a", vault), "desk")
    before = visible(clone := cloned(vault))
    assert "is now the main copy" in cli("init", "--main", vault=clone).stdout
    assert visible(clone) == before and work(on("a", clone), "laptop", 1).path == DAY


def test_forgetting_on_the_other_copy_reaches_both_logs(on, vault, tmp_path):
    doomed = work(on("a", vault), "desk", prompt="Fix the zeppelin mooring")
    clone = cloned(vault)
    work(on("b", clone), "laptop", 1)
    logs = [clone / "DEV_LOG.json", *(tmp_path / "b").rglob("DEV_LOG.json")]
    assert [b"zeppelin" in log.read_bytes() for log in logs] == [True, True]
    with on("b", clone) as wiki:
        wiki.forget(doomed.id)
    assert not any(log.exists() and b"zeppelin" in log.read_bytes() for log in logs)


@pytest.mark.parametrize("note_exists", [False, True])
def test_both_clones_curate(note_exists, on, cli, vault):
    def curate(machine, folder, minute, decision):
        work(on(machine, folder), machine, minute, f"We decided to {decision}.")
        cli("curate", "--apply", vault=folder)

    on("a", vault).close()
    cli("init")
    if note_exists:
        curate("a", vault, 0, "serve the timetable from a CDN")
    clone = cloned(vault)
    curate("a", vault, 1, "run background jobs on Celery")
    curate("b", clone, 2, "keep invoices in Postgres")
    merge(vault, clone)
    with on("a", vault) as wiki:
        pages = {memo.text.split()[-1]: memo.path for memo in wiki.memos("ferry")}
        assert " copy-" not in pages["Celery."] and " copy-" in pages["Postgres."]
        assert wiki.health()["warnings"] == []
    curate("a", vault, 3, "send receipts through Mailgun")
    curate("b", clone, 4, "print tickets on thermal paper")
    merge(vault, clone)
    with on("b", clone) as wiki:
        assert len(wiki.memos("ferry")) == 4 + note_exists and wiki.health()["dead_links"] == []


def file_sync(first, second, base):
    """Carry over what each side has changed since `base`, which it returns anew. Fails if both have changed a file."""

    def content(folder):
        files = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
        return {path: (folder / path).read_bytes() for path in files if not {"history", "lock"} & set(path.parts)}

    sides = content(first), content(second)
    changed = [{path for path in {*side, *base} if side.get(path) != base.get(path)} for side in sides]
    assert all(sides[0].get(path) == sides[1].get(path) for path in changed[0] & changed[1])
    for side, paths, target in zip(sides, changed, (second, first), strict=True):
        for path in paths:
            (target / path).parent.mkdir(parents=True, exist_ok=True)
            (target / path).write_bytes(side[path]) if path in side else (target / path).unlink(missing_ok=True)
    return content(first)


def note(wiki, text, subject="Seat holds", **more):
    with wiki:
        return wiki.remember(text, kind="decision", subject=subject, project="ferry", **more)


def held(wiki):
    with wiki:
        return sorted(memo.text for memo in wiki.memos())


@pytest.mark.parametrize("tool", ["git", "file sync"])
def test_two_copies_add_and_end_memos_on_one_subject_and_then_agree(tool, on, cli, vault, tmp_path):
    def both(action_of_a, action_of_b, expected):
        nonlocal base
        action_of_a(on("a", vault)), action_of_b(on("b", copy))
        base = merge(vault, copy) if tool == "git" else file_sync(vault, copy, base)
        assert held(on("a", vault)) == held(on("b", copy)) == expected

    def command(*words):
        return lambda wiki: (wiki.close(), cli("memos", *words, vault=wiki.path))

    ten, fee = note(on("a", vault), "Ten minutes."), note(on("a", vault), "No fee.")
    copy = cloned(vault) if tool == "git" else tmp_path / "copy"
    base = tool == "git" or file_sync(vault, copy, {})
    both(
        lambda wiki: note(wiki, "Five minutes.", replaces=ten.id),
        lambda wiki: (note(wiki, "A fee.", replaces=fee.id), note(on("b", copy), "Two ramps.", "Ramps")),
        ["A fee.", "Five minutes.", "Two ramps."],
    )
    both(
        lambda wiki: note(wiki, "One pier.", "Piers"),
        command("edit", "Five", "Six."),
        ["A fee.", "One pier.", "Six.", "Two ramps."],
    )
    # Each now empties a page that the other's front page lists, and changes its own front page.
    both(command("drop", "pier"), command("drop", "ramps"), ["A fee.", "Six."])
    both(command("drop", "Six"), command("drop", "Six"), ["A fee."])
    both(lambda wiki: note(wiki, "Cash."), lambda wiki: note(wiki, "Cards."), ["A fee.", "Cards.", "Cash."])
    both(lambda wiki: note(wiki, "Coins."), lambda wiki: wiki.close(), ["A fee.", "Cards.", "Cash.", "Coins."])
    with on("a", vault) as wiki:
        assert wiki.health()["warnings"] == []
        assert not any(old in wiki.note(ten.path).text for old in ("Ten", "Five", "No fee"))


@pytest.fixture
def kiln(on, cli, vault, tmp_path, monkeypatch):
    """Run a command on the desk or the laptop, in a project that both have."""
    (tmp_path / "kiln").mkdir()
    monkeypatch.chdir(tmp_path / "kiln")
    folders = {"desk": vault, "laptop": vault.parent / "clone"}

    def run(machine, *words, stdin=""):
        on(machine, folders[machine]).close()
        return cli(*words, vault=folders[machine], stdin=stdin).stdout

    return run


def turn(run, machine):
    """Have a turn, and return what the user is told at its end."""
    event = {"session_id": os.urandom(4).hex(), "cwd": os.getcwd(), "prompt": "Run the tests"}
    event["last_assistant_message"] = "All twelve pass."
    for name in ("UserPromptSubmit", "Stop"):
        reply = run(machine, "hook", "--host", "claude-code", stdin=json.dumps(event | {"hook_event_name": name}))
    return json.loads(reply or "{}").get("systemMessage", "")


def test_a_turn_brings_a_machines_own_pages_up_to_date(kiln, vault):
    for rule in ("Use ruff.", "Leave the vent open.", "Log every firing."):
        kiln("desk", "rules", "add", rule)
    kiln("desk", "memos", "add", "Cone 6 is the hottest.", "--subject", "Cones")
    clone = cloned(vault)
    kiln("laptop", "memos", "edit", "ruff", "Use black.")
    kiln("laptop", "memos", "drop", "vent open")
    kiln("laptop", "memos", "add", "Cone 04 is for bisque.", "--subject", "Cones")
    merge(vault, clone)
    theirs = {path: content for path, content in visible(vault).items() if " copy-" in path.name}
    turn(kiln, "desk")
    front = (vault / "projects/kiln/kiln wiki.md").read_text("utf-8")
    assert "Log every" in front and "ruff" not in front and "vent" not in front
    assert re.findall(r"\|(.*)]] %%auto", front) == ["Cones", "Cones, part 2", "Ended", "kiln wiki, part 2"]
    assert theirs.items() <= visible(vault).items()
    turn(kiln, "laptop"), merge(vault, clone)
    histories = kiln("desk", "history"), kiln("laptop", "history")
    turn(kiln, "desk"), turn(kiln, "laptop")
    assert (kiln("desk", "history"), kiln("laptop", "history")) == histories
    assert kiln("desk", "rules") == kiln("laptop", "rules") and "Use black." in kiln("desk", "rules")


def test_a_rewording_that_was_followed_is_undone_on_both_machines(kiln, vault):
    kiln("desk", "rules", "add", "Use ruff.")
    clone = cloned(vault)
    kiln("laptop", "memos", "edit", "ruff", "Use black.")
    merge(vault, clone), turn(kiln, "desk"), merge(vault, clone)
    kiln("laptop", "rollback", "--yes"), kiln("desk", "rollback", "--yes")
    merge(vault, clone)
    assert "Use ruff." in kiln("laptop", "rules") == kiln("desk", "rules")


def test_a_page_that_cannot_be_brought_up_to_date_costs_no_turn(kiln, vault, monkeypatch):
    def busy(*arguments):
        raise BusyError("Another process is writing.")

    kiln("desk", "rules", "add", "Use ruff.")
    clone = cloned(vault)
    kiln("laptop", "memos", "drop", "ruff")
    merge(vault, clone)
    monkeypatch.setattr(Writer, "change", busy)
    assert turn(kiln, "desk") == "" and "All twelve" in kiln("desk", "search", "twelve")


@pytest.mark.parametrize(("first", "second"), [("desk", "laptop"), ("laptop", "desk")])
def test_of_two_machines_that_replace_one_memo_the_later_holds(first, second, kiln, vault):
    def add(machine, text, *more):
        return json.loads(kiln(machine, "memos", "add", text, "--subject", "Relay", "--json", *more))["id"]

    def listed(machine, *more):
        return {memo["text"]: memo["ended"] for memo in json.loads(kiln(machine, "memos", "--json", *more))}

    old = add("desk", "Wait 30 seconds.")
    clone = cloned(vault)
    loser = add(first, "Wait 45 seconds.", "--replaces", old)
    add(second, "Wait 60 seconds when hot.", "--replaces", old), add(second, "Wait 90 when cold.", "--replaces", old)
    merge(vault, clone)
    for machine in (first, second):
        assert listed(machine).keys() == {"Wait 60 seconds when hot.", "Wait 90 when cold."}
        assert listed(machine, "--ended") == {"Wait 30 seconds.": "replaced", "Wait 45 seconds.": "replaced"}
    assert turn(kiln, second) == "" and f"ended fact {loser}, which another machine" in turn(kiln, first)
    assert turn(kiln, first) == ""
    merge(vault, clone)
    assert not any("45 seconds" in page.read_text("utf-8") for page in vault.rglob("Relay*.md"))
    assert listed(first).keys() == listed(second).keys() == {"Wait 60 seconds when hot.", "Wait 90 when cold."}
    kiln(first, "memos", "edit", "when hot", "Wait 70 seconds when hot.")  # It moves to this machine's page.
    kiln(first, "memos", "restore", loser)
    assert listed(first).keys() == {"Wait 45 seconds.", "Wait 70 seconds when hot.", "Wait 90 when cold."}


@pytest.mark.parametrize("first", [".llmwiki/memos", "projects"])
def test_pages_and_records_may_arrive_in_either_order(first, on, cli, vault, tmp_path):
    old = note(on("a", vault), "Ten minutes.")
    copy = shutil.copytree(vault, tmp_path / "copy")
    note(on("b", copy), "Five minutes.", replaces=old.id)
    shutil.copytree(copy / first, vault / first, dirs_exist_ok=True)
    assert held(on("a", vault)) == (["Five minutes."] if first == "projects" else [])
    note(on("a", vault), "No fee.")
    for folder in (".llmwiki/memos", "projects"):
        shutil.copytree(copy / folder, vault / folder, dirs_exist_ok=True, copy_function=copy_if_theirs)
    assert held(on("a", vault)) == ["Five minutes.", "No fee."]


def copy_if_theirs(source, target):
    if " copy-" in source or source.endswith(".json"):
        shutil.copy(source, target)


OLD_RULES = "# llmwiki: curated notes have one fact a line\n/.gitattributes merge=union\n/summary.md merge=union\n"
OLD_RULES += "".join(
    f"/{one}/*.md merge=union\n" for one in ("entities", "concepts", "comparisons", "projects", "queries")
)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_two_clones_that_save_one_title_get_two_notes(newline, on, vault, write):
    write({".gitattributes": f"*.png binary\n{OLD_RULES}".replace("\n", newline)})
    clone = cloned(vault)
    with on("a", vault) as wiki:
        first = wiki.save("Deployment", "It goes to the quokka host.", project="payroll")
    with on("b", clone) as wiki:
        second = wiki.save("Deployment", "It goes to the wombat host.", project="ferry")
    merge(vault, clone)
    assert first == "concepts/Deployment.md" != second
    assert "wombat" not in (vault / first).read_text() and "quokka" not in (vault / second).read_text()
    assert ".md" not in (rules := (vault / ".gitattributes").read_text()) and "*.png binary" in rules


@pytest.mark.parametrize("by_020", [False, True])
def test_both_clones_make_projects_private(by_020, on, cli, vault, write):
    for project in ("payroll", "tax"):
        with on("a", vault) as wiki:
            wiki.capture("Where is staging?", f"Staging is on the {project} quokka.", project=project)
    write({"llmwiki.yaml": "projects:\n  modes:\n    tax: private\n"} if by_020 else {})
    clone = cloned(vault)
    for machine, folder, projects in (("a", vault, ["payroll"]), ("b", clone, ["tax", "payroll"])):
        on(machine, folder).close()
        for project in projects:
            cli("project", "set", project, "--mode", "private", vault=folder)
        user_file().unlink()
    merge(vault, clone)
    with on("a", vault) as wiki:
        assert "quokka" not in wiki.before_turn("Where is staging in payroll, and in tax?", "s", project="ferry").text
        assert "quokka" in wiki.before_turn("Where is staging?", "t", project="tax").text


def test_health_reports_a_splice(on, vault, tmp_path):
    (copy := tmp_path / "copy").mkdir()
    work(on("a", vault), "desk")
    work(on("b", copy), "laptop")
    (tmp_path / "nothing").touch()
    git(tmp_path, "merge-file", "--union", vault / DAY, "nothing", copy / DAY)
    with on("a", vault) as wiki:
        [warning] = wiki.health()["warnings"]
        assert len(wiki.turns()) == 1 and warning["path"] == DAY and "spliced" in warning["reason"]


def test_what_macos_leaves_in_our_folder_is_ignored(on, cli, vault):
    work(on("a", vault), "desk", prompt="We decided to run background jobs on Celery.")
    cli("curate", "--apply")
    for name in ("memos", "curation", "distilled", "folders", "forgotten", "projects", "main", "pending"):
        (vault / ".llmwiki" / name).mkdir(exist_ok=True)
    for folder in [vault / ".llmwiki", *filter(Path.is_dir, (vault / ".llmwiki").rglob("*"))]:
        (folder / "._x.json").write_bytes(b"\0\5\26\7\0\2\0\0Mac OS X\xff")
    assert work(on("a", vault), "desk", 1, "We decided to keep invoices in Postgres.").path == DAY
    cli("curate", "--apply")
    assert any("Postgres" in text for text in held(on("a", vault)))
    for command in (
        ["history"],
        ["rollback", "--yes"],
        ["clear", "--confirm", "clear my memory"],
        ["history", "purge", "--yes"],
    ):
        cli(*command)


def test_a_project_stays_off_when_a_sync_of_markdown_leaves_the_folder_setting_behind(on, cli, vault, write, tmp_path):
    write({"llmwiki.yaml": "vault: {folder: Memory}"})
    (project := tmp_path / "acme").mkdir()
    cli("project", "set", project, "--mode", "off")
    shutil.copytree(vault, tmp_path / "copy", ignore=shutil.ignore_patterns(".*", "*.yaml"))
    user_file().unlink()
    with on("laptop", tmp_path / "copy") as wiki:
        assert wiki.capture("Raise the acme fares by a tenth.", "Raised.", project=project) is None
        assert wiki.capture("Raise the ferry fares by a tenth.", "Raised.", project="ferry")
