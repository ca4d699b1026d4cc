"""What an agent must not see never reaches it, through any hook event or tool."""

import asyncio
import json
import random
import subprocess
from datetime import datetime, timedelta

import pytest
from mcp import Client
from mcp.types import ListRootsResult, Root

from llmwiki import Wiki
from llmwiki.hosts import contract
from llmwiki.integration import dispatch
from llmwiki.integration.mcp_server import build_server
from tests.support.tiers import seeds

pytestmark = pytest.mark.process

NAMES = ["alder", "birchwood", "cedar-api"]
FOLDERS = ["Work", "Health", "Work/Clients", "Daily"]
QUESTION = "How does the staging deploy handle the kiln timer?"
PASSWORD = "Wq7zR4mKp2xT"


def hook(vault, event, folder, session="s", **fields):
    fields |= {"hook_event_name": event, "session_id": session, "cwd": str(folder)}
    return dispatch.answer(dispatch.read_event(json.dumps(fields).encode(), None), str(vault)).output


def call(wiki, folder, name, roots=None, **arguments):
    async def listed(_):
        return ListRootsResult(roots=[Root(uri=roots.as_uri())])

    async def once():
        async with Client(build_server(wiki._handle, folder), list_roots_callback=roots and listed) as client:
            return (await client.call_tool(name, arguments)).content[0].text

    return asyncio.run(once())


def everything_on_disk(*folders):
    return b"".join(path.read_bytes() for folder in folders for path in folder.rglob("*") if path.is_file())


@pytest.fixture
def projects(tmp_path):
    for name in NAMES:
        subprocess.run(["git", "init", "-q", tmp_path / name], check=True)
    return {name: tmp_path / name for name in NAMES}


def set_modes(vault, **modes):
    (vault / "llmwiki.yaml").write_text(json.dumps({"projects": {"modes": modes}}))


async def every_tool(wiki, folder, targets, asked):
    """Each tool that the server lists, with each target as its required arguments."""
    said = []
    async with Client(build_server(wiki._handle, folder)) as client:
        tools = sorted((await client.list_tools()).tools, key=lambda tool: bool(tool.annotations.destructive_hint))
        for tool in tools:
            names = [name for name in tool.input_schema["properties"] if name in ("topic", "supersedes")]
            for target in [asked, *targets]:
                arguments = dict.fromkeys([*tool.input_schema.get("required", ()), *names], target)
                said += [block.text for block in (await client.call_tool(tool.name, arguments)).content]
        for resource in (await client.list_resources()).resources:
            said += [part.text for part in (await client.read_resource(resource.uri)).contents]
    return said


