"""The resident worker, as real processes. A hook gives the same with it, without it, and when it fails."""

import json
import os
import random
import re
import shlex
import shutil
import subprocess
import sys
import threading
from contextlib import contextmanager, nullcontext
from pathlib import Path

import psutil
import pytest

from llmwiki import Wiki, opening, wire
from llmwiki.config.settings import Settings
from llmwiki.conversations import stopping
from llmwiki.conversations.exchange import trace
from llmwiki.conversations.recorder import store_waiting
from llmwiki.conversations.state import serving, state_of
from llmwiki.integration import dispatch
from tests.hosts.test_hook import COMMAND, FACT, QUESTION, Host, logged, payload
from tests.support.served import eventually


@pytest.fixture
def host(cli, tmp_path, write):
    write({"Staging.md": FACT})
    (folder := tmp_path / "ferrybook").mkdir()
    return Host(cli, "claude-code", folder)


def announced(vault):
    notice = Settings({"vault.path": vault}).vault_state / "worker.json"
    return Path(json.loads(notice.read_text())["address"]) if notice.exists() else None


def is_worker(process, vault):
    return (address := announced(vault)) and address.name.startswith(f"{process.pid}-")


@contextmanager
def running(vault, command="worker", waits=True):
    with subprocess.Popen([*COMMAND, command, "--vault", vault], stdin=subprocess.PIPE, cwd=vault.parent) as process:
        try:
            eventually(lambda: not waits or is_worker(process, vault))
            yield process
        finally:
            process.kill()


def served(host):
    """What a new conversation gets from the worker. On a busy machine, a hook may first give up on it."""

    def once():
        text = host.send("SessionStart", session_id=os.urandom(4).hex(), source="startup")
        return logged()[-1]["served"] and [text]

    return eventually(once)[0]


@pytest.mark.process
@pytest.mark.parametrize("seed", range(2))
def test_a_hook_gives_the_same_text_with_and_without_a_worker(seed, host, vault, tmp_path):
    chance, things = random.Random(seed), ["kiln", "ferry", "staging database", "loom"]
    steps = [
        (chance.choice("PPPSSETB"), chance.choice(["s1", "s2", "s3"]), chance.choice(things), number)
        for number in range(16)
    ]
    steps += [("E", "s1", "loom", 16), ("P", "s4", "loom", 16)]

    def play(folder):
        one, said = (
            Host(lambda *words, **options: host.cli(*words, vault=folder, **options), host.name, host.folder),
            [],
        )
        for kind, session, thing, number in steps:
            if kind == "P":
                said.append(one.prompt(f"Which port does the {thing} listen on?", session_id=session))
            elif kind == "S":
                one.stop(f"The {thing} listens on port {7000 + number}.", session_id=session)
            elif kind == "B":
                said.append(one.send("SessionStart", session_id=session, source="compact"))
            elif kind == "T":
                call = {"tool_name": "Read", "tool_input": {"file_path": f"{thing}.py"}, "tool_response": "pass"}
                said.append(one.send("PostToolUse", session_id=session, **call))
            else:
                (folder / f"{thing}.md").write_text(f"The {thing} listens on port {8000 + number} since the move.")
        with Wiki(folder) as wiki:
            turns = [(turn.user, turn.assistant) for turn in wiki.turns()]
        # Two turns share a heading, or a mark of the gap between them, only if they fall in the same minute.
        return [re.sub(r"(?m)^(?:### \d\d:\d\d|…)\n|\d{8}-\d{4,6}-\w+|\d\d:\d\d", "", text) for text in said], turns

    alone = play(shutil.copytree(vault, tmp_path / "twin"))
    with running(vault):
        assert play(vault) == alone
    assert "8016" in alone[0][-1] and any(entry["served"] for entry in logged())


@pytest.mark.process
def test_the_fast_path_imports_next_to_nothing(host, vault, monkeypatch):
    def imported():
        done = subprocess.run(
            [sys.executable, "-X", "importtime", *COMMAND[1:], "hook", "--vault", vault],
            input=payload("UserPromptSubmit", prompt=QUESTION, session_id=os.urandom(4).hex(), cwd=str(host.folder)),
            capture_output=True,
            encoding="utf-8",
        )
        assert FACT in done.stdout
        return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}

    with running(vault):
        monkeypatch.delenv("PYTHONWARNINGS")  # Python itself would import `re` to read it.
        eventually(lambda: not imported() & {"re", "json", "llmwiki.config.settings", "llmwiki.worker_link"})


