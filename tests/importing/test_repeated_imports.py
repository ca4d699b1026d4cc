"""What one import leaves for the next: the projects that were left out, and which conversations are forks."""

import json
import os
import time
from datetime import timedelta
from itertools import permutations

import pytest

from llmwiki.importing import runs
from llmwiki.importing.runs import import_conversations
from llmwiki.vault.storage.scan import Listing
from tests.support.invented_transcripts import claude_code, codex, lines, numbered

TURNS = numbered(4)


def test_a_project_stays_left_out_until_that_is_taken_back(cli, wiki, tmp_path):
    (logs := tmp_path / "logs").mkdir()
    for name, turns in (("ferry", TURNS[:1]), ("diary", TURNS[1:])):
        (logs / f"{name}.jsonl").write_bytes(lines(codex(turns, name, cwd=str(tmp_path / name))))
    cli("import", logs, "--leave-out", "ferry", "--dry-run")
    cli("import", logs, "--leave-out", "diary")
    told = cli("import", logs).stdout
    assert [turn.session for turn in wiki.turns()] == ["ferry"] and "config remove import.leave_out" in told
    [diary] = json.loads(cli("import", logs, "--json").stdout)["projects_left_out"]
    cli("config", "remove", "import.leave_out", diary, "--in-vault")
    assert json.loads(cli("import", logs, "--json").stdout)["imported"] == 3


def test_turns_are_named_if_their_folder_only_looks_like_one_that_is_off(cli, tmp_path):
    (folder := tmp_path / "diary").mkdir()
    cli("project", "set", folder, "--mode", "off")
    folder.rmdir()
    (log := tmp_path / "log.jsonl").write_bytes(lines(codex(TURNS, cwd=str(tmp_path / "disk/diary"))))
    done = cli("import", log)
    assert "Imported 0" in done.stdout and done.stderr.count("looks like") == 1


@pytest.mark.parametrize("order", [*permutations(["parent", "first", "second"]), ("forks", "parent"), ("first", ".")])
def test_codex_forks_share_their_turns_in_any_order(wiki, tmp_path, order):
    """Codex gives the copies the time of the fork."""
    (forks := tmp_path / "logs/forks").mkdir(parents=True)
    paths = {
        "parent": forks.parent / "p",
        "first": forks / "a",
        "second": forks / "b",
        "forks": forks,
        ".": forks.parent,
    }
    paths["parent"].write_bytes(lines(codex(TURNS[:2], "parent")))
    for name, own in (("first", TURNS[2]), ("second", TURNS[3])):
        copies = [(own[0], *turn[1:]) for turn in TURNS[:2]]
        paths[name].write_bytes(lines(codex([*copies, own], name, forked_from_id="parent")))
    for name in order:
        import_conversations(wiki._vault(), paths[name])
    assert sorted((turn.user, turn.assistant) for turn in wiki.turns()) == sorted(turn[1:] for turn in TURNS)
    wiki.forget(next(turn.id for turn in wiki.turns() if turn.user == TURNS[0][1]))
    assert not any(import_conversations(wiki._vault(), path).imported for path in paths.values())
    wiki.clear("clear my memory")
    assert not any(import_conversations(wiki._vault(), path).imported for path in paths.values())
    assert import_conversations(wiki._vault(), paths["."], restore_deleted=True).imported == 3


def test_a_file_that_has_not_changed_is_counted_and_not_read(wiki, vault, tmp_path, monkeypatch):
    def written(name, records):
        (logs / name).write_bytes(lines(records) + b"{cut off\n")
        os.utime(logs / name, (time.time() - 60,) * 2)

    def imported():
        read.clear()
        return import_conversations(wiki._vault(), logs)

    (logs := tmp_path / "logs").mkdir()
    read, turns_in = [], runs.turns_in
    monkeypatch.setattr(runs, "turns_in", lambda file, *more: read.append(file.name) or turns_in(file, *more))
    written("a", claude_code(TURNS[:2], "first"))
    written("b", claude_code(TURNS[2:3], "second"))
    assert imported().imported == 3
    again = imported()
    assert not read and again.known == 3 and again.problems
    next(tmp_path.rglob("imported.json")).unlink()
    assert imported() == again and read == ["a", "b"]

    written("b", claude_code(TURNS[2:], "second"))
    written("c", claude_code(TURNS[:2], "fork"))
    assert imported().imported == 1 and read == ["b", "c"]
    (logs / "c").unlink()
    written("d", claude_code([(TURNS[3][0] + timedelta(1), TURNS[0][1], "Another answer.")], "first"))
    assert imported().imported == 1 and read == ["d"]
    wiki.forget("second")
    assert imported().known == 3 and read == ["b"]


def test_the_vault_is_not_listed_again_for_each_conversation(wiki, tmp_path, monkeypatch):
    def listings_for(name, conversations):
        (logs := tmp_path / name).mkdir()
        for number in range(conversations):
            turns = [(TURNS[0][0], f"Is berth {name}{number} free?", "It is.")]
            (logs / f"{number}.jsonl").write_bytes(lines(claude_code(turns, f"{name}{number}")))
        listed.clear()
        assert import_conversations(wiki._vault(), logs).imported == conversations
        return len(listed)

    listed, listing = [], Listing.of
    monkeypatch.setattr(Listing, "of", lambda settings: listed.append(1) or listing(settings))
    assert listings_for("few", 2) >= listings_for("many", 12) > 0