@pytest.mark.parametrize("seed", seeds(10))
def test_a_marked_word_never_crosses(vault, write, projects, home, seed):
    dice = random.Random(seed)
    modes = {name: dice.choice(["normal", "normal", "shared", "private", "off"]) for name in NAMES}
    excluded, here, named = (
        dice.sample(FOLDERS[:3], dice.randint(0, 2)),
        dice.choice([*NAMES, None]),
        dice.choice(NAMES),
    )
    journals, asks_by_name = dice.random() < 0.3, dice.random() < 0.5
    marks = {place: f"zq{number}xmark" for number, place in enumerate([*NAMES, *FOLDERS, "2026-03-02"])}
    write(
        {".obsidian/daily-notes.json": '{"folder": "Daily"}', "Hub.md": "The staging deploy: [[n0]], [[n1]], [[n2]]."}
    )
    write(
        {
            f"{place}/n{n}.md": f"The kiln timer of the staging deploy is {marks[place]}."
            for n, place in enumerate(FOLDERS)
        }
    )
    write(
        {
            "2026-03-02.md": f"The staging deploy kiln timer {marks['2026-03-02']}",
            "Keys.md": f"Staging deploy password: {PASSWORD}",
        }
    )
    with Wiki(vault) as wiki:
        for minute, name in enumerate(NAMES):
            when, mark = datetime.now() - timedelta(minutes=30 + minute), marks[name]
            tools = [{"name": "Bash", "arguments": {"command": f"deploy {mark}"}, "result": f"kiln timer {mark}"}]
            user = f"From now on, always use {mark} for the staging deploy."
            wiki.capture(
                user, f"We decided to use {mark} for the kiln timer.", name, when, project=projects[name], tools=tools
            )
            wiki.save(f"Timer {minute}", f"The staging deploy kiln timer is {mark}.", project=projects[name])
        wiki.curate(apply=True)
        for name in NAMES:
            wiki.capture("And the kiln timer of staging?", f"It is {marks[name]} now.", name, project=projects[name])
        for name in NAMES:
            wiki.remember(f"The kiln timer is {marks[name]}.", kind="fact", subject="Timer", project=projects[name])
        notes = [path.relative_to(vault).as_posix() for path in vault.rglob("*.md")]
        # A page's path has its project's name, and to name a project that is not closed is to ask for it.
        notes = [path for path in notes if not any(name in path and modes[name] == "normal" for name in NAMES)]
        targets = [*(turn.id for turn in wiki.turns()), *(memo.id for memo in wiki.memos()), *notes]
    agent = {"exclude": [f"{place.upper()}/" for place in excluded], "journals": journals}
    (home / ".config/llmwiki").mkdir(parents=True)
    (home / ".config/llmwiki/config.yaml").write_text(json.dumps({"projects": {"modes": modes}, "agent": agent}))

    folder, asked = projects.get(here, home), f"{QUESTION} As in {named}." if asks_by_name else QUESTION
    events = {"prompt": asked, "last_assistant_message": "Looking.", "tool_name": "Bash", "error": QUESTION}
    by_hooks = "".join(hook(vault, event, folder, **events) for event in contract.EVENTS)
    with Wiki(vault) as wiki:
        by_tools = "".join(asyncio.run(every_tool(wiki, folder, targets, asked)))

    def is_open(place, has_no_project):
        if modes.get(here) == "off":
            return False
        if place in NAMES:
            is_asked = has_no_project or (asks_by_name and place == named)
            return place == here or modes[place] == "shared" or (modes[place] == "normal" and is_asked)
        return journals if place in ("Daily", "2026-03-02") else not any(place.startswith(one) for one in excluded)

    assert {place for place in marks if marks[place] in by_hooks} == {place for place in marks if is_open(place, False)}
    assert {place for place in marks if marks[place] in by_tools} == {
        place for place in marks if is_open(place, not here)
    }
    assert PASSWORD not in by_hooks + by_tools


def test_recall_for_a_project_puts_others_last_and_labels_them(wiki, vault, projects):
    for name in NAMES:
        wiki.capture("Where is the kiln timer set?", f"The kiln timer is in {name}.toml", name, project=projects[name])
    set_modes(vault, alder="private")
    text = wiki.recall("Where is the kiln timer set?", project=projects["cedar-api"]).text
    assert text.index("cedar-api.toml") < text.index("(another project: birchwood)") < text.index("birchwood.toml")
    assert "alder" not in text
    assert "alder.toml" in wiki.recall("Where is the kiln timer set?").text


@pytest.mark.parametrize(
    ("prompt", "names"),
    [("How is the kiln timer set in alder?", True), ("Does the alder project set a kiln timer?", True),
     ("Set the kiln timer for the alder wood", False), ("Set the kiln timer in alderman.py", False)],
)  # fmt: skip
def test_only_a_name_that_is_used_as_one_opens_a_project(wiki, projects, prompt, names):
    wiki.capture("How is the kiln timer set?", "The kiln timer is set by cron.", "s", project=projects["alder"])
    assert ("by cron" in wiki.before_turn(prompt, "t", project=projects["birchwood"]).text) == names