@pytest.mark.process
@pytest.mark.parametrize("fate", ["kill", "suspend"])
def test_no_turn_is_lost_or_doubled_when_the_worker_is_killed_or_stopped(fate, host, vault, wiki, set_limits):
    with running(vault) as worker:
        served(host)
        set_limits(WORKER_WAIT_MILLISECONDS=300)
        getattr(psutil.Process(worker.pid), fate)()
        assert FACT in host.prompt() and not logged()[-1]["served"]
        host.stop()
        if fate == "suspend":  # It now finds the requests that the hook gave up on.
            psutil.Process(worker.pid).resume()
            served(host)
        host.send("SessionEnd")
    assert [(turn.user, turn.assistant) for turn in wiki.turns()] == [(QUESTION, FACT)]


def test_what_a_worker_did_for_a_reply_that_was_lost_is_given_again_and_stored_once(host, vault, wiki):
    opened = opening.VaultHandle(str(vault)).latest
    for name, fields in [("UserPromptSubmit", {"prompt": QUESTION}), ("Stop", {"last_assistant_message": FACT})]:
        event = dispatch.read_event(payload(name, session_id="s1", cwd=str(host.folder), **fields).encode(), None)
        with serving(name):
            lost = dispatch.answer(event, opened)
        assert dispatch.answer(event, opened, abandoned=name) == lost
        assert lost.outcome in ("injected", "captured")
    assert [(turn.user, turn.assistant) for turn in wiki.turns()] == [(QUESTION, FACT)]
    assert len(state_of(opened).injections()) == 1


def traced_turn(host):
    stop = {"last_assistant_message": FACT, "tools": [{"name": "Bash", "arguments": "make berths"}]}
    return [
        dispatch.read_event(payload(name, session_id="s1", cwd=str(host.folder), **fields).encode(), None)
        for name, fields in [("UserPromptSubmit", {"prompt": QUESTION}), ("Stop", stop)]
    ]


def test_a_turn_keeps_its_trace_when_the_worker_dies_before_adding_it(host, vault, monkeypatch):
    opened, (prompt, stop) = opening.VaultHandle(str(vault)).latest, traced_turn(host)
    dispatch.answer(prompt, opened)
    with monkeypatch.context() as patch, serving("stop"), pytest.raises(SystemExit):
        patch.setattr(stopping, "trace", lambda *_: sys.exit())
        dispatch.answer(stop, opened)
    dispatch.answer(stop, opened, abandoned="stop")
    assert ["make berths" in path.read_text() for path in vault.glob("raw/*/*.md")] == [True]


def test_a_turn_that_another_conversation_stores_first_still_gets_its_trace(host, vault, monkeypatch):
    opened, (prompt, stop) = opening.VaultHandle(str(vault)).latest, traced_turn(host)
    other = threading.Thread(target=store_waiting, args=[opening.VaultHandle(str(vault)).latest])

    def slowly(*arguments):
        other.start()
        other.join()
        return trace(*arguments)

    monkeypatch.setattr(stopping, "trace", slowly)
    dispatch.answer(prompt, opened), dispatch.answer(stop, opened), other.join()
    assert ["make berths" in path.read_text() for path in vault.glob("raw/*/*.md")] == [True]


@pytest.mark.process
def test_a_briefing_heeds_the_files_of_the_hooks_agent_and_not_the_workers(host, vault, wiki, home, monkeypatch):
    wiki.remember(rule := "Never force push.", kind="rule", subject="Git", always=True)
    (home / ".claude").mkdir(exist_ok=True)
    (home / ".claude/CLAUDE.md").write_text(rule)
    with running(vault):
        assert rule not in served(host)
        monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(home / "other-account"))
        assert rule in host.send("SessionStart", session_id="other", source="startup")


@pytest.mark.process
def test_a_worker_with_other_settings_is_not_used_and_follows_a_changed_file(host, vault, write, monkeypatch):
    with running(vault):
        served(host)
        with monkeypatch.context() as patch:
            patch.setenv("LLMWIKI_CONTEXT_FORMAT", "xml")
            assert "<passage>" in host.prompt(session_id="other") and not logged()[-1]["served"]
        write({"llmwiki.yaml": "context: {format: xml}"})
        assert "<passage>" in host.prompt(session_id="after")
        served(host)