def test_a_rule_reaches_other_projects_only_if_it_holds_everywhere(wiki, vault, projects):
    wiki.capture("From now on, always use tabs.", "Noted, tabs.", "a", project=projects["alder"])
    wiki.capture("Always sign commits, in all my projects.", "I will sign them.", "a", project=projects["alder"])
    wiki.curate(apply=True)
    briefing = wiki.start_conversation("b", project=projects["birchwood"])
    assert "sign commits" in briefing and "tabs" not in briefing
    assert "tabs" in wiki.start_conversation("c", project=projects["alder"])
    set_modes(vault, alder="private")
    assert "sign commits" not in wiki.start_conversation("d", project=projects["birchwood"])


def test_a_conversation_that_leaves_a_private_folder_stays_private(wiki, vault, projects, home):
    set_modes(vault, alder="private")
    for number, folder in enumerate([projects["alder"], home, projects["birchwood"]]):
        wiki.before_turn(f"Check kiln number {number}", "s", project=folder)
        assert wiki.after_turn("It is warm.", "s", project=folder).project.startswith("alder@")


def test_a_project_that_is_off_leaves_no_file(cli, vault, projects, tmp_path, monkeypatch):
    monkeypatch.setenv("LLMWIKI_PROJECTS_DEFAULT", "off")
    for event in contract.EVENTS:
        fields = {"hook_event_name": event, "session_id": "s", "cwd": str(projects["alder"]), "prompt": QUESTION}
        assert not cli("hook", stdin=json.dumps(fields | {"last_assistant_message": "By cron."})).stdout
    assert not everything_on_disk(vault, tmp_path / "state")
    assert b"alder" not in everything_on_disk(tmp_path / "cache")


def test_the_clients_roots_name_the_project(wiki, projects):
    for name in NAMES:
        wiki.capture("Where is the kiln timer set?", f"In {name}.toml", name, project=projects[name])
    found = call(wiki, projects["alder"], "memory_recall", roots=projects["birchwood"], query="kiln timer")
    assert "birchwood.toml" in found and "alder" not in found
    assert "alder.toml" in call(wiki, projects["birchwood"], "memory_search", query="alder.toml", project="alder")


def test_an_agents_note_belongs_to_its_project_and_the_users_notes_stay(wiki, vault, write, projects):
    write({"Kiln.md": "It fires on Fridays."})
    here = projects["alder"]
    path = call(wiki, here, "memory_save", title="Timer", content="By cron.").removeprefix("Saved ")
    assert wiki.note(path).properties["project"].startswith("alder@")
    assert "The user wrote" in call(wiki, here, "memory_forget", target="Kiln")
    assert "The user wrote" in call(wiki, here, "memory_save", title="New", content="Mondays.", supersedes="Kiln")
    assert "cannot set" in call(wiki, here, "memory_save", title="New", content="---\nsupersedes: Kiln\n---\nMondays.")
    assert "Fridays" in wiki.recall("When does the kiln fire?").text
    assert call(wiki, here, "memory_forget", target=path).startswith("Done")
    with Wiki(vault, settings={"agent.edit_notes": True}) as allowing:
        assert call(allowing, here, "memory_forget", target="Kiln").startswith("Done")


def test_notes_are_scrubbed_for_a_model_and_whole_for_a_person(wiki, write):
    hidden = "<private>\nThe kiln is rented.\n\nThe kiln landlord is late.\n</private>\n\nThe kiln is blue."
    write({"Kiln.md": f"# Kiln password\n\n{PASSWORD}\n\n# Kiln lease\n\n{hidden}\n"})
    for text in (wiki.recall("kiln").text, wiki.before_turn("kiln").text, wiki.read("Kiln")):
        assert "is blue" in text and PASSWORD not in text and "landlord" not in text
    assert PASSWORD in wiki.search("kiln password")[0].text


@pytest.mark.parametrize(
    ("prompt", "is_kept"),
    [("Off the record, don't save this: quokka", False), ("Please don't remember this. quokka", False),
     ("不要记录：quokka", False), ("Don't store this in the database: quokka", True),
     ("Don't save this file, quokka", True)],
)  # fmt: skip
def test_a_prompt_that_asks_is_off_the_record(wiki, vault, tmp_path, prompt, is_kept):
    wiki.before_turn(prompt, "s")
    wiki.after_turn("I will leave the quokka out.", "s")
    assert (b"quokka" in everything_on_disk(vault, tmp_path / "state", tmp_path / "cache")) == is_kept


@pytest.mark.parametrize(("extent", "kept"), [("turn", ["first", "other", "third"]), ("conversation", ["other"])])
def test_the_tool_keeps_a_turn_or_a_conversation_out(wiki, vault, tmp_path, projects, extent, kept):
    here = projects["alder"]
    for session, word in [("s", "first"), ("t", "other"), ("s", "quokka"), ("s", "third")]:
        wiki.before_turn(f"{word} errand", session, project=here)
        if word == "quokka":
            assert "Several" in call(wiki, here, "memory_off_record", extent=extent)
            assert "off the record" in call(wiki, here, "memory_off_record", extent=extent, words="Quokka")
        if session == "s":
            wiki.after_turn("The errand is done.", session, project=here)
    wiki.after_turn("The errand is done.", "t", project=here)
    assert sorted(turn.user.split()[0] for turn in wiki.turns()) == kept
    assert b"quokka" not in everything_on_disk(vault, tmp_path / "state")
    assert not wiki.history()


def test_what_a_tool_read_is_not_copied(wiki, vault):
    tools = [
        {"name": "Read", "arguments": {"file_path": "customers.csv"}, "result": "quokka,1"},
        {"name": "shell", "arguments": {"command": "cd data && cat customers.csv"}, "result": "quokka,1"},
        {"name": "Bash", "arguments": {"command": "pytest | tail"}, "result": "quokka\n" + "..\n" * 900 + "3 passed"},
    ]
    wiki.capture("Count the customers", "There is one.", tools=tools)
    stored = everything_on_disk(vault)
    assert b"customers.csv" in stored and b"3 passed" in stored and b"quokka" not in stored


@pytest.mark.parametrize(
    ("path", "is_journal"),
    [("2026-03-02.md", True), ("Log/2026/03/02.md", True), ("Monday, March 2nd, 2026.md", True), ("2026-W11.md", True),
     ("Weeks/eleven.md", True), ("Release 2026-03-02.md", False), ("202603021200 Kiln.md", False)],
)  # fmt: skip
def test_journals_are_closed_to_agents_alone(wiki, write, path, is_journal):
    write({path: "The kiln cracked.", ".obsidian/plugins/periodic-notes/data.json": '{"weekly": {"folder": "Weeks"}}'})
    assert bool(wiki.before_turn("Has the kiln cracked?").text) != is_journal
    assert wiki.recall("Has the kiln cracked?").text


def test_the_user_is_told_what_is_closed_and_what_matches_nothing(cli, write, monkeypatch):
    write({"Work/a.md": "a", "Health/b.md": "b", "Work/2026-03-02.md": "c"})
    monkeypatch.setenv("LLMWIKI_AGENT_EXCLUDE", "\\health\\, Helth")
    assert "agent.exclude: Helth matches no" in cli("health").stdout
    for said in (cli("doctor").stdout, cli("install", "codex", "--dry-run").stderr):
        assert "Work/ (1 of 2). Closed to them: Health/." in said


@pytest.mark.parametrize("broken", [".obsidian/daily-notes.json", "llmwiki.yaml", ".llmwiki/projects/a.json"])
def test_the_agent_gets_nothing_while_what_is_closed_cannot_be_read(cli, write, broken):
    write({"Kiln.md": "The kiln cracked.", broken: "{agent: ["})
    event = {"hook_event_name": "UserPromptSubmit", "prompt": "Has the kiln cracked?"}
    assert "cracked" not in cli("hook", stdin=json.dumps(event)).stdout
    assert broken.rpartition("/")[2] in cli("doctor", code=1).stdout