@pytest.mark.process
def test_another_process_takes_over_and_the_last_leaves_nothing_behind(host, vault):
    with running(vault, "mcp") as first, running(vault, "mcp", waits=False) as second:
        served(host)
        addresses = [announced(vault)]
        first.kill()
        first.wait()
        eventually(lambda: is_worker(second, vault))
        served(host)
        addresses.append(announced(vault))
        assert psutil.Process(second.pid).children() == []
        if os.name == "nt":  # No signal asks a process to end there.
            second.stdin.close()
        else:
            assert addresses[1].parent.stat().st_mode & 0o077 == 0
            second.terminate()
        assert second.wait(60) == 0
    assert not announced(vault) and not any(address.exists() for address in addresses)
    assert FACT in host.prompt(session_id="alone")


@pytest.mark.process
def test_a_very_long_cache_path_does_not_matter(host, vault, tmp_path, monkeypatch):
    monkeypatch.setenv("LLMWIKI_CACHE_DIR", str(tmp_path / ("long" * 40)))
    monkeypatch.setenv("LLMWIKI_STATE_DIR", str(tmp_path / ("wide" * 40)))
    with running(vault):
        assert FACT in host.prompt()
        assert announced(vault).parent == Path(wire.meeting_folder())


@pytest.mark.process
def test_recall_and_search_ask_the_worker_and_see_an_edit_at_once(host, vault, cli, write):
    alone = cli("recall", "--json", QUESTION).stdout, cli("search", "--json", "staging").stdout

    search = json.dumps({"query": QUESTION})

    def imports(*words):
        command = [sys.executable, "-X", "importtime", *COMMAND[1:], *words, "--vault", vault]
        return subprocess.run(command, input=search, capture_output=True, encoding="utf-8", check=True).stderr

    assert "tantivy_engine" in imports("recall", QUESTION)
    with running(vault):
        assert (cli("recall", "--json", QUESTION).stdout, cli("search", "--json", "staging").stdout) == alone
        eventually(lambda: "tantivy_engine" not in imports("recall", QUESTION) + imports("search", "staging"))
        eventually(lambda: "tantivy_engine" not in imports("tool", "memory_search"))
        assert FACT in cli("tool", "memory_search", stdin=search).stdout
        for number in range(3):
            write({f"deep/{number}/Kiln.md": f"The kiln fires to cone{number}x."})
            assert f"cone{number}x" in cli("recall", f"kiln cone{number}x").stdout


@pytest.mark.process
def test_a_hook_ends_by_its_deadline_on_the_fast_path_if_standard_input_stays_open(host, vault, set_limits):
    set_limits(PROMPT_HOOK_SECONDS=10)
    with running(vault):
        served(host)
        entries = logged()
        with subprocess.Popen([*COMMAND, "hook", "--vault", vault], stdin=subprocess.PIPE) as hook:
            assert hook.wait(60) == 0
    assert logged() == entries  # The slow path would have logged a failure.


@pytest.mark.process
@pytest.mark.parametrize("has_worker", [False, True])
def test_the_installed_command_remembers_in_a_vault_with_an_awkward_path(has_worker, cli, home):
    vault, project = home / "Zoë" / "My Notes", home / "Büro"
    project.mkdir()
    cli("init", vault, vault=None)
    cli("install", "claude-code", "--yes", vault=vault)
    settings = json.loads((home / ".claude/settings.json").read_bytes())

    def send(event, **fields):
        [hook] = settings["hooks"][event][0]["hooks"]
        # Wine has neither of the shells that Claude Code uses on Windows.
        command = shlex.split(hook["command"].removeprefix("& ")) if os.name == "nt" else ["sh", "-c", hook["command"]]
        stdin = payload(event, cwd=str(project), **fields).encode()
        return subprocess.run(command, input=stdin, capture_output=True, check=True).stdout

    fact = "Zoë’s staging database, 暂存, listens on port 5433."
    with running(vault) if has_worker else nullcontext():
        send("UserPromptSubmit", prompt=QUESTION)
        send("Stop", last_assistant_message=fact)
        reply = json.loads(send("UserPromptSubmit", prompt=QUESTION, session_id="s2"))
    assert fact in reply["hookSpecificOutput"]["additionalContext"]
    assert [entry["served"] for entry in logged()[-3:]] == [has_worker] * 3
